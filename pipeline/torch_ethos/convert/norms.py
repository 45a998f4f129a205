"""Normalisation. Scale and shift are separate operators, so that they can fold into a neighbour."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from torch_ethos.convert.operands import aligned, weights
from torch_ethos.convert.registry import converts
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.types import Value, rank, shape


@converts("_native_batch_norm_legit_no_training")
def batch_norm(
    x: Value, gain: Value | None, bias: Value | None, mean: Value, variance: Value, _momentum: float, epsilon: float
) -> Value:
    scale = weights(gain, 1) / np.sqrt(weights(variance).astype(np.float64) + epsilon)
    shift = weights(bias) - weights(mean) * scale
    scale, shift = (build.const(v.reshape(1, -1, *[1] * (rank(x) - 2)), "f32") for v in (scale, shift))
    return ops.Add.of(ops.Mul.of(x, scale), shift)


def _normalized(x: Value, count: int, epsilon: float, centered: bool = True) -> Value:
    """Each run of `count` entries by itself."""
    rows = x if shape(x)[-1:] == (count,) else build.reshape(x, (-1, count))
    return build.reshape(ops.Norm.of(rows, axis=rank(rows) - 1, epsilon=epsilon, centered=centered), shape(x))


def _affine(x: Value, gain: Value | None, bias: Value | None, trailing_axes: int = 0) -> Value:
    for kind, factor in ((ops.Mul, gain), (ops.Add, bias)):
        if factor is not None:
            x = kind.of(*aligned("f32", x, build.reshape(factor, shape(factor) + (1,) * trailing_axes)))
    return x


@converts("native_layer_norm")
def layer_norm(x: Value, dims: Sequence[int], gain: Value | None, bias: Value | None, epsilon: float) -> Value:
    return _affine(_normalized(x, prod(dims), epsilon), gain, bias)


@converts("rms_norm")
def rms_norm(x: Value, dims: Sequence[int], gain: Value | None, epsilon: float | None) -> Value:
    epsilon = float(np.finfo(np.float32).eps) if epsilon is None else epsilon
    return _affine(_normalized(x, prod(dims), epsilon, centered=False), gain, None)


@converts("native_group_norm")
def group_norm(
    x: Value, gain: Value | None, bias: Value | None, _n: int, channels: int, area: int, groups: int, epsilon: float
) -> Value:
    return _affine(_normalized(x, channels // groups * area, epsilon), gain, bias, rank(x) - 2)


@converts("_native_batch_norm_legit.no_stats")
def batch_statistics_norm(x: Value, gain: Value | None, bias: Value | None, *settings: Any) -> Value:
    """Instance norm arrives as this too."""
    by_channel = build.move_axis(x, 1, 0)
    y = _normalized(by_channel, prod(shape(by_channel)[1:]), settings[-1])
    return _affine(build.move_axis(y, 0, 1), gain, bias, rank(x) - 2)
