"""Linear layers and matrix products."""

from __future__ import annotations

import numpy as np

from torch_ethos.convert.operands import aligned, floats
from torch_ethos.convert.pointwise import times
from torch_ethos.convert.registry import converts
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import array, is_constant
from torch_ethos_dialect.types import Value, rank, shape, size


@converts("linear")
def linear(x: Value, weight: Value, bias: Value | None) -> Value:
    floats(x)
    if is_constant(weight) and rank(weight) == 2 and (bias is None or (is_constant(bias) and rank(bias) == 1)):
        offsets = None if bias is None else np.broadcast_to(array(bias), shape(weight)[:1])
        return build.linear(x, array(weight), offsets)
    y = matmul(x, build.move_axis(weight, 0, -1))
    return y if bias is None else ops.Add.of(*aligned("f32", y, bias))


def _swapped(x: Value) -> Value:
    return build.move_axis(x, -1, -2)


@converts("mm", "bmm", "matmul")
def matmul(a: Value, b: Value) -> Value:
    floats(a, b)
    if rank(b) == 1:
        y = matmul(a, build.reshape(b, (-1, 1)))
        return build.reshape(y, shape(y)[:-1])
    if rank(a) == 1:
        y = matmul(build.reshape(a, (1, -1)), b)
        return build.reshape(y, (*shape(y)[:-2], shape(y)[-1]))
    batch, (rows, inner), columns = np.broadcast_shapes(shape(a)[:-2], shape(b)[:-2]), shape(a)[-2:], shape(b)[-1]
    if size(b) == inner * columns:  # one matrix for the whole batch
        b = build.reshape(b, (1, inner, columns))
        y = build.linear(a, array(b)[0].T) if is_constant(b) else ops.MatMul.of(build.reshape(a, (1, -1, inner)), b)
    elif is_constant(a) and size(a) == rows * inner:
        y = _swapped(matmul(_swapped(b), _swapped(a)))
    else:
        a, b = (build.reshape(build.broadcast(m, (*batch, *shape(m)[-2:])), (-1, *shape(m)[-2:])) for m in (a, b))
        y = ops.MatMul.of(a, b)
    return build.reshape(y, (*batch, rows, columns))


@converts("addmm")
def addmm(bias: Value, a: Value, b: Value, beta: float, alpha: float) -> Value:
    floats(bias)
    if not size(a):
        return build.broadcast(times(bias, beta), (shape(a)[0], shape(b)[1]))
    y = times(matmul(a, b), alpha)
    return ops.Add.of(*aligned("f32", y, times(bias, beta))) if beta else y
