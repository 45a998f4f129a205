"""TOSA's arithmetic knows no scales. These rules put it between RESCALEs, in the forms that Vela fuses."""

from __future__ import annotations

from torch_ethos.lower import tosa
from torch_ethos.lower.int32 import Int32
from torch_ethos.target import Target
from torch_ethos_dialect import ops
from torch_ethos_dialect.fixed_point import common_scale
from torch_ethos_dialect.graph import scalar
from torch_ethos_dialect.rewrite import Rules, require
from torch_ethos_dialect.types import Value, is_quantized, quant_of, shape, storage

rules = Rules()
# Where the factors of a sum's operands differ, Vela 5.2 has Ethos-U55 use these for the larger, whatever the TOSA says.
_FIXED_FACTORS = {8: 2**19, 16: 2**14}


def _widen(x: Value, factor: int = 1) -> Value:
    return tosa.rescale(tosa.bits_of(x), factor, "i32", from_zero=quant_of(x).zero_point)


def _reach(x: Value) -> int:
    return max(abs(end - quant_of(x).zero_point) for end in quant_of(x).limits)


def _narrow(wide: Value, reach: int, scale: float, op: ops.Op) -> Value:
    """`reach` bounds the size of `wide`."""
    kind = quant_of(op.result)
    if kind.bits == 32 and kind.scale == scale:
        return tosa.typed(wide, kind)
    factor = scale / kind.scale
    if kind.bits < 32 and reach * factor >= 2**29:  # RESCALE would be undefined, where the result only saturates
        factor = min(factor, 2.0**17)
        bound = int(2**28 / factor)
        wide = Int32(wide).clamp(-bound, bound).value
    return tosa.typed(tosa.rescale(wide, factor, storage(kind), to_zero=kind.zero_point), kind)


@rules
def on_a_common_scale(op: ops.Add | ops.Sub | ops.Maximum | ops.Minimum | ops.Compare, target: Target) -> Value | None:
    if not is_quantized(op.a):
        return None
    is_fixed = isinstance(op, ops.Add | ops.Sub) and not target.is_u85
    larger = _FIXED_FACTORS[max(quant_of(op.a).bits, quant_of(op.b).bits)] if is_fixed else None
    first, second, scale = common_scale(quant_of(op.a).scale, quant_of(op.b).scale, larger)
    operands = _widen(op.a, first), _widen(op.b, second)
    if isinstance(op, ops.Compare):
        return op.like(*operands)
    return _narrow(op.like(*operands, to="i32"), first * _reach(op.a) + second * _reach(op.b), scale, op)


@rules
def multiply(op: ops.Mul) -> Value | None:
    if not is_quantized(op.a):
        return None
    a, b, result = quant_of(op.a), quant_of(op.b), quant_of(op.result)
    same_integers = (a.bits, a.zero_point, shape(op.a)) == (result.bits, result.zero_point, shape(op.result))
    if same_integers and abs((scalar(op.b) or 0) * a.scale / result.scale - 1) < 1e-6:
        return tosa.typed(tosa.emit("identity", tosa.bits_of(op.a)), result)
    return _narrow(op.like(_widen(op.a), _widen(op.b), to="i32"), _reach(op.a) * _reach(op.b), a.scale * b.scale, op)


@rules
def absolute(op: ops.Abs) -> Value | None:
    if not is_quantized(op.x):
        return None
    return _narrow(op.like(_widen(op.x), to="i32"), _reach(op.x), quant_of(op.x).scale, op)


@rules
def sum_or_mean(op: ops.Reduce) -> Value | None:
    if not is_quantized(op.x) or op.kind not in ("sum", "mean"):
        return None
    count = shape(op.x)[op.axis]
    require(count <= 65536, "the NPU sums at most 65536 entries at once")
    scale = quant_of(op.x).scale / (count if op.kind == "mean" else 1)
    return _narrow(op.like(_widen(op.x), to="i32", kind="sum"), count * _reach(op.x), scale, op)
