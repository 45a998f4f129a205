"""Arithmetic on plain integers. Quantized arithmetic arrives as this too, once it is between rescales."""

from __future__ import annotations

from math import floor, log2, prod

from torch_ethos.lower import tosa
from torch_ethos.lower.int32 import INT32_MAX, Int32
from torch_ethos.target import Target
from torch_ethos_dialect import ops
from torch_ethos_dialect.bounds import bounds, unwrapped_bounds, within
from torch_ethos_dialect.graph import producer
from torch_ethos_dialect.rewrite import Rules, require
from torch_ethos_dialect.types import Quant, Value, element, is_integer, is_quantized, quant_of, shape, size, storage

rules = Rules()


def _cannot_overflow(op: ops.Op) -> bool:
    """`insert-rescales` picks scales that leave room. A user's integers need a proof."""
    found = unwrapped_bounds(op)
    return tosa.is_a(producer(op.operands[0]), "rescale") or (found is not None and within(found, "i32"))


@rules
def lower_arithmetic(op: ops.Add | ops.Sub | ops.Mul | ops.Maximum | ops.Minimum, target: Target) -> Value:
    a, b = Int32.of(op.a), Int32.of(op.b)
    require(is_integer(op.a), "it has no rescales around it")
    if isinstance(op, ops.Add | ops.Sub) and not _cannot_overflow(op):
        return a.wrapping_add(b, subtract=isinstance(op, ops.Sub)).as_result(op)
    if isinstance(op, ops.Mul) and not (target.is_u85 or _cannot_overflow(op)):
        return a.wrapping_mul(b).as_result(op)
    return (a * b if isinstance(op, ops.Mul) else a.binary(op.name[4:], b)).as_result(op)


@rules
def lower_abs(op: ops.Abs) -> Value:
    x = Int32.of(op.x)
    if _cannot_overflow(op):
        return Int32(tosa.emit("abs", x.value)).as_result(op)
    safe = x.at_least(-INT32_MAX)
    is_lowest = safe - x  # which is its own absolute value
    return (safe * (safe.sign() + is_lowest * 2) - is_lowest).as_result(op)


@rules
def lower_integer_cast(op: ops.Cast) -> Value | None:
    kind = element(op.result)
    if not is_integer(op.x) or "i64" in (element(op.x), kind) or not (is_integer(op.result) or is_quantized(op.result)):
        return None
    if kind == "i1":
        sign = Int32.of(op.x).sign()
        return (sign * sign).as_result(op)
    same_numbers = kind == Quant(kind.bits, 1.0) and element(op.x) != "ui8" if isinstance(kind, Quant) else True
    if same_numbers and storage(kind) == storage(element(op.x)):
        return tosa.typed(op.x, kind)
    if not isinstance(kind, Quant):
        return Int32.of(op.x).as_result(op)
    if element(op.x) == "i32":  # RESCALE is undefined far outside its result's range
        reach = min(int(2**17 * max(kind.scale, 2**-17)), 2**31 - 1)
        x = Int32.of(op.x)
        bits = (x if max(map(abs, bounds(op.x))) <= reach else x.clamp(-reach, reach)).value
    else:
        bits = tosa.bits_of(op.x)
    unsigned = "input" if element(op.x) == "ui8" else ""
    return tosa.as_result(tosa.rescale(bits, 1 / kind.scale, storage(kind), 0, kind.zero_point, unsigned), op)


@rules
def lower_round(op: ops.Round) -> Value:
    bits, kind = tosa.bits_of(op.x), quant_of(op.x)
    places = min(floor(28 - log2(max(map(abs, kind.range)))), 30)  # binary places
    require(places >= 0, "its values may not fit in int32")
    x = Int32(tosa.rescale(bits, kind.scale * 2**places, "i32", from_zero=kind.zero_point))
    if op.kind == "round":
        return x.rounded_shift(places).as_result(op)
    upwards = {"floor": lambda: x.lift(0), "ceil": lambda: x.lift(1), "trunc": lambda: 0 - x.clamp(-1, 0)}[op.kind]()
    return ((x + upwards * (2**places - 1)) >> places).as_result(op)


@rules
def lower_reduce(op: ops.Reduce, target: Target) -> Value:
    x = tosa.bits_of(op.x)
    require(shape(x)[op.axis] <= 65536, "the NPU reduces at most 65536 entries at once")
    if op.kind in ("sum", "mean"):
        require(is_integer(op.x) and _cannot_overflow(op), "its sum is not proven to fit in int32")
        return Int32(tosa.emit("reduce_sum", Int32.of(op.x).value, dims=shape(op.result), axis=op.axis)).as_result(op)
    if element(op.x) in ("i32", "ui8"):
        return _extreme_by_halving(Int32.of(op.x), op).as_result(op)
    would_idle = prod(shape(x)[op.axis + 1 :]) == 1 and size(x) >= 64  # a pooling over one channel
    if would_idle or (op.kind == "min" and not target.is_u85):  # Ethos-U55 pools no minimum
        while (count := shape(x)[op.axis]) > 1:
            halves = (tosa.cut(x, op.axis, start, start + (count + 1) // 2) for start in (0, count // 2))
            x = tosa.extreme(f"{op.kind}imum", *halves)
        return tosa.as_result(x, op)
    return tosa.as_result(tosa.emit(f"reduce_{op.kind}", x, dims=shape(op.result), axis=op.axis), op)


def _extreme_by_halving(x: Int32, op: ops.Reduce) -> Int32:
    """The NPU pools no int32, but it can compare the two halves. They may overlap."""
    while (count := shape(x.value)[op.axis]) > 1:
        half = (count + 1) // 2
        first, second = (Int32(tosa.cut(x.value, op.axis, start, start + half)) for start in (0, count - half))
        x = first.at_least(second) if op.kind == "max" else first.at_most(second)
    return x
