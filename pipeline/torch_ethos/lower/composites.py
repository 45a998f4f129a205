"""Softmax, attention and norms. Their inner scales follow from bounds, not from calibration, so none can overflow."""

from __future__ import annotations

from math import ceil, floor, log, log2, sqrt

import numpy as np

from torch_ethos.lower import tosa
from torch_ethos.lower.int32 import Int32
from torch_ethos.lower.tables import lookup, table
from torch_ethos_dialect import ops
from torch_ethos_dialect.fixed_point import quant_for
from torch_ethos_dialect.rewrite import Rules, require
from torch_ethos_dialect.types import Quant, Value, quant_of, shape, storage

rules = Rules()


def inverse_root(x: Int32, degree: int, gain: float) -> Int32:
    """`gain / x ** (1 / degree)` for positive x, to 14 bits over all of int32: a table serves the leading bits."""
    zeros = Int32(tosa.emit("clz", x.value))
    steps = zeros - 1 if degree == 1 else (zeros - 2).rounded_shift(1)
    leading = x << (steps if degree == 1 else steps + steps)  # at least 2**(31 - degree)
    least = 2.0 ** (31 - degree)
    shift = floor(log2(32767 * least ** (1 / degree) / gain))  # what makes the table's entries fill int16
    knots = np.maximum(np.arange(-256, 257) * 2.0**23, least)
    entries = np.rint(gain * 2.0**shift / knots ** (1 / degree))
    root = Int32(tosa.emit("cast", table(tosa.rescale(leading.value, 2**-16, "i16"), entries), to="i32"))
    return (root << 15).rounded_shift((shift + 15 - steps).clamp(0, 31))


def _exponentials(x: Value, axis: int, bits: int) -> tuple[Value, Value]:
    """exp(x - max), and its sum in steps of the same size."""
    tosa.bits_of(x)
    require(shape(x)[axis] <= 65536, "the NPU sums at most 65536 entries at once")
    powers = quant_for(0, 1, bits)
    gaps = quant_for(log(powers.scale / 2) - 0.1, 0, bits)  # anything lower gives 0
    result = lookup(ops.Sub.of(x, ops.Reduce.of(x, axis=axis, kind="max"), to=gaps), np.exp, powers)
    return result, tosa.bits_of(ops.Reduce.of(result, axis=axis, kind="sum", to=Quant(32, powers.scale)))


@rules
def expand_softmax(op: ops.Softmax) -> Value:
    powers, total = _exponentials(op.x, op.axis, 16)
    result = quant_of(op.result)
    shares = quant_for(0, min(4 * float(result.dequantize(result.limits[1])), 1), 16)  # 1 / sum is the largest result
    share = inverse_root(Int32(total), 1, 1 / (quant_of(powers).scale * shares.scale))
    return ops.Mul.of(powers, tosa.typed(share.narrowed("i16"), shares), to=result)


@rules
def expand_attend(op: ops.Attend) -> Value:
    tosa.bits_of(op.values)
    values, result = quant_of(op.values), quant_of(op.result)
    powers, total = _exponentials(op.scores, 2, values.bits)
    one = round(1 / quant_of(powers).scale)  # the least that the sum can be
    drop = 1 if values.bits == 8 else 2 ** ceil(log2(shape(op.scores)[2]))  # an int48 sum must come down to int32
    sums = Quant(32, quant_of(powers).scale * values.scale * drop)
    product = Int32(tosa.bits_of(ops.MatMul.of(powers, op.values, to=sums)))
    factor = values.scale * drop / result.scale
    shift = min(max(floor(log2(2**29 * one / factor)), 1), 62)
    mean = product.scaled(inverse_root(Int32(total), 1, factor * 2.0**shift), shift)
    return tosa.typed(tosa.rescale(mean.value, 1, storage(result), to_zero=result.zero_point), result)


@rules
def expand_norm(op: ops.Norm) -> Value:
    tosa.bits_of(op.x)
    x, kind, count = op.x, quant_of(op.x), shape(op.x)[op.axis]
    require(count <= 65536, "the NPU sums at most 65536 entries at once")
    if op.centered:
        mean = ops.Reduce.of(x, axis=op.axis, kind="mean")
        x = ops.Sub.of(x, mean, to=Quant(16, kind.scale * (2 if kind.bits == 16 else 2**-7)))
    elif kind.bits == 8:
        x = ops.Cast.of(x, to=Quant(16, kind.scale * 2**-7))
    step = quant_of(x).scale
    squares = Quant(32, step * step * 2 ** ceil(log2(count)))  # their sum stays below 2**30
    total = tosa.bits_of(ops.Reduce.of(ops.Mul.of(x, x, to=squares), axis=op.axis, kind="sum"))
    epsilon = op.epsilon * count / squares.scale
    require(epsilon < 2**30, "its input is far smaller than its epsilon")
    gains = quant_for(0, 1 / max(16 * step, sqrt(op.epsilon)), 16)  # a spread under 16 steps is only noise
    gain = inverse_root(Int32(total) + max(round(epsilon), 1), 2, sqrt(count / squares.scale) / gains.scale)
    return ops.Mul.of(x, tosa.typed(gain.narrowed("i16"), gains), to=quant_of(op.result))
