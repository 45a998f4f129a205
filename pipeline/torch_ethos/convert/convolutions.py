"""Convolutions of every kind, as the one 2-D NHWC convolution."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil

import numpy as np

from torch_ethos.convert.operands import channels_first, channels_last, floats, for_each_axis, weights
from torch_ethos.convert.registry import Call, converts
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import is_constant
from torch_ethos_dialect.types import Ints, Value, rank, shape


@converts("convolution")
def convolution(
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    _output_padding: Sequence[int],
    groups: int,
    *,
    call: Call,
) -> Value:
    floats(x)
    spatial, kernel = rank(weight) - 2, weights(weight)
    offsets = weights(bias if bias is None or is_constant(bias) else None, count=call.shape[-spatial - 1])
    stride, padding, dilation = (for_each_axis(setting, spatial) for setting in (stride, padding, dilation))
    x, extents = channels_last(x, spatial), call.shape[-spatial:]
    if transposed:
        kernel = (
            kernel.reshape(groups, -1, *kernel.shape[1:]).swapaxes(1, 2).reshape(len(offsets), -1, *kernel.shape[2:])
        )
    kernel = np.moveaxis(kernel, 1, -1)
    if spatial == 1:
        kernel, extents = kernel[:, None], (1, *extents)
        stride, padding, dilation = (1, *stride), (0, *padding), (1, *dilation)
    if transposed:
        y = transposed_conv(x, dilated(kernel, dilation), offsets, stride, padding, extents)
    else:
        y = _conv(build.pad(x, {1 + axis: (n, n) for axis, n in enumerate(padding)}), kernel, offsets, stride, dilation)
    if bias is not None and not is_constant(bias):
        y = ops.Add.of(y, build.with_rank(bias, rank(y)))
    return channels_first(y)


def dilated(kernel: np.ndarray, dilation: Ints) -> np.ndarray:
    spread = np.zeros((len(kernel), *((k - 1) * d + 1 for k, d in zip(kernel.shape[1:], (*dilation, 1), strict=True))))
    spread[:, *(slice(None, None, d) for d in dilation)] = kernel
    return spread


def _conv(x: Value, kernel: np.ndarray, bias: np.ndarray, stride: Ints, dilation: Ints) -> Value:
    """Without padding. In 3-D, the planes under the kernel become channels and the output planes a batch."""
    if rank(x) == 4:
        return build.conv(x, kernel, bias, stride=stride, dilation=dilation)
    batch, depth, height, width, _ = shape(x)
    taps, inputs = kernel.shape[1], kernel.shape[-1]
    starts = range(0, depth - dilation[0] * (taps - 1), stride[0])
    planes = [build.strided(x, 1, range(tap * dilation[0], depth, stride[0])[: len(starts)]) for tap in range(taps)]
    stacked = build.concat([build.reshape(plane, (-1, inputs)) for plane in planes], 1)
    kernel = np.moveaxis(kernel, 1, 3).reshape(len(kernel), *kernel.shape[2:4], -1)
    y = _conv(build.reshape(stacked, (batch * len(starts), height, width, -1)), kernel, bias, stride[1:], dilation[1:])
    return build.reshape(y, (batch, len(starts), *shape(y)[1:]))


def transposed_conv(x: Value, kernel: np.ndarray, bias: np.ndarray, stride: Ints, crop: Ints, extents: Ints) -> Value:
    """One ordinary convolution for each phase of the stride, interleaved, so that no zero is multiplied."""
    counts = [ceil(extent / step) for extent, step in zip(extents, stride, strict=True)]
    dense = kernel.shape[-1] == shape(x)[-1]

    def interleaved(axis: int, kernel: np.ndarray, pads: dict[int, Sequence[int]], bias: np.ndarray) -> Value:
        if axis == rank(x) - 1:
            return _conv(_padded_or_cropped(x, pads), kernel, bias, (1,) * len(stride), (1,) * len(stride))
        step, count = stride[axis - 1], counts[axis - 1]
        together = dense and axis == rank(x) - 2  # phases along the width can be more output channels
        parts = []
        for phases in [range(step)] if together else [range(phase, phase + 1) for phase in range(step)]:
            taps, first = _phase_taps(kernel, axis, step, [phase + crop[axis - 1] for phase in phases])
            amounts = (-first, count + first + taps.shape[axis] - 1 - shape(x)[axis])
            parts.append(interleaved(axis + 1, taps, pads | {axis: amounts}, np.tile(bias, len(phases))))
        dims = shape(parts[0])
        y = build.reshape(build.concat(parts, axis + 1), (*dims[:axis], count * step, *dims[axis + 1 : -1], -1))
        return build.cut(y, axis, 0, extents[axis - 1])

    return interleaved(1, kernel, {}, bias)


def _phase_taps(kernel: np.ndarray, axis: int, step: int, shifts: list[int]) -> tuple[np.ndarray, int]:
    """The kernels of some phases, stacked as output channels, and the input offset of their first tap."""
    used = [
        (index, tap, (shift - tap) // step)
        for index, shift in enumerate(shifts)
        for tap in range(shift % step, kernel.shape[axis], step)
    ]
    offsets = [offset for _, _, offset in used] or [0]
    taps = np.zeros((len(shifts), *ops.resized(kernel.shape, axis, max(offsets) - min(offsets) + 1)))
    for index, tap, offset in used:
        taps[index].swapaxes(0, axis)[offset - min(offsets)] = kernel.swapaxes(0, axis)[tap]
    return taps.reshape(-1, *taps.shape[2:]), min(offsets)


def _padded_or_cropped(x: Value, amounts: dict[int, Sequence[int]]) -> Value:
    """Crops first, unless nothing would be left."""
    if all(shape(x)[axis] + sum(min(n, 0) for n in pair) > 0 for axis, pair in amounts.items()):
        return build.pad(x, amounts)
    x = build.pad(x, {axis: [max(n, 0) for n in pair] for axis, pair in amounts.items()})
    for axis, (before, after) in amounts.items():
        x = build.cut(x, axis, max(-before, 0), shape(x)[axis] + min(after, 0))
    return x
