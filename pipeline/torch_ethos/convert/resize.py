"""Resizing. It is a matrix along each axis, and PyTorch says which, so every mode and corner convention is right."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torch_ethos.convert.indexing import take
from torch_ethos.convert.operands import channels_first, floats
from torch_ethos.convert.registry import Call, converts
from torch_ethos_dialect import build, ops, resampling
from torch_ethos_dialect.types import Value, rank, shape

_OPERATORS = (
    *(f"{name}{spatial}d" for name in ("upsample_nearest", "_upsample_nearest_exact") for spatial in (1, 2, 3)),
    *("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d", "upsample_bicubic2d"),
    *("_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"),
)


@converts(*(f"{name}.vec" for name in _OPERATORS))
def resize(x: Value, *settings: Any, call: Call) -> Value:
    matrices = [_matrix(x, axis, settings, call) for axis in range(rank(x) - 2)]
    x = build.move_axis(x, 1, -1)
    factors = [len(matrix) // matrix.shape[1] for matrix in matrices]
    if all(map(_equal, matrices, map(_nearest, shape(x)[1:], factors))):
        return channels_first(resampling.repeated(x, factors))
    if "nearest" in call.name:
        for axis, matrix in enumerate(matrices, 1):
            x = take(x, axis, build.const(matrix.argmax(1)))
        return channels_first(x)
    floats(x)
    if len(factors) < 3 and all(map(_equal, matrices, map(_linear, shape(x)[1:], factors))) and max(factors) <= 8:
        if factors in ([2, 2], [4, 4], [8, 8]) and shape(x)[0] == 1:
            return channels_first(ops.Interpolate.of(x, factor=factors[0]))
        return channels_first(resampling.repeated_and_blurred(x, factors))
    for axis, matrix in enumerate(matrices, 1):
        x = x if _equal(matrix, np.eye(len(matrix))) else along_axis(x, axis, matrix)
    return channels_first(x)


def along_axis(x: Value, axis: int, matrix: np.ndarray) -> Value:
    return build.move_axis(build.linear(build.move_axis(x, axis, -1), matrix), -1, axis)


def _matrix(x: Value, axis: int, settings: tuple[Any, ...], call: Call) -> np.ndarray:
    """What the operator makes of each single entry along one spatial axis."""
    extents, *corners, scales = settings
    count, others = shape(x)[2 + axis], (2,) * (rank(x) - 2)
    impulses = torch.eye(count).reshape(1, count, *ops.resized((1,) * len(others), axis, count))
    extents = extents and list(ops.resized(others, axis, extents[axis]))
    scales = scales and [float(n) for n in ops.resized((1,) * len(others), axis, scales[axis])]
    responses = call.operator(impulses.expand(1, count, *ops.resized(others, axis, count)), extents, *corners, scales)
    return responses[0].movedim(1 + axis, 1).reshape(count, call.shape[2 + axis], -1)[..., 0].T.numpy()


def _equal(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, atol=1e-4)


def _nearest(count: int, factor: int) -> np.ndarray:
    return np.eye(count).repeat(factor, 0)


def _linear(count: int, factor: int) -> np.ndarray:
    if not factor:
        return np.zeros(0)
    padded = np.pad(_nearest(count, factor), ((factor // 2,) * 2, (0, 0)), "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, len(resampling.blur(factor)), 0) @ resampling.blur(factor)
