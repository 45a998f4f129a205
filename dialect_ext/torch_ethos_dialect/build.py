"""Builders that leave out what would do nothing, and that compute on constants at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from torch_mlir import ir

from torch_ethos_dialect import ops
from torch_ethos_dialect.graph import is_constant, producer, stored
from torch_ethos_dialect.types import (
    DTYPE_NAMES,
    Element,
    Ints,
    Quant,
    Value,
    dtype_name,
    element,
    rank,
    shape,
    size,
)

_ELEMENTS = {name: kind for kind, name in DTYPE_NAMES.items()}


def dense(values: np.ndarray) -> ir.Attribute:
    return ir.DenseElementsAttr.get(np.array(values, order="C", copy=None), signless=values.dtype != np.uint8)


def const(values: Any, kind: Element | None = None) -> Value:
    """A constant. Where `kind` is quantized, `values` are the integers that it stores."""
    values = np.asarray(values) if kind is None else np.asarray(values).astype(dtype_name(kind), copy=False)
    return ops.Const.of(value=dense(values), dims=values.shape, to=kind or _ELEMENTS[values.dtype.name])


def filled(number: float, like: Value) -> Value:
    """A number that broadcasts against `like`, in its type."""
    kind, values = element(like), np.full((1,) * rank(like), number)
    return const(kind.quantize(values) if isinstance(kind, Quant) else values, kind)


def _moved(x: Value, move: Callable[[np.ndarray], np.ndarray]) -> Value:
    return const(move(stored(x)), element(x))


def reshape(x: Value, dims: Sequence[int]) -> Value:
    dims = tuple(size(x) // -prod(dims) if n == -1 else int(n) for n in dims)
    assert prod(dims) == size(x), f"cannot reshape {shape(x)} to {dims}"
    if shape(x) == dims:
        return x
    if isinstance(source := producer(x), ops.Reshape):
        return reshape(source.x, dims)
    return _moved(x, lambda a: a.reshape(dims)) if is_constant(x) else ops.Reshape.of(x, dims=dims)


def unreshaped(x: Value) -> Value:
    source = producer(x)
    return source.x if isinstance(source, ops.Reshape) else x


def around(x: Value, axis: int) -> Value:
    """`x` as [what comes before the axis, the axis, what comes after]."""
    dims = shape(x)
    return reshape(x, (prod(dims[:axis]), dims[axis], prod(dims[axis + 1 :])))


def with_rank(x: Value, wanted: int) -> Value:
    return reshape(x, (1,) * (wanted - rank(x)) + shape(x))


def transpose(x: Value, order: Sequence[int]) -> Value:
    order = tuple(int(axis) for axis in order)
    if order == tuple(range(len(order))):
        return x
    if isinstance(source := producer(x), ops.Transpose):
        return transpose(source.x, [source.order[axis] for axis in order])
    return _moved(x, lambda a: a.transpose(order)) if is_constant(x) else ops.Transpose.of(x, order=order)


def inverse(order: Sequence[int]) -> Ints:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def move_axis(x: Value, source: int, destination: int) -> Value:
    order = [axis for axis in range(rank(x)) if axis != source % rank(x)]
    order.insert(destination % rank(x), source % rank(x))
    return transpose(x, order)


def cut(x: Value, axis: int, start: int, stop: int) -> Value:
    if (start, stop) == (0, shape(x)[axis]):
        return x
    if is_constant(x):
        return _moved(x, lambda a: a[(*[slice(None)] * axis, slice(start, stop))])
    if isinstance(source := producer(x), ops.Slice) and source.axis == axis:
        return cut(source.x, axis, source.start + start, source.start + stop)
    return ops.Slice.of(x, axis=axis, start=start, stop=stop)


def strided(x: Value, axis: int, positions: range) -> Value:
    """The entries at `positions`. A step is a reshape into rows of that length, and their first column."""
    count, step, extent = len(positions), positions.step, shape(x)[axis]
    if step == 1 or count == 1:
        return cut(x, axis, positions[0], positions[0] + count)
    column = max(0, positions[0] + count * step - extent)
    if column > positions[0]:  # the rows would reach past both ends
        return concat([strided(x, axis, positions[:-1]), strided(x, axis, positions[-1:])], axis)
    rows = cut(x, axis, positions[0] - column, positions[0] - column + count * step)
    rows = reshape(rows, (*shape(x)[:axis], count, step, *shape(x)[axis + 1 :]))
    return reshape(cut(rows, axis + 1, column, column + 1), ops.resized(shape(x), axis, count))


def concat(parts: Sequence[Value], axis: int) -> Value:
    most = 64  # TOSA's limit on a list of tensors
    if len(parts) > most:
        return concat([concat(parts[i : i + most], axis) for i in range(0, len(parts), most)], axis)
    return parts[0] if len(parts) == 1 else ops.Concat.of(*parts, axis=axis)


def broadcast(x: Value, dims: Sequence[int]) -> Value:
    x, dims = with_rank(x, len(dims)), tuple(dims)
    if shape(x) == dims:
        return x
    return _moved(x, lambda a: np.broadcast_to(a, dims)) if is_constant(x) else ops.Broadcast.of(x, dims=dims)


def pad(x: Value, amounts: Mapping[int, Sequence[int]], value: float = 0.0) -> Value:
    """`amounts` gives some axes what to add before and after."""
    before, after = zip(*(amounts.get(axis, (0, 0)) for axis in range(rank(x))), strict=True)
    return ops.Pad.of(x, before=before, after=after, value=value) if any(before + after) else x


def cast(x: Value, kind: Element) -> Value:
    if element(x) == kind:
        return x
    if is_constant(x) and isinstance(element(x), str) and kind != "bf16" and isinstance(kind, str):
        with np.errstate(all="ignore"):
            return const(stored(x), kind)
    return ops.Cast.of(x, to=kind)


def conv(x: Value, weight: np.ndarray, bias: np.ndarray | None = None, **window: Any) -> Value:
    """A convolution by constant weights. Its groups follow from their shape."""
    bias = np.zeros(len(weight)) if bias is None else bias
    plain = {"stride": (1, 1), "padding": (0, 0, 0, 0), "dilation": (1, 1)}
    settings: dict[str, Any] = plain | window | {"groups": shape(x)[3] // weight.shape[3]}
    return ops.Conv.of(x, const(weight, "f32"), const(bias, "f32"), **settings)


def as_image(x: Value) -> Value:
    """`x` as NHWC with one image and the same last axis. A sequence lies along the width, where the NPU is faster."""
    dims = (1, 1, *(n for n in shape(x)[:-1] if n > 1), *shape(x)[-1:])
    return reshape(x, (1, prod(dims[:-2]), *dims[-2:]))


def linear(x: Value, weight: np.ndarray, bias: np.ndarray | None = None) -> Value:
    """`x @ weight.T + bias`. Weights with one column scale each channel by itself."""
    return reshape(conv(as_image(x), weight[:, None, None, :], bias), (*shape(x)[:-1], len(weight)))


def runs_of(positions: Sequence[int]) -> list[tuple[int, int, int]]:
    """Splits positions into (first, step, count), where the step is -1, 0 or 1."""
    runs: list[tuple[int, int, int]] = []
    for index, position in enumerate(positions):
        first, step, count = runs[-1] if runs else (0, 0, 0)
        gap = position - positions[index - 1]
        starts_a_rise = gap != 1 and index + 1 < len(positions) and positions[index + 1] == position + 1
        if runs and abs(gap) <= 1 and (count == 1 or gap == step) and not starts_a_rise:
            runs[-1] = (first, gap, count + 1)
        else:
            runs.append((position, 1, 1))
    return runs


def pick(x: Value, axis: int, positions: Sequence[int]) -> Value:
    """The entries at constant positions, as slices that are repeated or reversed where need be."""
    parts = []
    for first, step, count in runs_of(positions):
        low, high = sorted((first, first + step * (count - 1)))
        part = broadcast(cut(x, axis, low, high + 1), ops.resized(shape(x), axis, count))
        parts.append(ops.Reverse.of(part, axis=axis) if step < 0 else part)
    return concat(parts, axis)
