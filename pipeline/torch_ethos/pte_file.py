"""What firmware must know about a `.pte`, read from its bytes alone. It needs no torch, and so takes no time."""

from __future__ import annotations

import json
import re
import struct
from dataclasses import dataclass, field
from enum import IntEnum
from math import prod
from typing import Any

from torch_ethos.blob import BACKEND_ID, Blob
from torch_ethos.errors import RunError

ALIGNMENT = 16  # of the file and of every pool

# ExecuTorch's ScalarType: the name, and the size of an element.
DTYPES = {
    0: ("uint8", 1),
    1: ("int8", 1),
    2: ("int16", 2),
    3: ("int32", 4),
    4: ("int64", 8),
    5: ("float16", 2),
    6: ("float32", 4),
    7: ("float64", 8),
    8: ("complex32", 4),
    9: ("complex64", 8),
    10: ("complex128", 16),
    11: ("bool", 1),
    15: ("bfloat16", 2),
    27: ("uint16", 2),
    28: ("uint32", 4),
    29: ("uint64", 8),
}

# The fields that we read of each table in ExecuTorch's program.fbs, in their order. A union takes two places.
_SCHEMA = {
    "Program": "version plans constants inline_data segments",
    "Plan": "name container values inputs outputs chains operators delegates buffer_sizes",
    "Union": "kind content",
    "Box": "content",
    "Tensor": "scalar_type offset sizes dim_order requires_grad buffer allocation layout dynamism",
    "Chain": "inputs outputs instructions",
    "Call": "index args",
    "Operator": "name overload",
    "Delegate": "id data specs",
    "Reference": "in_segment index",
    "Spec": "key value",
    "Segment": "offset size",
}
_Kind = IntEnum("_Kind", "NULL INT BOOL DOUBLE TENSOR STRING INTS DOUBLES BOOLS TENSORS OPTIONAL_TENSORS")
_KERNEL_CALL, _DELEGATE_CALL = 1, 2


@dataclass(frozen=True)
class PtePort:
    name: str
    position: int  # among the method's inputs or outputs, which may include plain numbers
    shape: tuple[int, ...]
    scalar_type: int
    layout: str
    scale: float | None
    zero_point: int | None
    order: tuple[int, ...] = ()  # of PyTorch's axes in memory

    @property
    def dtype(self) -> str:
        return DTYPES[self.scalar_type][0]

    @property
    def size(self) -> int:
        return prod(self.shape) * DTYPES[self.scalar_type][1]


@dataclass(frozen=True)
class PteDelegate:
    """None stands for what the file does not say."""

    blob: Blob = field(repr=False)
    input_shapes: list[tuple[int, ...]]
    target: str | None
    system_config: str | None
    memory_mode: str | None
    cycles: int | None
    fast_scratch: int | None


@dataclass(frozen=True)
class PteFile:
    """The method `forward`. Sizes are in bytes."""

    size: int
    inputs: list[PtePort]
    outputs: list[PtePort]
    kernels: list[str]
    delegates: list[PteDelegate]
    planned_buffers: list[int]
    method_pool: int
    temp_pool: int

    @property
    def planned(self) -> int:
        return sum(self.planned_buffers)

    @property
    def scratch(self) -> int:
        return max((delegate.blob.scratch_size for delegate in self.delegates), default=0)

    @property
    def fast_scratch(self) -> int | None:
        known = [delegate.fast_scratch for delegate in self.delegates if delegate.fast_scratch is not None]
        return max(known, default=0) if len(known) == len(self.delegates) else None


def read_pte(data: bytes) -> PteFile:
    if data[4:8] != b"ET12":
        raise RunError("this is not an ExecuTorch .pte file: it lacks the identifier ET12")
    try:
        return _read(data)
    except RunError:
        raise
    except (struct.error, ValueError, LookupError, TypeError, OverflowError) as error:
        raise RunError(f"this .pte file is cut short or damaged ({error})") from None


class _Table:
    """One table of a flatbuffer. Unlike the generated readers, it refuses to read beyond the data."""

    def __init__(self, data: bytes, at: int, kind: str) -> None:
        self.data, self.at, self.fields = data, at, _SCHEMA[kind].split()

    def _number(self, code: str, at: int) -> Any:
        return struct.unpack(f"<{code}", _slice(self.data, at, struct.calcsize(f"<{code}")))[0]

    def _follow(self, at: int) -> int:
        return at + self._number("I", at)

    def _place(self, name: str) -> int | None:
        vtable, slot = self.at - self._number("i", self.at), 4 + 2 * self.fields.index(name)
        offset = self._number("H", vtable + slot) if slot < self._number("H", vtable) else 0
        return self.at + offset if offset else None

    def _vector(self, name: str, width: int) -> tuple[int, bytes]:
        if (place := self._place(name)) is None:
            return 0, b""
        start = self._follow(place)
        return start + 4, _slice(self.data, start + 4, width * self._number("I", start))

    def number(self, name: str, code: str) -> Any:
        return 0 if (place := self._place(name)) is None else self._number(code, place)

    def numbers(self, name: str, code: str = "i") -> list[int]:
        return [x for (x,) in struct.iter_unpack(f"<{code}", self.raw(name, struct.calcsize(f"<{code}")))]

    def raw(self, name: str, width: int = 1) -> bytes:
        return self._vector(name, width)[1]

    def text(self, name: str) -> str:
        return self.raw(name).decode(errors="replace")

    def table(self, name: str, kind: str) -> _Table:
        if (place := self._place(name)) is None:
            raise ValueError(f"a {kind} is missing")
        return _Table(self.data, self._follow(place), kind)

    def tables(self, name: str, kind: str) -> list[_Table]:
        start, offsets = self._vector(name, 4)
        return [_Table(self.data, self._follow(at), kind) for at in range(start, start + len(offsets), 4)]


def _slice(data: bytes, at: int, size: int) -> bytes:
    if at < 0 or at + size > len(data):
        raise ValueError(f"it refers to byte {at + size:,}, and has {len(data):,}")
    return data[at : at + size]


def _read(data: bytes) -> PteFile:
    program = _Table(data, struct.unpack_from("<I", data)[0], "Program")
    program_size, base = struct.unpack_from("<QQ", data, 16) if data[8:12] == b"eh00" else (0, 0)
    _slice(data, program_size, 0)
    places = [(s.number("offset", "Q"), s.number("size", "Q")) for s in program.tables("segments", "Segment")]
    segments = [_slice(data, base + offset, size) if size else b"" for offset, size in places]
    inline = [box.raw("content") for box in program.tables("inline_data", "Box")]

    plans = {plan.text("name"): plan for plan in program.tables("plans", "Plan")}
    if "forward" not in plans:
        raise RunError(f"this .pte file has no method `forward`, only {list(plans)}")
    plan = plans.pop("forward")
    constants = {name: _constant(method) for name, method in plans.items()}
    values = plan.tables("values", "Union")
    operators = [
        ".".join(filter(None, (op.text("name"), op.text("overload")))) for op in plan.tables("operators", "Operator")
    ]
    steps = [step for chain in plan.tables("chains", "Chain") for step in chain.tables("instructions", "Union")]
    kernel_calls, delegate_calls = (_calls(steps, kind) for kind in (_KERNEL_CALL, _DELEGATE_CALL))

    delegates = []
    for index, delegate in enumerate(plan.tables("delegates", "Delegate")):
        if delegate.text("id") != BACKEND_ID:
            raise RunError(f"this .pte file is for the backend {delegate.text('id')!r}, not for an Ethos-U")
        reference = delegate.table("data", "Reference")
        blob = Blob.unpack(
            (segments if reference.number("in_segment", "b") else inline)[reference.number("index", "I")]
        )
        shapes = [_shape(values[i]) for i in dict(delegate_calls)[index][: len(blob.inputs)]]
        delegates.append(PteDelegate(blob, shapes, **_configuration(delegate)))

    # The temp allocator is emptied after each instruction, so the greediest one decides.
    temporary = [delegate.blob.scratch_size for delegate in delegates]
    temporary += [_kernel_temp(operators[index], [values[i] for i in args]) for index, args in kernel_calls]
    return PteFile(
        len(data),
        _ports("input", [values[i] for i in plan.numbers("inputs")], constants),
        _ports("output", [values[i] for i in plan.numbers("outputs")], constants),
        sorted(set(operators)),
        delegates,
        plan.numbers("buffer_sizes", "q")[1:],
        _method_pool(plan, len(steps), [args for _, args in kernel_calls + delegate_calls]),
        max(temporary, default=0),
    )


def _kind(union: _Table) -> int:
    return int(union.number("kind", "B"))


def _shape(value: _Table) -> tuple[int, ...]:
    return tuple(value.table("content", "Tensor").numbers("sizes")) if _kind(value) == _Kind.TENSOR else ()


def _calls(steps: list[_Table], kind: int) -> list[tuple[int, list[int]]]:
    calls = [step.table("content", "Call") for step in steps if _kind(step) == kind]
    return [(call.number("index", "i"), call.numbers("args")) for call in calls]


def _constant(method: _Table) -> Any:
    """What a constant method returns, if that is one number or string."""
    match [method.tables("values", "Union")[i] for i in method.numbers("outputs")]:
        case [value] if _kind(value) == _Kind.STRING:
            return value.table("content", "Box").text("content")
        case [value] if _kind(value) in (_Kind.INT, _Kind.DOUBLE):
            return value.table("content", "Box").number("content", "q" if _kind(value) == _Kind.INT else "d")
    return None


def _ports(side: str, values: list[_Table], constants: dict[str, Any]) -> list[PtePort]:
    ports: list[PtePort] = []
    for position, value in enumerate(values):
        if _kind(value) != _Kind.TENSOR:
            continue
        tensor, key = value.table("content", "Tensor"), f"{side}{len(ports)}"
        name, layout, scale, zero_point = (constants.get(f"{key}_{x}") for x in ("name", "layout", "scale", "zp"))
        shape, order, scalar_type = _shape(value), list(tensor.raw("dim_order")), tensor.number("scalar_type", "b")
        if scalar_type not in DTYPES:
            raise RunError(f"{key} of this .pte file has the unknown scalar type {scalar_type}")
        if order != sorted(order):  # give the shape as it lies in memory
            shape = tuple(shape[axis] for axis in order)
            layout = "nhwc" if order == [0, *range(2, len(order)), 1] else f"dim_order {order}"
        ports.append(
            PtePort(name or key, position, shape, scalar_type, layout or "model", scale, zero_point, tuple(order))
        )
    return ports


def _configuration(delegate: _Table) -> dict[str, Any]:
    specs = {spec.text("key"): spec.text("value") for spec in delegate.tables("specs", "Spec")}
    if "torch_ethos" in specs:
        facts = json.loads(specs["torch_ethos"])
        if facts["format"] != 1:
            raise RunError(f"this .pte file is from a newer torch-ethos: its notes have the format {facts['format']}")
        return {key: facts[key] for key in ("target", "system_config", "memory_mode", "cycles", "fast_scratch")}
    # ExecuTorch's Arm backend keeps Vela's flags. They do not tell how much fast scratch a dedicated SRAM needs.
    flags = dict(re.findall(r"--([\w-]+)[= ](?!--)(\S+)", " ".join(specs.values())))
    mode = flags.get("memory-mode")
    return {
        "target": flags.get("accelerator-config"),
        "system_config": flags.get("system-config"),
        "memory_mode": mode,
        "cycles": None,
        "fast_scratch": 0 if mode in ("Shared_Sram", "Sram_Only") else None,
    }


# The sizes of the runtime's structures with 64-bit pointers. With 32-bit pointers none is larger.
_POINTER, _SPAN, _BOXED_LIST, _VALUE, _TENSOR, _CHAIN = 8, 16, 24, 16, 64, 32
_DELEGATE, _COMPILE_SPEC, _TENSOR_META = 80, 24, 24
_BACKEND_HANDLE = 128  # room for what a backend keeps about a delegate; the host backend takes 56


def _allocated(sizes: list[int], alignment: int = _POINTER) -> int:
    return sum(size + -size % alignment for size in sizes)


def _method_pool(plan: _Table, steps: int, calls: list[list[int]]) -> int:
    """An upper bound on what `load_method` takes from the method allocator, with a term for each allocation."""
    values, delegates = plan.tables("values", "Union"), plan.tables("delegates", "Delegate")
    sizes = [_VALUE * len(values), len(plan.numbers("inputs")), _CHAIN * len(plan.tables("chains", "Chain"))]
    sizes += [(_POINTER + _SPAN) * steps, *(_POINTER * len(args) for args in calls)]
    sizes += [_DELEGATE + _BACKEND_HANDLE + _COMPILE_SPEC * len(each.tables("specs", "Spec")) for each in delegates]
    for value in values:
        if (kind := _kind(value)) == _Kind.TENSOR:
            rank, is_dynamic = len(_shape(value)), value.table("content", "Tensor").number("dynamism", "b")
            sizes += [_TENSOR, 4 * rank, *([4 * rank, rank] if is_dynamic else [])]  # strides; sizes and dim order
        elif kind in (_Kind.INTS, _Kind.TENSORS, _Kind.OPTIONAL_TENSORS):
            count, item = len(value.table("content", "Box").raw("content")), 16 if kind == _Kind.OPTIONAL_TENSORS else 8
            sizes += [_BOXED_LIST, (_POINTER + item) * count]
        elif kind in (_Kind.STRING, _Kind.DOUBLES, _Kind.BOOLS):
            sizes.append(_SPAN)
    return _allocated([_allocated(sizes)], ALIGNMENT)


def _kernel_temp(name: str, arguments: list[_Table]) -> int:
    """Looking a kernel up describes each argument in the temp allocator. `topk` also keeps its queue there."""
    lookup = _allocated([_TENSOR_META * len(arguments), *(len(_shape(value)) for value in arguments)])
    return max(lookup, 16 * max(_shape(arguments[0]), default=1) if name.startswith("aten::topk") else 0)
