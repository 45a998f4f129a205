"""Operators that only move data."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import prod
from typing import Any

import numpy as np

from torch_ethos.convert.operands import axis_of
from torch_ethos.convert.registry import Call, converts
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.rewrite import require
from torch_ethos_dialect.types import Value, element, is_float, rank, shape, size


@converts("view.default", "_unsafe_view", "squeeze", "unsqueeze", "clone", "alias", "detach", "lift_fresh_copy")
def reshape(x: Value, *_: Any) -> Value:
    """The driver gives every result its shape."""
    return x


@converts("permute")
def permute(x: Value, dims: Sequence[int]) -> Value:
    return build.transpose(x, [dim % rank(x) for dim in dims])


@converts("expand")
def expand(x: Value, *_: Any, call: Call) -> Value:
    return build.broadcast(x, call.shape)


@converts("copy")
def copy(_: Value, source: Value, __: bool, *, call: Call) -> Value:
    require(not is_float(source) or call.element == "f32", "it copies floats into integers")
    return build.broadcast(source, call.shape)


@converts("repeat")
def repeat(x: Value, counts: Sequence[int]) -> Value:
    x = build.with_rank(x, len(counts))
    for axis, count in enumerate(counts):
        dims = shape(x)
        x = build.broadcast(build.reshape(x, (prod(dims[:axis]), 1, -1)), (prod(dims[:axis]), count, prod(dims[axis:])))
        x = build.reshape(x, ops.resized(dims, axis, dims[axis] * count))
    return x


@converts("flip")
def flip(x: Value, dims: Sequence[int]) -> Value:
    for dim in dims:
        x, axis = axis_of(x, dim)
        x = ops.Reverse.of(x, axis=axis) if shape(x)[axis] > 1 else x
    return x


@converts("cat")
def cat(parts: Sequence[Value], dim: int, *, call: Call) -> Value:
    return build.concat([build.cast(part, call.element) for part in parts if size(part)], dim % len(call.shape))


@converts("slice.Tensor", "slice_copy.Tensor")
def slice_(x: Value, dim: int, start: int | None, stop: int | None, step: int) -> Value:
    return build.strided(x, dim % rank(x), range(shape(x)[dim])[start:stop:step])


@converts("select.int", "select_copy.int")
def select(x: Value, dim: int, index: int) -> Value:
    return slice_(x, dim, index % shape(x)[dim], index % shape(x)[dim] + 1, 1)


@converts("split_with_sizes")
def split(x: Value, sizes: Sequence[int], dim: int) -> list[Value]:
    axis = dim % rank(x)
    nothing = np.zeros(ops.resized(shape(x), axis, 0))
    ends = pairwise([0, *accumulate(sizes)])
    return [
        build.cut(x, axis, start, stop) if stop > start else build.const(nothing, element(x)) for start, stop in ends
    ]


@converts("constant_pad_nd")
def constant_pad(x: Value, amounts: Sequence[int], value: float) -> Value:
    require(size(x), "its input is empty")
    require(is_float(x) or abs(value) < 2**53, "its value is too large")
    pairs = {rank(x) - 1 - i: amounts[2 * i : 2 * i + 2] for i in range(len(amounts) // 2)}
    if any(shape(x)[axis] + sum(min(n, 0) for n in pair) <= 0 for axis, pair in pairs.items()):  # only padding is left
        return build.broadcast(build.filled(value, x), tuple(n + sum(pairs.get(i, ())) for i, n in enumerate(shape(x))))
    return build.pad(x, pairs, float(value))


@converts("pad")
def pad(x: Value, amounts: Sequence[int], mode: str, value: float | None) -> Value:
    if mode == "constant":
        return constant_pad(x, amounts, value or 0)
    for index in range(len(amounts) // 2):
        x = pad_from_itself(x, rank(x) - 1 - index, *amounts[2 * index : 2 * index + 2], mode=mode)
    return x


@converts(*(f"{mode}_pad{spatial}d" for mode in ("reflection", "replication") for spatial in (1, 2, 3)))
def pad_by_name(x: Value, amounts: Sequence[int], *, call: Call) -> Value:
    return pad(x, amounts, "reflect" if call.name.startswith("reflection") else "replicate", None)


def pad_from_itself(x: Value, axis: int, before: int, after: int, *, mode: str) -> Value:
    if mode == "circular":  # it crops first, where the others crop last
        x = build.cut(x, axis, max(-before, 0), shape(x)[axis] + min(after, 0))
        before, after = max(before, 0), max(after, 0)
    last = shape(x)[axis] - 1
    source = {
        "reflect": lambda i: last - abs(last - abs(i)),
        "replicate": lambda i: min(max(i, 0), last),
        "circular": lambda i: i % (last + 1),
    }[mode]
    return build.pick(x, axis, [source(i) for i in range(-before, last + 1 + after)])
