"""Other forms of the same layers that fill the MAC array better, or that need less SRAM."""

from __future__ import annotations

from functools import reduce
from itertools import accumulate, pairwise
from math import ceil, prod

import numpy as np

from torch_ethos.optimize.affine import Affine
from torch_ethos.optimize.legalize import fold_into_channels
from torch_ethos.target import Target
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import array, has_one_user, is_constant, producer
from torch_ethos_dialect.rewrite import Rules
from torch_ethos_dialect.types import Value, shape, size

rules = Rules()
_LARGE = 2**16  # entries of a tensor that is worth some cycles to avoid


@rules
def fold_a_stride_into_few_channels(op: ops.Conv, target: Target) -> Value | None:
    """The MAC array takes eight input channels and four taps at a time, so an RGB stem idles most of it."""
    channels = shape(op.x)[3]
    for axis in (2, 1) if op.groups == 1 and op.dilation == (1, 1) else ():
        stride, kernel = op.stride[axis - 1], op.kernel[axis - 1]
        if stride > 1 and channels * stride <= 8:
            taps = ceil((kernel + -op.padding[2 * axis - 2] % stride) / stride) * op.kernel[2 - axis]
            saved = (ceil(prod(op.kernel) / 4) - max(ceil(taps / 4), 2)) * size(op.result) * 32 / target.macs
            copies = (axis == 1) + (shape(op.x)[axis] % stride > 0)
            if saved > 12 * copies * size(op.x) / channels:
                return fold_into_channels(op, axis, stride)
    return None


@rules
def dilate_by_reshaping(op: ops.Conv) -> Value | None:
    """The NPU dilates by 2 at most. In rows as long as the dilation, a sequence's taps lie above one another."""
    (batch, height, width, _), dilation = shape(op.x), op.dilation[1]
    if dilation <= 2 or (height, *op.stride) != (1, 1, 1) or op.kernel[0] > 1 or not 1 < op.kernel[1] <= 64:
        return None
    before = op.padding[2]
    leftover = before % dilation
    x = build.pad(op.x, {2: (leftover, -(width + leftover) % dilation)})
    rows, top = shape(x)[2] // dilation, before // dilation
    bottom = ceil(shape(op.result)[2] / dilation) + op.kernel[1] - 1 - rows - top
    if any(op.padding[:2]) or bottom >= op.kernel[1]:
        return None
    x, weight = build.reshape(x, (batch, rows, dilation, -1)), build.move_axis(op.weight, 2, 1)
    y = op.like(x, weight, op.bias, padding=(top, max(bottom, 0), 0, 0), dilation=(1, 1))
    return build.cut(build.reshape(y, (batch, 1, -1, shape(y)[3])), 2, 0, shape(op.result)[2])


@rules
def average_in_two_steps(op: ops.Conv) -> Value | None:
    """With a single output pixel, the NPU spends its time decoding weights. Columns first gives it a row of them."""
    (batch, height, width, channels), weight = shape(op.x), array(op.weight)
    count = height * width
    if not op.is_depthwise or op.kernel != (height, width) or any(op.padding) or np.ptp(weight, (1, 2)).any():
        return None

    def steps(rows: int) -> float:
        columns = count // rows
        copy = 0 if rows == height or has_one_user(op.x) else count / 4
        return ceil(rows / 4) * max(columns / 16, 1) + ceil(columns / 4) + copy + 3

    rows = min((rows for rows in range(2, min(count // 2, 64) + 1) if count % rows == 0), key=steps, default=None)
    if rows is None or steps(rows) > 0.7 * count / 4:
        return None
    columns = build.conv(build.reshape(op.x, (batch, rows, -1, channels)), np.full((channels, rows, 1, 1), 1 / rows))
    return build.conv(columns, np.tile(weight[:, :1, :1] * rows, (1, 1, count // rows, 1)), array(op.bias))


@rules
def convolve_the_parts_of_a_concatenation(op: ops.Conv) -> Value | None:
    """A skip connection's concatenation is a large copy, and ends the stripes in which Vela runs a chain of layers."""
    concat = producer(op.x)
    if not isinstance(concat, ops.Concat) or concat.axis != 3 or not has_one_user(op.x) or op.groups > 1:
        return None
    if (
        len(concat.inputs) > 2
        or size(op.x) <= max(_LARGE, 2 * size(op.result))
        or any(shape(x)[3] % 8 for x in concat.inputs)
    ):
        return None
    ends = pairwise([0, *accumulate(shape(part)[3] for part in concat.inputs)])
    biases = op.bias, build.const(0 * array(op.bias))
    parts = [
        op.like(x, build.cut(op.weight, 3, *span), bias)
        for x, span, bias in zip(concat.inputs, ends, biases, strict=True)
    ]
    return ops.Add.of(*parts)


@rules
def expand_a_few_channels_at_a_time(op: ops.Conv) -> Value | None:
    """A feed-forward block's wide middle. Vela stripes only along the height, and a sequence has none."""
    activation = producer(build.unreshaped(op.x))
    if not op.is_pointwise or shape(op.x)[1] > 1 or not isinstance(activation, ops.Map | ops.Clamp):
        return None
    first = producer(build.unreshaped(activation.x))
    if not isinstance(first, ops.Conv) or shape(first.result) != shape(op.x) or first.groups * op.groups > 1:
        return None
    channels = shape(op.x)[3]
    parts = min(size(op.x) // max(size(first.x), size(op.result)), 4)
    if (
        parts < 3
        or size(op.x) <= _LARGE // 2
        or not all(has_one_user(x) for x in (op.x, activation.result, activation.x, first.result))
    ):
        return None
    results = []
    for start in range(0, channels, step := ceil(channels / parts / 16) * 16):
        span = start, min(start + step, channels)
        with first.location:
            x = first.like(first.x, build.cut(first.weight, 0, *span), build.cut(first.bias, 0, *span))
        with activation.location:
            x = activation.like(x)
        results.append(op.like(x, build.cut(op.weight, 3, *span), build.const(array(op.bias) * (start == 0))))
    return _sum(results)


def _sum(terms: list[Value]) -> Value:
    """Vela computes an operator's last operand first, so in this order only two terms exist at a time."""
    return reduce(lambda total, term: ops.Add.of(term, total), terms)


@rules
def scale_channels_by_element(op: ops.Conv, target: Target) -> Value | None:
    """Ethos-U85 chains a multiplication and an addition onto the operator before them, at almost no cost."""
    affine = Affine.of(op)
    if not target.is_u85 or affine is None or not isinstance(producer(build.unreshaped(op.x)), ops.Norm):
        return None
    return ops.Add.of(ops.Mul.of(op.x, build.const(affine.scale)), build.const(affine.shift))


@rules
def search_along_the_last_axis(op: ops.ArgMax, target: Target) -> Value | None:
    """Ethos-U55 searches with elementwise operators, which a few channels would leave idle."""
    if target.is_u85 or not 1 < prod(shape(op.x)[op.axis + 1 :]) < min(16, shape(op.x)[op.axis]):
        return None
    rows = build.move_axis(build.around(op.x, op.axis), 1, 2)
    return build.reshape(op.like(rows, axis=2), shape(op.result))


@rules
def scale_a_shortcut_last(op: ops.Add) -> Value | None:
    """Vela computes the last operand first, and a shortcut's scaled copy would then wait beside its original."""
    return (
        op.like(op.b, op.a)
        if _is_a_scaled_copy(op.b) and not _is_a_scaled_copy(op.a) and not is_constant(op.a)
        else None
    )


def _is_a_scaled_copy(x: Value) -> bool:
    if not has_one_user(x) or (affine := Affine.of(producer(build.unreshaped(x)))) is None:
        return False
    return not has_one_user(build.unreshaped(affine.x)) or not has_one_user(affine.x) or _is_a_scaled_copy(affine.x)
