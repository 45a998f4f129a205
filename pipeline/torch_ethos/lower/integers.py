"""Arithmetic on plain integers. Quantized arithmetic arrives as this too, once it is between rescales."""

from __future__ import annotations

from torch_ethos.lower import tosa
from torch_ethos.lower.int32 import Int32
from torch_ethos.target import Target
from torch_ethos_dialect import ops
from torch_ethos_dialect.rewrite import Rules, require
from torch_ethos_dialect.types import Value, element, is_quantized, shape

rules = Rules()


@rules
def lower_arithmetic(op: ops.Add | ops.Sub | ops.Mul | ops.Maximum | ops.Minimum | ops.Abs) -> Value:
    operands = [tosa.bits_of(operand) for operand in op.operands]
    require(element(op.result) == "i32", "the NPU does integer arithmetic in int32 only")
    return tosa.multiply(*operands) if isinstance(op, ops.Mul) else tosa.elementwise(op.name[4:], *operands)


@rules
def lower_reduce(op: ops.Reduce, target: Target) -> Value:
    x = tosa.bits_of(op.x)
    require(shape(x)[op.axis] <= 65536, "the NPU reduces at most 65536 entries at once")
    if op.kind in ("sum", "mean"):
        require(element(op.x) == "i32", "the NPU does integer arithmetic in int32 only")
    elif not is_quantized(op.x) and not (target.is_u85 and element(op.x) != "ui8"):
        return tosa.as_result(_extreme_by_halving(Int32.of(op.x), op).narrowed(str(element(op.x))), op)
    return tosa.as_result(tosa.emit(f"reduce_{op.kind}", x, dims=shape(op.result), axis=op.axis), op)


def _extreme_by_halving(x: Int32, op: ops.Reduce) -> Int32:
    """Ethos-U55 pools no int32, but it can compare the two halves. They may overlap."""
    while (count := shape(x.value)[op.axis]) > 1:
        half = (count + 1) // 2
        first, second = (Int32(tosa.cut(x.value, op.axis, start, start + half)) for start in (0, count - half))
        x = first.at_least(second) if op.kind == "max" else first.at_most(second)
    return x
