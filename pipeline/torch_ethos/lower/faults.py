"""Valid TOSA that Vela 5.2 compiles wrongly. `docs/vela.md` describes each fault.

Each is a wrong fusion of an operator with the one that makes its input, so one remedy serves: a CLAMP to the
type's own limits between the two, which changes no value and which nothing is fused into.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from torch_mlir import ir

from torch_ethos.lower import tosa
from torch_ethos.target import Target
from torch_ethos_dialect import ops
from torch_ethos_dialect.graph import has_one_user, producer, stored, users
from torch_ethos_dialect.rewrite import Rules
from torch_ethos_dialect.types import Value, element, limits, shape

rules = Rules()
_ARITHMETIC = ("add", "sub", "mul", "maximum", "minimum", "arithmetic_right_shift", "logical_left_shift")
_REDUCTIONS = ("reduce_max", "reduce_min", "reduce_sum", "reduce_any", "reduce_all")


def _number(value: Value) -> int:
    return int(stored(value).flat[0])


def _factor(rescale: Any) -> np.ndarray:
    return np.ldexp(stored(rescale.operands[1]).astype(np.float64), -stored(rescale.operands[2]).astype(int))


def _fusable_source(value: Value) -> Any:
    """The operator that makes `value` and that only one operator reads. Vela sees through reshapes."""
    while has_one_user(value) and tosa.is_a(producer(value), "reshape", "identity"):
        value = producer(value).operands[0]
    return producer(value) if has_one_user(value) else None


def _goes_into_its_reader(rescale: Any) -> bool:
    """Whether Vela takes this rescale for an operand's own scaling."""
    readers = users(rescale.result)
    if element(rescale.result) != "i32" or len(readers) != 1:
        return False
    sources = [producer(operand) for operand in list(readers[0].operands)[:2]]
    widths = {element(source.operands[0]) if tosa.is_a(source, "rescale") else None for source in sources}
    return tosa.is_a(readers[0], "add", "sub", "mul", "reduce_sum", "abs", "maximum", "minimum") and len(widths) == 1


def _unreshaped(value: Value) -> Value:
    return _unreshaped(producer(value).operands[0]) if tosa.is_a(producer(value), "reshape", "identity") else value


def _leaves_the_npu(value: Value) -> bool:
    return any(
        _leaves_the_npu(user.result) if tosa.is_a(user, "reshape", "identity") else "tosa." not in user.operation.name
        for user in users(value)
    )


def _is_transposed_back(x: Value, reader: Any) -> bool:
    if tosa.is_a(reader, "reshape", "identity"):
        return any(_is_transposed_back(reader.result, user) for user in users(reader.result))
    dims = shape(_unreshaped(x))
    swapped = [*range(len(dims) - 2), len(dims) - 1, len(dims) - 2]
    order = list(producer(_unreshaped(x)).attributes["perms"])
    return tosa.is_a(reader, "matmul") and reader.operands[1] == x and order == swapped


def _broadcasts_both(op: Any) -> bool:
    return tosa.is_a(op, *_ARITHMETIC) and all(shape(x) != shape(op.result) for x in list(op.operands)[:2])


def _is_a_view(x: Value) -> bool:
    """Whether Vela may read it from a tensor of another shape."""
    if tosa.is_a(producer(x), "rescale", "identity"):
        return _is_a_view(producer(x).operands[0])
    return tosa.is_a(producer(x), "reshape", "slice")


def _stands_alone(rescale: Any) -> bool:
    """Whether it scales int32 that is no accumulator, nor the result of narrow operands."""
    source = producer(_unreshaped(rescale.operands[0]))
    if element(rescale.operands[0]) != "i32" or (_factor(rescale) == 1).all():
        return False
    if tosa.is_a(source, "add", "sub", "mul", "abs"):
        return not all(tosa.is_a(producer(x), "rescale") for x in list(source.operands)[:2])
    return not tosa.is_a(source, "conv2d", "depthwise_conv2d", "matmul", "table", *_REDUCTIONS)


def _forgets_its_place(x: Value) -> str | None:
    """Vela has the operators before a CONCAT write into its result, but these then write from the start."""
    source = _fusable_source(x)
    if tosa.is_a(source, "rescale"):
        if _stands_alone(source):
            return "a RESCALE that it turns into a MUL"
        is_unsigned = source.attributes["output_unsigned"].value
        return "a RESCALE to unsigned numbers" if is_unsigned else _forgets_its_place(source.operands[0])
    return "a reduction" if tosa.is_a(source, *_REDUCTIONS) else None


def _forgets_a_slice(op: Any, target: Target) -> str | None:
    """Vela makes a SLICE an offset at which its readers read, but these then read the whole tensor."""
    if tosa.is_a(op, "rescale") and op.attributes["input_unsigned"].value:
        return "a RESCALE of unsigned numbers"
    widens = tosa.is_a(op, "rescale") and (element(op.operands[0]), element(op.result)) == ("i16", "i32")
    if widens and not target.is_u85 and not _goes_into_its_reader(op):
        return "a RESCALE from int16 to int32 that fuses with nothing"
    cancels = tosa.is_a(op, "transpose") and all(_is_transposed_back(op.result, user) for user in users(op.result))
    if cancels or tosa.is_a(op, "rescale", "reshape", "identity"):  # it may vanish into its reader
        return next(filter(None, (_forgets_a_slice(user, target) for user in users(op.result))), None)
    if tosa.is_a(op, "matmul") and not target.is_u85:
        return "a MATMUL"
    if tosa.is_a(op, "conv2d", "depthwise_conv2d", "max_pool2d") and shape(op.result)[0] > 1:
        return "a window that slides over several images"
    return "a reduction" if tosa.is_a(op, *_REDUCTIONS) else None


def _fault(op: Any, index: int, target: Target) -> str | None:
    """What Vela would get wrong between `op` and the operator that makes this operand."""
    x = _unreshaped(op.operands[index])
    if index == int(tosa.is_a(op, "matmul")) and tosa.is_a(op, "transpose", "matmul"):  # Vela transposes its second
        transposes = tosa.is_a(op, "transpose") or tosa.is_a(producer(x), "transpose")
        if transposes and not isinstance(producer(x), ops.Bitcast | None) and _leaves_the_npu(x):
            return "Vela merges transposes, and drops an output that stands before or between them"
    if tosa.is_a(op, "concat", "pad") and (writer := _forgets_its_place(op.operands[index])):
        return f"Vela forgets where in a {op.operation.name.removeprefix('tosa.').upper()} the result of {writer} goes"
    if index == 0 and not target.is_u85 and _broadcasts_both(op) and _is_a_view(op.operands[0]):
        return "Vela broadcasts both operands in two steps, and forgets a RESHAPE or SLICE before the first"
    if index == 0 and tosa.is_a(op, "slice") and tosa.is_a(producer(x), "rescale") and _stands_alone(producer(x)):
        return "Vela repeats a RESCALE of int32 for each SLICE of it, and forgets the slices"
    if index > int(tosa.is_a(op, "matmul")):
        return None
    if tosa.is_a(op, "table") and tosa.is_a(producer(x), "transpose") and target.macs < 128:
        return "Vela fuses a TABLE into a TRANSPOSE, and loads it beyond the end of the NPU's memory"
    is_cut = tosa.is_a(producer(x), "slice") and not tosa.is_a(op, "reshape", "identity")
    if is_cut and (reader := _forgets_a_slice(op, target)):
        return f"Vela forgets a SLICE before {reader}"
    if tosa.is_a(op, "conv2d", "depthwise_conv2d"):
        source = producer(x)
        if tosa.is_a(source, "pad") and _number(source.operands[2]) == 0 != _number(op.operands[3]):
            return "Vela takes PAD with the value 0 for the convolution's own padding, which is its zero point"
    if not tosa.is_a(op, "rescale") or element(op.operands[0]) not in ("i8", "i16") or _goes_into_its_reader(op):
        return None
    source, is_unit = _fusable_source(op.operands[0]), bool((_factor(op) == 1).all())
    if source is None or tosa.is_a(source, "clamp", "table", "const") or _number(op.operands[3]) != 0:
        return None
    widens = limits(element(op.result))[1] > limits(element(op.operands[0]))[1]
    if widens and not is_unit and target.is_u85 and tosa.is_a(source, "max_pool2d", "reduce_max", "reduce_min"):
        return "Vela fuses a widening RESCALE into a pool, and clamps the result to the narrow type"
    if tosa.is_a(source, "rescale") and (is_unit or (_factor(source) == 1).all()):
        return "Vela merges a RESCALE by 1 with its neighbour, and drops the saturation between them"
    return None


def faults_at(op: Any, target: Target) -> dict[int, str]:
    """By the operand's index."""
    return {index: fault for index in range(len(op.operands)) if (fault := _fault(op, index, target))}


@rules
def separate(op: ir.OpView, target: Target) -> Value | None:
    if not (faults := faults_at(op, target)):
        return None
    barriers = {index: _barrier(op.operands[index]) for index in faults}
    copy = op.clone()
    for index, barrier in barriers.items():
        copy.operands[index] = barrier
    return copy.result


@rules
def drop_leading_axes(op: ir.OpView, target: Target) -> Value | None:
    """Above rank 4, Vela reads a first operand that is broadcast as if it had the result's shape."""
    if target.is_u85 or not tosa.is_a(op, *_ARITHMETIC):
        return None
    dims, (a, b, *shift) = shape(op.result), op.operands
    if set(dims[:-4]) != {1} or shape(a) == dims:
        return None
    operands = (tosa.reshape(x, shape(x)[-4:]) for x in (a, b))
    settings = {"round": op.attributes["round"]} if "round" in op.attributes else {}
    name = op.operation.name.removeprefix("tosa.")
    return tosa.reshape(tosa.emit(name, *operands, *shift, dims=dims[-4:], **settings), dims)


def _barrier(x: Value) -> Value:
    return tosa.emit("maximum", x, x) if element(x) == "i32" else tosa.clamp(x, *limits(element(x)))
