"""Enlarging a channels-last tensor by whole factors, from operators that every Ethos-U has."""

from __future__ import annotations

import numpy as np

from torch_ethos_dialect import build, ops
from torch_ethos_dialect.types import Value, is_float, shape


def blur(factor: int) -> np.ndarray:
    """Repeating each entry and then averaging over this window interpolates linearly."""
    return np.ones(factor) / factor if factor % 2 else np.convolve(np.ones(factor) / factor, [0.5, 0.5])


def repeated(x: Value, factors: list[int]) -> Value:
    if factors in ([2, 2], [4, 4], [8, 8]) and is_float(x) and max(shape(x)) * factors[0] < 16384:
        return build.concat(
            [ops.Upsample.of(build.cut(x, 0, n, n + 1), factor=factors[0]) for n in range(shape(x)[0])], 0
        )
    for axis, factor in reversed(list(enumerate(factors, 1))):
        rows = build.reshape(x, (int(np.prod(shape(x)[: axis + 1])), 1, -1))
        rows = build.broadcast(rows, ops.resized(shape(rows), 1, factor))
        x = build.reshape(rows, ops.resized(shape(x), axis, shape(x)[axis] * factor))
    return x


def repeated_and_blurred(x: Value, factors: list[int]) -> Value:
    if len(factors) == 1:
        x, factors = build.reshape(x, (shape(x)[0], 1, *shape(x)[1:])), [1, *factors]
    for axis, factor in enumerate(factors, 1):
        x = build.pick(x, axis, [0, *range(shape(x)[axis]), shape(x)[axis] - 1]) if factor > 1 else x
    x = repeated(x, factors)
    for axis, factor in enumerate(factors, 1):
        spare = factor - factor // 2 if factor > 1 else 0
        x = build.cut(x, axis, spare, shape(x)[axis] - spare)
    return build.conv(x, np.tile(np.outer(*map(blur, factors))[None, :, :, None], (shape(x)[3], 1, 1, 1)))
