"""Scaled dot-product attention."""

from __future__ import annotations

from math import inf

import numpy as np

from torch_ethos.convert.logic import any_of
from torch_ethos.convert.operands import aligned, floats
from torch_ethos.convert.pointwise import times
from torch_ethos.convert.products import matmul
from torch_ethos.convert.registry import converts
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import array, is_constant
from torch_ethos_dialect.types import Value, element, rank, shape

_HIDDEN = -1e30  # finite, so that a query that sees nothing gives no NaN


@converts("scaled_dot_product_attention")
def attention(
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None,
    _dropout: float,
    is_causal: bool,
    scale: float | None,
    shares_heads: bool,
) -> Value:
    floats(query)
    if shares_heads:
        key, value = (_repeat_heads(x, shape(query)[-3]) for x in (key, value))
    scores = matmul(times(query, shape(query)[-1] ** -0.5 if scale is None else scale), build.move_axis(key, -1, -2))
    if is_causal:
        scores = _masked(scores, build.const(np.tri(shape(scores)[-2], shape(scores)[-1], dtype=bool)))
    if mask is not None:
        scores = _masked(scores, mask)
    result = matmul(ops.Softmax.of(scores, axis=rank(scores) - 1), value)
    if mask is not None and (sees := _sees_anything(mask)) is not None:
        return ops.Mul.of(*aligned("f32", result, sees))  # PyTorch gives such a query zeros
    return result


@converts("_scaled_dot_product_flash_attention_for_cpu")
def flash_attention(
    query: Value, key: Value, value: Value, dropout: float, is_causal: bool, mask: Value | None, scale: float | None
) -> Value:
    return attention(query, key, value, mask, dropout, is_causal, scale, shape(key)[-3] != shape(query)[-3])


def _repeat_heads(x: Value, heads: int) -> Value:
    *batch, own, length, width = shape(x)
    repeated = build.broadcast(
        build.reshape(x, (-1, 1, length * width)), (int(np.prod(batch)) * own, heads // own, length * width)
    )
    return build.reshape(repeated, (*batch, heads, length, width))


def _masked(scores: Value, mask: Value) -> Value:
    if is_constant(mask):
        offsets = np.where(array(mask), 0, _HIDDEN) if element(mask) == "i1" else np.maximum(array(mask), _HIDDEN)
        mask = build.const(offsets, "f32")
    elif element(mask) == "i1":
        mask = ops.Select.of(mask, *aligned("f32", mask, 0.0, _HIDDEN)[1:], to="f32")
    return ops.Add.of(*aligned("f32", scores, mask))


def _sees_anything(mask: Value) -> Value | None:
    """For each query. None where all are known to, or where the mask is real numbers computed at run time."""
    if is_constant(mask):
        sees = (array(mask) if element(mask) == "i1" else array(mask) > -inf).any(-1, keepdims=True)
        return None if sees.all() else build.const(sees)
    return any_of(mask, -1) if element(mask) == "i1" else None
