"""Finding positions, and reading and writing at them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from torch_mlir import ir

from torch_ethos.convert.operands import aligned, axis_of, merged
from torch_ethos.convert.pointwise import times
from torch_ethos.convert.registry import Call, converts
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.bounds import bounds
from torch_ethos_dialect.graph import is_constant, stored
from torch_ethos_dialect.rewrite import OpError, require
from torch_ethos_dialect.types import Value, element, is_float, rank, shape, size

_FEW = 16  # slices, or writes at positions that are computed at run time


@converts("argmax", "argmin")
def position_of_extreme(x: Value, dim: int | None, _keep: bool, *, call: Call) -> Value:
    x, axis = merged(x, dim)
    count, kind = shape(x)[axis], call.name[-3:]
    if count == 1:
        return build.const(np.zeros(shape(x)), "i32")
    if is_float(x):
        return ops.ArgMax.of(x if kind == "max" else times(x, -1), axis=axis, to="i32")
    found = ops.Compare.of(x, ops.Reduce.of(x, axis=axis, kind=kind), kind="eq", to="i1")
    positions = _positions(x, axis)
    candidates = ops.Select.of(found, positions, build.filled(count - 1, positions), to="i32")
    return ops.Reduce.of(candidates, axis=axis, kind="min")


@converts("max.dim", "min.dim")
def extreme_and_position(x: Value, dim: int, keep: bool, *, call: Call) -> list[Value]:
    x, axis = axis_of(x, dim)
    return [ops.Reduce.of(x, axis=axis, kind=call.name), position_of_extreme(x, axis, keep, call=call)]


def _positions(x: Value, axis: int) -> Value:
    return build.const(np.arange(shape(x)[axis]).reshape(ops.resized((1,) * rank(x), axis, -1)), "i32")


def _check_range(index: Value, low: int, extent: int) -> None:
    if is_constant(index) and ((stored(index) < low) | (stored(index) >= extent)).any():
        raise OpError(f"a constant index is out of range for an axis of {extent}", ir.Location.current)


def _from_the_front(index: Value, extent: int) -> Value:
    """An index as int32, which holds any valid one, with negative entries counted from the end."""
    require(element(index) not in ("i1", "ui8"), "it picks by a mask")
    _check_range(index, -extent, extent)
    if is_constant(index):
        return build.const(stored(index) + extent * (stored(index) < 0), "i32")
    index = build.cast(index, "i32")
    if bounds(index)[0] >= 0:
        return index
    zero = build.filled(0, index)
    from_the_end = ops.Add.of(ops.Minimum.of(index, zero), build.filled(extent, index))
    return ops.Select.of(ops.Compare.of(index, zero, kind="ge", to="i1"), index, from_the_end, to="i32")


def take(x: Value, axis: int, index: Value) -> Value:
    """The entries at `index` along one axis, which keeps its place and holds them all."""
    _check_range(index, 0, shape(x)[axis])
    dims = ops.resized(shape(x), axis, size(index))
    if is_constant(index):
        positions = stored(index).ravel().tolist()
        steps = set(np.diff(positions).tolist())
        if len(steps) == 1 and (step := steps.pop()) > 0:
            return build.strided(x, axis, range(positions[0], positions[-1] + 1, step))
        if len(build.runs_of(positions)) <= _FEW:
            return build.pick(x, axis, positions)
    table = build.reshape(build.move_axis(x, axis, 0), (1, shape(x)[axis], -1))
    rows = ops.Gather.of(table, build.reshape(build.cast(index, "i32"), (1, -1)))
    return build.move_axis(build.reshape(rows, (dims[axis], *dims[:axis], *dims[axis + 1 :])), 0, axis)


@converts("embedding")
def embedding(table: Value, index: Value, *_: Any) -> Value:
    return take(table, 0, index)


@converts("index_select")
def index_select(x: Value, dim: int, index: Value) -> Value:
    return take(*axis_of(x, dim), index)


@converts("gather")
def gather(x: Value, dim: int, index: Value, _sparse: bool) -> Value:
    (x, axis), (index, _) = axis_of(x, dim), axis_of(build.cast(index, "i32"), dim)
    _check_range(index, 0, shape(x)[axis])
    for other in set(range(rank(x))) - {axis}:
        x = build.cut(x, other, 0, shape(index)[other])
    x, index = build.move_axis(x, axis, -1), build.move_axis(index, axis, -1)
    picked = ops.Gather.of(build.reshape(x, (-1, shape(x)[-1], 1)), build.reshape(index, (-1, shape(index)[-1])))
    return build.move_axis(build.reshape(picked, shape(index)), -1, axis)


class _Indexed:
    """`x[indices]` as one index into one axis, in which the indexed axes are merged."""

    def __init__(self, x: Value, indices: Sequence[Value | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        adjacent = max(given) - min(given) == len(given) - 1
        self.axis = min(given) if adjacent else 0  # where PyTorch puts the result's new axes
        others = [axis for axis in range(rank(x)) if axis not in given]
        self.order = [*others[: self.axis], *given, *others[self.axis :]]
        self.before, self.after = ([shape(x)[a] for a in part] for part in (others[: self.axis], others[self.axis :]))
        self.x = build.reshape(build.transpose(x, self.order), (*self.before, -1, *self.after))
        extents = [shape(x)[axis] for axis in given]
        parts = aligned("i32", *map(_from_the_front, given.values(), extents))
        terms = [times(part, prod(extents[place + 1 :])) for place, part in enumerate(parts)]
        constant = all(map(is_constant, terms))
        self.index = build.const(sum(map(stored, terms)), "i32") if constant else reduce(ops.Add.of, terms)


@converts("index.Tensor", "_unsafe_index")
def index(x: Value, indices: Sequence[Value | None]) -> Value:
    indexed = _Indexed(x, indices)
    return take(indexed.x, indexed.axis, indexed.index)


@converts("index_put", "_unsafe_index_put")
def index_put(x: Value, indices: Sequence[Value | None], values: Value, accumulate: bool) -> Value:
    require(size(values) and all(i is None or size(i) for i in indices), "it writes nothing")
    values = build.cast(values, element(x))
    if len(indices) == 1 and (mask := indices[0]) is not None and element(mask) == "i1" and size(values) == 1:
        mask = build.reshape(mask, shape(mask) + (1,) * (rank(x) - rank(mask)))
        return _write(x, mask, build.reshape(values, (1,) * rank(x)), accumulate)
    place = _Indexed(x, indices)
    y, axis, count = place.x, place.axis, size(place.index)
    values = build.broadcast(values, (*place.before, *shape(place.index), *place.after))
    values = build.reshape(values, ops.resized(shape(y), axis, count))
    if is_constant(place.index) and not accumulate:
        sources = np.arange(shape(y)[axis])
        sources[stored(place.index).ravel()] = len(sources) + np.arange(count)
        y = take(build.concat([y, values], axis), axis, build.const(sources))
    else:
        require(count <= _FEW, f"the NPU writes at no more than {_FEW} computed positions")
        index = build.reshape(place.index, ops.resized((1,) * rank(y), axis, count))
        y = _write_each(y, axis, index, values, accumulate)
    return build.transpose(build.reshape(y, [shape(x)[axis] for axis in place.order]), build.inverse(place.order))


@converts("scatter.src", "scatter.value", "scatter_add")
def scatter(x: Value, dim: int, index: Value, values: Any, *, call: Call) -> Value:
    (x, axis), (index, _) = axis_of(x, dim), axis_of(index, dim)
    _check_range(index, 0, shape(x)[axis])
    require(0 < shape(index)[axis] <= _FEW and size(index), f"the NPU writes at no more than {_FEW} computed positions")
    values = aligned(call.element, x, values)[1]
    values = build.broadcast(values, shape(index)) if size(values) == 1 else values
    for other, extent in enumerate(shape(index)):
        values = build.cut(values, other, 0, extent)
    missing = {other: (0, shape(x)[other] - shape(index)[other]) for other in range(rank(x)) if other != axis}
    index, values = build.pad(build.cast(index, "i32"), missing, -1), build.pad(values, missing)
    return _write_each(x, axis, index, values, call.name == "scatter_add")


def _write_each(x: Value, axis: int, index: Value, values: Value, accumulate: bool) -> Value:
    positions = _positions(x, axis)
    for at in range(shape(index)[axis]):
        here = ops.Compare.of(positions, build.cut(index, axis, at, at + 1), kind="eq", to="i1")
        x = _write(x, here, build.cut(values, axis, at, at + 1), accumulate)
    return x


def _write(x: Value, mask: Value, values: Value, accumulate: bool) -> Value:
    require(not accumulate or element(x) != "i1", "it sums as booleans")
    return ops.Select.of(mask, ops.Add.of(x, values) if accumulate else values, x, to=element(x))
