"""Chains of reshapes and transposes, reduced to one transpose or none."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import accumulate
from math import prod
from operator import mul
from typing import NamedTuple

import numpy as np

from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import array, is_constant, producer
from torch_ethos_dialect.rewrite import Rules
from torch_ethos_dialect.types import Ints, Value, shape

rules = Rules()


class Factor(NamedTuple):
    """A loop over the source's entries."""

    extent: int
    stride: int


@dataclass(frozen=True)
class View:
    """The entries of `source` in the order in which nested loops visit them."""

    source: Value
    factors: tuple[Factor, ...]

    @staticmethod
    def of(value: Value) -> View:
        op = producer(value)
        if isinstance(op, ops.Reshape):
            return View.of(op.x)
        if isinstance(op, ops.Transpose):
            view = View.of(op.x)
            if (axes := view.by_axis(shape(op.x))) is None:
                view = View.plain(build.unreshaped(op.x))
                axes = view.by_axis(shape(op.x))
            assert axes is not None
            return view.visiting([factor for axis in op.order for factor in axes[axis]])
        return View.plain(value)

    @staticmethod
    def plain(value: Value) -> View:
        return View(value, ()).visiting([Factor(prod(shape(value)), 1)])

    def visiting(self, factors: list[Factor]) -> View:
        merged: list[Factor] = []
        for factor in (factor for factor in factors if factor.extent > 1):
            if merged and merged[-1].stride == factor.extent * factor.stride:
                factor = Factor(merged.pop().extent * factor.extent, factor.stride)
            merged.append(factor)
        return replace(self, factors=tuple(merged))

    def by_axis(self, dims: Ints) -> list[list[Factor]] | None:
        """The loops that make up each axis of a shape, unless the shape cuts across them."""
        remaining, axes = list(self.factors), []
        for extent in dims:
            axis: list[Factor] = []
            while (missing := extent // prod(factor.extent for factor in axis)) > 1:
                factor = remaining.pop(0)
                if missing % factor.extent and factor.extent % missing:
                    return None
                if factor.extent > missing:
                    remaining.insert(0, Factor(factor.extent // missing, factor.stride))
                    factor = Factor(missing, factor.stride * factor.extent // missing)
                axis.append(factor)
            axes.append(axis)
        return axes

    def as_transpose(self, dims: Ints) -> tuple[Ints, Ints]:
        """A shape for the source and an order. The result has the shape `dims` if that needs no further reshape."""
        axes = self.by_axis(dims)
        aligned = axes is not None and all(len(axis) <= 1 for axis in axes)
        loops = [axis[0] if axis else Factor(1, 0) for axis in axes or []] if aligned else list(self.factors)
        moving = [index for index, loop in enumerate(loops) if loop.extent > 1]
        places = dict(zip(sorted(moving, key=lambda index: -loops[index].stride), moving, strict=True))
        order = tuple(places.get(index, index) for index in range(len(loops)))
        return tuple(loops[index].extent for index in build.inverse(order)), order

    def build(self, dims: Ints) -> Value:
        if len(self.factors) <= 1:
            return build.reshape(self.source, dims)
        source_dims, order = self.as_transpose(dims)
        return build.reshape(build.transpose(build.reshape(self.source, source_dims), order), dims)


def is_only_a_reshape(dims: Ints, order: Ints) -> bool:
    moving = [axis for axis in order if dims[axis] > 1]
    return moving == sorted(moving)


def prefix_products(dims: Ints) -> list[int]:
    return list(accumulate(dims, mul, initial=1))


@rules
def shorten_chain(op: ops.Reshape | ops.Transpose) -> Value | None:
    view, dims = View.of(op.result), shape(op.result)
    if len(view.factors) <= 1:
        return None if isinstance(op, ops.Reshape) and op.x == view.source and shape(op.x) != dims else view.build(dims)
    last = op if isinstance(op, ops.Transpose) else producer(op.x)
    if isinstance(last, ops.Transpose) and build.unreshaped(last.x) == view.source:
        # One transpose is left. Its own form stays, unless the reshape after it can go before it.
        source_dims, order = view.as_transpose(dims)
        if last is op or tuple(source_dims[axis] for axis in order) != dims:
            return None
    return view.build(dims)


@rules
def reorder_weights_instead(op: ops.Conv) -> Value | None:
    """A layer that sums over several transposed axes can take them in the order in which they are stored."""
    view = View.of(op.x)
    axes = view.by_axis(shape(op.x))
    if op.groups > 1 or axes is None or not is_constant(op.weight):
        return None
    *pixels, channels = axes
    order = sorted(range(len(channels)), key=lambda index: -channels[index].stride)
    if order == sorted(order):
        return None
    x = view.visiting([factor for axis in pixels for factor in axis] + [channels[index] for index in order])
    if len(x.factors) >= len(view.factors) and x.factors[-1].extent < 8:
        return None  # a transpose of very short runs is slower still
    columns = np.arange(shape(op.x)[3]).reshape([factor.extent for factor in channels]).transpose(order).ravel()
    return op.like(x.build(shape(op.x)), build.const(array(op.weight)[..., columns]), op.bias)
