"""Constant scales and shifts. One for each channel is a 1x1 depthwise convolution, and those fold into others."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import array, has_one_user, is_constant, producer
from torch_ethos_dialect.rewrite import Rules
from torch_ethos_dialect.types import Value, is_float, rank, shape, size

rules = Rules()


class Affine(NamedTuple):
    """`x * scale + shift`, where both broadcast against `x`."""

    x: Value
    scale: np.ndarray
    shift: np.ndarray

    @staticmethod
    def of(op: Any) -> Affine | None:
        if isinstance(op, ops.Conv) and op.is_pointwise and op.is_depthwise and is_constant(op.weight):
            return Affine(op.x, array(op.weight).reshape(1, 1, 1, -1), array(op.bias).reshape(1, 1, 1, -1))
        if not isinstance(op, ops.Add | ops.Sub | ops.Mul) or not is_float(op.result):
            return None
        x, constant = (op.b, op.a) if is_constant(op.a) else (op.a, op.b)
        if not is_constant(constant) or shape(x) != shape(op.result) or not (np.abs(array(constant)) < 1e30).all():
            return None
        values = array(constant)
        one = np.ones_like(values)
        if isinstance(op, ops.Sub):
            return Affine(x, one, -values) if x == op.a else Affine(x, -one, values)
        return Affine(x, values, 0 * one) if isinstance(op, ops.Mul) else Affine(x, one, values)

    def by_channel(self, channels: int) -> tuple[np.ndarray, np.ndarray] | None:
        """Scale and shift for a last axis of this length, if they vary along no other."""
        if self.scale.size > 1 and not self.scale.size == self.scale.shape[-1] == channels:
            return None
        return np.broadcast_to(self.scale.ravel(), channels), np.broadcast_to(self.shift.ravel(), channels)


@rules
def fold_into_the_layer_before(op: ops.Add | ops.Sub | ops.Mul | ops.Conv) -> Value | None:
    if (affine := Affine.of(op)) is None or not has_one_user(affine.x):
        return None
    conv = producer(build.unreshaped(affine.x))
    if not isinstance(conv, ops.Conv) or not has_one_user(conv.result):
        return None
    if (terms := affine.by_channel(shape(conv.result)[3])) is None:
        return None
    scale, shift = terms
    with conv.location:
        weight = build.const(array(conv.weight) * scale[:, None, None, None])
        return build.reshape(conv.like(conv.x, weight, build.const(array(conv.bias) * scale + shift)), shape(op.result))


@rules
def fold_into_the_layer_after(op: ops.Conv) -> Value | None:
    affine = Affine.of(producer(build.unreshaped(op.x)))
    if affine is None or (terms := affine.by_channel(shape(op.x)[3])) is None:
        return None
    if any(op.padding) and terms[1].any():
        return None  # the padding would be shifted too
    weight = array(op.weight)
    scale, shift = (np.repeat(t.reshape(op.groups, 1, 1, -1), len(weight) // op.groups, 0) for t in terms)
    bias = array(op.bias) + (weight * shift).sum((1, 2, 3))
    return op.like(build.reshape(affine.x, shape(op.x)), build.const(weight * scale), build.const(bias))


@rules
def channel_terms_as_a_convolution(op: ops.Add | ops.Sub | ops.Mul) -> Value | None:
    """Its scales are exact, where a constant tensor would be rounded, and on Ethos-U55 it is faster."""
    affine = Affine.of(op)
    if affine is None or affine.scale.size == 1 or (terms := affine.by_channel(shape(op.result)[-1])) is None:
        return None
    if size(op.result) == affine.scale.size > 1024:
        return None  # a convolution stores ten bytes for each channel
    return build.linear(affine.x, terms[0][:, None], terms[1])


@rules
def scale_channels_once_they_are_last(op: ops.Transpose) -> Value | None:
    affine = Affine.of(source := producer(op.x))
    if affine is None or not has_one_user(op.x) or not 1 < affine.scale.size == affine.scale.shape[op.order[-1]]:
        return None
    x = build.transpose(affine.x, op.order)
    with source.location:
        return build.linear(x, affine.scale.reshape(-1, 1), affine.shift.ravel()) if rank(x) > 1 else None
