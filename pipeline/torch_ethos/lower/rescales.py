"""TOSA's arithmetic knows no scales. These rules put it between RESCALEs, in the forms that Vela fuses."""

from __future__ import annotations

from torch_ethos.lower import tosa
from torch_ethos_dialect import ops
from torch_ethos_dialect.fixed_point import common_scale
from torch_ethos_dialect.graph import scalar
from torch_ethos_dialect.rewrite import Rules, require
from torch_ethos_dialect.types import Value, is_quantized, quant_of, shape, storage

rules = Rules()


def _widen(x: Value, factor: int = 1) -> Value:
    return tosa.rescale(tosa.bits_of(x), factor, "i32", from_zero=quant_of(x).zero_point)


def _narrow(wide: Value, scale: float, op: ops.Op) -> Value:
    kind = quant_of(op.result)
    if kind.bits == 32 and kind.scale == scale:
        return tosa.typed(wide, kind)
    return tosa.typed(tosa.rescale(wide, scale / kind.scale, storage(kind), to_zero=kind.zero_point), kind)


@rules
def on_a_common_scale(op: ops.Add | ops.Sub | ops.Maximum | ops.Minimum | ops.Compare) -> Value | None:
    if not is_quantized(op.a):
        return None
    first, second, scale = common_scale(quant_of(op.a).scale, quant_of(op.b).scale)
    operands = _widen(op.a, first), _widen(op.b, second)
    return op.like(*operands) if isinstance(op, ops.Compare) else _narrow(op.like(*operands, to="i32"), scale, op)


@rules
def multiply(op: ops.Mul) -> Value | None:
    if not is_quantized(op.a):
        return None
    a, b, result = quant_of(op.a), quant_of(op.b), quant_of(op.result)
    same_integers = (a.bits, a.zero_point, shape(op.a)) == (result.bits, result.zero_point, shape(op.result))
    if same_integers and abs((scalar(op.b) or 0) * a.scale / result.scale - 1) < 1e-6:
        return tosa.typed(tosa.emit("identity", tosa.bits_of(op.a)), result)
    return _narrow(op.like(_widen(op.a), _widen(op.b), to="i32"), a.scale * b.scale, op)


@rules
def absolute(op: ops.Abs) -> Value | None:
    return _narrow(op.like(_widen(op.x), to="i32"), quant_of(op.x).scale, op) if is_quantized(op.x) else None


@rules
def sum_or_mean(op: ops.Reduce) -> Value | None:
    if not is_quantized(op.x) or op.kind not in ("sum", "mean"):
        return None
    count = shape(op.x)[op.axis]
    require(count <= 65536, "the NPU sums at most 65536 entries at once")
    scale = quant_of(op.x).scale / (count if op.kind == "mean" else 1)
    return _narrow(op.like(_widen(op.x), to="i32", kind="sum"), scale, op)
