"""Pooling. An average is a depthwise convolution, which rounds once and can change the scale for free."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import inf, prod
from typing import Any

import numpy as np
import torch

from torch_ethos.convert.operands import channels_first, channels_last, floats, for_each_axis
from torch_ethos.convert.registry import Call, converts
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.rewrite import require
from torch_ethos_dialect.types import Ints, Value, shape


def _spatial(call: Call) -> int:
    return 3 if "3d" in call.name else 2


def _padded_for_windows(
    x: Value, extents: Ints, reach: Ints, stride: Ints, padding: Sequence[int], value: float
) -> Value:
    """Pads the far end for as many windows as the result has, which covers `ceil_mode`."""
    sizes = zip(shape(x)[1:-1], extents, reach, stride, for_each_axis(padding, len(reach)), strict=True)
    amounts = {1 + i: (p, max((out - 1) * s + k - n - p, 0)) for i, (n, out, k, s, p) in enumerate(sizes)}
    return build.pad(x, amounts, value)


def _over_planes(x: Value, pool: Any) -> Value:
    """A 2-D pool over the last two spatial axes."""
    y = pool(build.reshape(x, (-1, *shape(x)[-3:])))
    return build.reshape(y, (*shape(x)[:-3], *shape(y)[1:]))


def _taps(x: Value, axis: int, kernel: int, stride: int, count: int) -> list[Value]:
    return [build.strided(x, axis, range(tap, shape(x)[axis], stride)[:count]) for tap in range(kernel)]


def _largest_tap(x: Value, axis: int, windows: np.ndarray, stride: int) -> Value:
    """Integers cannot hold -inf, so a tap in the padding repeats another tap of its window."""
    inside = (windows >= 0) & (windows < shape(x)[axis])
    require(inside.any(1).all(), "one of its windows lies wholly in the padding")
    spare, taps = np.where(inside, windows, -1).max(1).tolist(), []
    for positions, valid in zip(windows.T.tolist(), inside.T, strict=True):
        if len(found := np.flatnonzero(valid)):
            middle = build.strided(x, axis, range(positions[found[0]], positions[found[-1]] + 1, stride))
            ends = (
                [build.cut(x, axis, at, at + 1) for at in end] for end in (spare[: found[0]], spare[found[-1] + 1 :])
            )
            taps.append(build.concat([*next(ends), middle, *next(ends)], axis))
    return reduce(ops.Maximum.of, taps)


@converts("max_pool2d_with_indices", "max_pool3d_with_indices", "max_pool2d")
def max_pool(
    x: Value, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints, _ceil_mode: bool, *, call: Call
) -> Value:
    floats(x)
    spatial = _spatial(call)
    kernel, stride, dilation = (for_each_axis(n, spatial) for n in (kernel, stride or kernel, dilation))
    extents, reach = call.shape[-spatial:], tuple((k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True))
    x, padding = channels_last(x, spatial), for_each_axis(padding, spatial)
    by_taps = spatial if max(dilation) > 1 else spatial - 2
    for axis in range(by_taps):
        starts = np.arange(extents[axis]) * stride[axis] - padding[axis]
        x = _largest_tap(x, axis + 1, starts[:, None] + np.arange(kernel[axis]) * dilation[axis], stride[axis])
    if by_taps < spatial:
        reach, steps = (1,) * by_taps + reach[by_taps:], (1,) * by_taps + stride[by_taps:]
        x = _padded_for_windows(x, extents, reach, steps, (0,) * by_taps + padding[by_taps:], -inf)
        x = _over_planes(x, lambda p: ops.MaxPool.of(p, kernel=kernel[-2:], stride=stride[-2:], padding=(0,) * 4))
    return channels_first(x)


@converts("avg_pool2d", "avg_pool3d")
def avg_pool(x: Value, kernel: Ints, stride: Ints, padding: Ints, *counting: Any, call: Call) -> Value:
    floats(x)
    spatial = _spatial(call)
    kernel, stride = for_each_axis(kernel, spatial), for_each_axis(stride or kernel, spatial)
    # PyTorch has several ways of counting a window's size, so ask it what each window's sum is divided by.
    ones = torch.ones(1, 1, *shape(x)[-spatial:], dtype=torch.float64)
    sums = call.operator(ones, kernel, stride, padding, *counting[:2], 1)
    factors = (call.operator(ones, kernel, stride, padding, *counting) / sums).movedim(1, -1).numpy()
    x = _padded_for_windows(channels_last(x, spatial), call.shape[-spatial:], kernel, stride, padding, 0.0)
    if spatial == 3:
        x = reduce(ops.Add.of, _taps(x, 1, kernel[0], stride[0], call.shape[-3]))
    usual = float(np.median(factors))
    window = np.full((shape(x)[-1], *kernel[-2:], 1), usual)
    x = _over_planes(x, lambda planes: build.conv(planes, window, stride=stride[-2:]))
    if not np.allclose(factors, usual):
        x = ops.Mul.of(x, build.const(factors / usual, "f32"))
    return channels_first(x)


@converts("_adaptive_avg_pool2d", "_adaptive_avg_pool3d", "adaptive_max_pool2d", "adaptive_max_pool3d")
def adaptive_pool(x: Value, _extents: Ints, *, call: Call) -> Value:
    floats(x)
    spatial, kind = _spatial(call), "max" if "max" in call.name else "mean"
    x, extents = channels_last(x, spatial), call.shape[-spatial:]
    if prod(extents) == 1:
        return ops.Reduce.of(build.reshape(x, (shape(x)[0], -1, shape(x)[-1])), axis=1, kind=kind)
    if spatial == 2 and not np.remainder(shape(x)[1:3], extents).any():
        kernel = (shape(x)[1] // extents[0], shape(x)[2] // extents[1])
        if kind == "max":
            return channels_first(ops.MaxPool.of(x, kernel=kernel, stride=kernel, padding=(0,) * 4))
        return channels_first(build.conv(x, np.full((shape(x)[3], *kernel, 1), 1 / prod(kernel)), stride=kernel))
    for axis, count in enumerate(extents, 1):
        n = shape(x)[axis]
        bins = [build.cut(x, axis, i * n // count, -(-(i + 1) * n // count)) for i in range(count)]
        x = x if n == count else build.concat([ops.Reduce.of(part, axis=axis, kind=kind) for part in bins], axis)
    return channels_first(x)
