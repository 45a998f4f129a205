"""Sums, extremes and softmax."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from torch_ethos.convert.operands import axis_of, floats, merged
from torch_ethos.convert.pointwise import apply, times
from torch_ethos.convert.registry import Call, converts
from torch_ethos.convert.resize import along_axis
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.rewrite import require
from torch_ethos_dialect.types import Value, is_float, shape

Dims = int | Sequence[int] | None


def _reduce(x: Value, dims: Dims, kind: str) -> Value:
    x, axis = merged(x, dims)
    return ops.Reduce.of(x, axis=axis, kind=kind) if shape(x)[axis] > 1 else x


@converts("sum.dim_IntList", "mean.dim")
def sum_or_mean(x: Value, dims: Dims, *_: Any, call: Call) -> Value:
    require(not is_float(x) or call.element == "f32", "it sums floats as integers")
    require(call.element != "i1", "it sums as booleans")
    return _reduce(build.cast(x, call.element), dims, call.name)


@converts("sum.default", "mean.default")
def sum_or_mean_of_all(x: Value, _dtype: Any, *, call: Call) -> Value:
    return sum_or_mean(x, None, call=call)


@converts("amax", "amin", "max.default", "min.default")
def extreme(x: Value, dims: Dims = None, _keep: bool = False, *, call: Call) -> Value:
    return _reduce(x, dims, call.name[-3:])


@converts("var.correction", "var_mean.correction")
def variance(x: Value, dims: Dims, correction: float | None, _keep: bool, *, call: Call) -> list[Value]:
    x, axis = merged(x, dims)
    count = shape(x)[axis] - (1 if correction is None else correction)
    require(count > 0, "it has no degrees of freedom")
    mean = _reduce(x, axis, "mean")
    centered = ops.Sub.of(x, mean)
    result = times(_reduce(ops.Mul.of(centered, centered), axis, "mean"), shape(x)[axis] / count)
    return [result, mean] if call.name == "var_mean" else [result]


@converts("_softmax")
def softmax(x: Value, dim: int, _: Any) -> Value:
    floats(x)
    x, axis = axis_of(x, dim)
    last = build.move_axis(x, axis, -1)
    return build.move_axis(ops.Softmax.of(last, axis=len(shape(x)) - 1), -1, axis)


@converts("_log_softmax")
def log_softmax(x: Value, dim: int, _: Any) -> Value:
    x, axis = axis_of(x, dim)
    shifted = ops.Sub.of(x, _reduce(x, axis, "max"))
    return ops.Sub.of(shifted, apply("log", _reduce(apply("exp", shifted), axis, "sum")))


@converts("cumsum", "cumprod")
def running_total(x: Value, dim: int, _dtype: Any, *, call: Call) -> Value:
    require(call.element != "i1" and (call.element == "f32" or not is_float(x)), "it changes the kind of number")
    x, axis = axis_of(build.cast(x, call.element), dim)
    count, is_sum = shape(x)[axis], call.name == "cumsum"
    if is_float(x) and is_sum and count <= 256:
        return along_axis(x, axis, np.tri(count))
    for reach in (1 << step for step in range((count - 1).bit_length())):
        earlier = build.pad(x, {axis: (reach, -reach)}, float(not is_sum))
        x = (ops.Add if is_sum else ops.Mul).of(x, earlier)
    return x


@converts("prod.default", "prod.dim_int")
def product(x: Value, dim: Any, *_: Any, call: Call) -> Value:
    require(call.element != "i1" and (call.element == "f32" or not is_float(x)), "it changes the kind of number")
    x, axis = merged(build.cast(x, call.element), dim if isinstance(dim, int) else None)
    while (count := shape(x)[axis]) > 1:
        half = (count + 1) // 2
        second = build.pad(build.cut(x, axis, half, count), {axis: (0, count % 2)}, 1.0)
        x = ops.Mul.of(build.cut(x, axis, 0, half), second)
    return x
