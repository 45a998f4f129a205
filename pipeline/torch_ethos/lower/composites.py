"""Softmax, attention and norms. Their inner scales follow from bounds, not from calibration, so none can overflow."""

from __future__ import annotations

from math import ceil, floor, log, log2, sqrt

import numpy as np

from torch_ethos.lower import tosa
from torch_ethos.lower.int32 import Int32
from torch_ethos.lower.tables import inverse_root, lookup
from torch_ethos.target import Target
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.fixed_point import quant_for
from torch_ethos_dialect.rewrite import Rules, require
from torch_ethos_dialect.types import Quant, Value, is_quantized, quant_of, rank, shape, storage

rules = Rules()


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
def expand_attend(op: ops.Attend, target: Target) -> Value:
    tosa.bits_of(op.values)
    values, result = quant_of(op.values), quant_of(op.result)
    powers, total = _exponentials(op.scores, 2, values.bits)
    one = round(1 / quant_of(powers).scale)  # the least that the sum can be
    drop = 1 if values.bits == 8 else 2 ** ceil(log2(shape(op.scores)[2]))  # an int48 sum must come down to int32
    drop *= 2 if values.bits == 16 and not target.is_u85 else 1  # `multiply_by_bytes` reaches only 2**29
    sums = Quant(32, quant_of(powers).scale * values.scale * drop)
    keys = shape(powers)[2]
    spare = -keys % 16 if keys > 128 and not target.is_u85 else 0  # Ethos-U55 sums whole bricks of 16 faster
    operands = build.pad(powers, {2: (0, spare)}), build.pad(op.values, {1: (0, spare)})
    product = Int32(tosa.bits_of(ops.MatMul.of(*operands, to=sums)))
    factor = values.scale * drop / result.scale
    shift = min(max(floor(log2(2**29 * one / factor)), 1), 62)
    mean = product.scaled(inverse_root(Int32(total), 1, factor * 2.0**shift), shift)
    return tosa.typed(tosa.rescale(mean.value, 1, storage(result), to_zero=result.zero_point), result)


def _bytes(x: Value) -> tuple[Value, Value]:
    """Two int8 tensors that add up to an int16 one. The steps are a little larger, so that neither can overflow."""
    step = quant_of(x).scale * 129 / 128
    high = build.cast(x, Quant(8, step * 256))
    return high, ops.Sub.of(x, build.cast(high, quant_of(x)), to=Quant(8, step))


@rules
def multiply_by_bytes(op: ops.MatMul, target: Target) -> Value | None:
    """Ethos-U55 multiplies int8 matrices only. The product of the two low bytes is too small to matter."""
    if target.is_u85 or not is_quantized(op.a) or quant_of(op.a).bits == 8:
        return None
    (a_high, a_low), (b_high, b_low), result = _bytes(op.a), _bytes(op.b), quant_of(op.result)
    step = quant_of(a_high).scale * quant_of(b_high).scale
    high, *lows = (
        Int32(tosa.bits_of(ops.MatMul.of(a, b, to=Quant(32, quant_of(a).scale * quant_of(b).scale))))
        for a, b in ((a_high, b_high), (a_high, b_low), (a_low, b_high))
    )
    places = min(max(15 - ceil(log2(shape(op.a)[2])), 0), 8)  # binary places that int32 has room for
    total = (high << places) + (lows[0] + lows[1]).rounded_shift(8 - places)
    factor = step / 2**places / result.scale
    reach = min(round(2**29 / factor), 2**31 - 1)  # beyond it RESCALE is undefined
    return tosa.typed(
        tosa.rescale(total.clamp(-reach, reach).value, factor, storage(result), 0, result.zero_point), result
    )


@rules
def expand_norm(op: ops.Norm) -> Value:
    tosa.bits_of(op.x)
    x, kind, count = op.x, quant_of(op.x), shape(op.x)[op.axis]
    require(count <= 65536, "the NPU sums at most 65536 entries at once")
    require(op.epsilon >= 0, "its epsilon is negative")
    if op.centered:
        mean = ops.Reduce.of(x, axis=op.axis, kind="mean")
        x = ops.Sub.of(x, mean, to=Quant(16, kind.scale * (2 if kind.bits == 16 else 2**-7)))
    elif kind.bits == 8:
        x = ops.Cast.of(x, to=Quant(16, kind.scale * 2**-7))
    step = quant_of(x).scale
    squares = Quant(32, step * step * 2 ** ceil(log2(max(count, 4))))  # each stays below 2**29, and their sum 2**30
    total = tosa.bits_of(ops.Reduce.of(ops.Mul.of(x, x, to=squares), axis=op.axis, kind="sum"))
    epsilon = op.epsilon * count / squares.scale
    require(epsilon < 2**30, "its input is far smaller than its epsilon")
    gains = quant_for(0, 1 / max(16 * step, sqrt(op.epsilon)), 16)  # a spread under 16 steps is only noise
    gain = inverse_root(Int32(total) + max(round(epsilon), 1), 2, sqrt(count / squares.scale) / gains.scale)
    return ops.Mul.of(x, tosa.typed(gain.narrowed("i16"), gains), to=quant_of(op.result))


@rules
def expand_argmax(op: ops.ArgMax, target: Target) -> Value:
    x, count = tosa.bits_of(op.x), shape(op.x)[op.axis]
    require(is_quantized(op.x) and count < 32768, "the NPU searches at most 32767 real numbers at once")
    if target.is_u85:
        x = tosa.around(x, op.axis)
        return tosa.as_result(tosa.emit("argmax", x, dims=shape(x)[::2], to="i32", axis=1), op)
    # The maxima get their distance from the end as a score, and every other entry one below zero.
    scores = Quant(16, quant_of(op.x).scale / 32768)
    peak, kind = ops.Reduce.of(op.x, axis=op.axis, kind="max"), quant_of(op.x)
    # RESCALE cannot magnify a 16-bit gap this much, so that saturates at 8 bits first.
    gaps = build.cast(ops.Sub.of(op.x, peak, to=scores if kind.bits == 8 else Quant(8, kind.scale)), scores)
    distances = build.const(np.arange(count, 0, -1).reshape(ops.resized((1,) * rank(x), op.axis, count)), scores)
    best = ops.Reduce.of(ops.Add.of(gaps, distances), axis=op.axis, kind="max")
    return tosa.as_result((count - Int32.of(best)).value, op)
