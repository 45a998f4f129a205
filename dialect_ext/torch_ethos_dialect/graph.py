"""Looking around the IR."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from torch_mlir import ir

from torch_ethos_dialect.ops import Cast, Const
from torch_ethos_dialect.types import Quant, Value, element

CPU = "cpu"  # the attribute that keeps an operator off the NPU, and says why


def producer(value: Value) -> Any:
    """The operator that makes `value`, or None for an argument."""
    owner = value.owner
    return None if isinstance(owner, ir.Block) else owner


def users(value: Value) -> list[Any]:
    return list(dict.fromkeys(use.owner for use in value.uses))


def has_one_user(value: Value) -> bool:
    uses = iter(value.uses)
    first = next(uses, None)
    return first is not None and all(use.owner == first.owner for use in uses)


def is_unused(op: ir.OpView) -> bool:
    return len(op.results) > 0 and all(next(iter(result.uses), None) is None for result in op.results)


def is_constant(value: Value) -> bool:
    return isinstance(value.owner, Const)


def stored(value: Value) -> np.ndarray:
    """A read-only view of what a constant stores."""
    op = value.owner
    return np.asarray(op.value if isinstance(op, Const) else op.attributes["values"])


def array(value: Value) -> np.ndarray:
    """The numbers that a constant stands for."""
    kind = element(value)
    return kind.dequantize(stored(value)).astype(np.float32) if isinstance(kind, Quant) else stored(value)


def scalar(value: Value) -> Any:
    """The one number that fills a constant, or None."""
    return array(value).flat[0].item() if is_constant(value) and value.owner.value.is_splat else None


def functions(module: ir.Operation) -> list[Any]:
    return [op for op in module.regions[0].blocks[0] if op.operation.name == "func.func" and op.regions[0].blocks]


def body(function: ir.OpView) -> ir.Block:
    return function.regions[0].blocks[0]


def terminator(block: ir.Block) -> Any:
    return block.operations[len(block.operations) - 1]


def update_signature(function: ir.OpView) -> None:
    """Makes the function's type agree with its arguments and with what it returns."""
    block = body(function)
    signature = ir.FunctionType.get([a.type for a in block.arguments], [r.type for r in terminator(block).operands])
    function.attributes["function_type"] = ir.TypeAttr.get(signature)


def copy_ops(ops: Iterable[ir.OpView], copies: dict[Value, Value]) -> None:
    """Clones `ops` at the insertion point. `copies` maps their operands to the clones' operands, and grows."""
    for op in ops:
        clone = op.clone()
        for index, operand in enumerate(op.operands):
            clone.operands[index] = copies.get(operand, operand)
        copies.update(zip(op.results, clone.results, strict=True))


def cpu_reason(op: ir.OpView) -> str | None:
    return op.attributes[CPU].value if CPU in op.attributes else None


def is_edge(op: Any) -> bool:
    """A cast to or from a type that the NPU does not compute with."""
    return isinstance(op, Cast) and any(element(v) in ("f16", "bf16", "f64", "i64") for v in (op.x, op.result))


def keep_on_cpu(op: ir.OpView, reason: str) -> None:
    op.attributes[CPU] = ir.StringAttr.get(reason)


@dataclass(frozen=True)
class Source:
    """Where in the user's model an operator comes from. In the IR it reads `loc("module"("file":line:0))`."""

    module: str = ""
    file: str = ""
    line: int = 0

    @staticmethod
    def at(location: ir.Location) -> Source:
        module = ""
        if isinstance(location, ir.NameLoc):
            module, location = location.name_str, location.child_loc
        if isinstance(location, ir.FileLineColLoc):
            return Source(module, location.filename, location.start_line)
        return Source(module)

    def is_within(self, pattern: str) -> bool:
        """Whether the module or one of its parents has this name, in which `*` stands for anything."""
        return any(fnmatchcase(self.module, pattern.replace("[", "[[]") + end) for end in ("", ".*"))

    def location(self) -> ir.Location:
        place = ir.Location.file(self.file, self.line, 0) if self.file else ir.Location.unknown()
        return ir.Location.name(self.module, place) if self.module else place

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file else ""
        return f"{self.module} ({place})" if self.module and place else self.module or place or "the model"
