"""The NPU has no int64. These rules narrow it to int32 wherever that is proven to change nothing."""

from __future__ import annotations

from typing import Any

from torch_ethos_dialect import build, ops
from torch_ethos_dialect.bounds import fits
from torch_ethos_dialect.graph import is_constant, producer
from torch_ethos_dialect.rewrite import Rules, require
from torch_ethos_dialect.types import Element, Value, element, is_float, is_integer, limits, shape

casts = Rules()
rules = Rules(casts)


def _retyped(op: Any, kind: Element) -> Value:
    """`op` with `kind` in the place of int64."""
    operands = [build.cast(x, kind) if element(x) == "i64" else x for x in op.operands]
    result = kind if element(op.result) == "i64" else element(op.result)
    return op.of(*operands, dims=shape(op.result), to=result, **op.settings)


@casts
def skip_a_cast_that_loses_nothing(op: ops.Cast) -> Value | None:
    first = producer(op.x)
    if is_constant(op.x) and is_integer(op.x):
        return None if element(op.result) == "bf16" else build.cast(op.x, element(op.result))
    if not isinstance(first, ops.Cast) or not is_integer(first.x) or not is_integer(op.x):
        return None
    keeps_the_low_bits = element(op.x) == "i64" and is_integer(op.result)
    return build.cast(first.x, element(op.result)) if keeps_the_low_bits or fits(first.x, element(op.x)) else None


@casts
def leave_int64_early(op: ops.Cast) -> Value | None:
    """Moving data commutes with any cast, and arithmetic with one that wraps."""
    source, kind = producer(op.x), element(op.result)
    if element(op.x) != "i64":
        return None
    moves = isinstance(source, ops.Reshape | ops.Transpose | ops.Slice | ops.Broadcast | ops.Concat | ops.Reverse)
    if (moves and kind in ("i1", "i32", "f32")) or (kind == "i32" and isinstance(source, ops.Add | ops.Sub | ops.Mul)):
        return _retyped(source, kind)
    return None


@rules
def narrow_a_cast(op: ops.Cast) -> Value | None:
    """So that the CPU is left with a plain change of width, at most."""
    source = producer(op.x)
    if element(op.x) == "i64" and is_float(op.result) and source is not None and fits(op.x, "i32"):
        return op.like(build.cast(op.x, "i32"))
    return None


@rules
def narrow_where_proven(op: ops.Op) -> Value | None:
    if isinstance(op, ops.Const | ops.Cast | ops.Aten | ops.Delegate):
        return None
    wide = [value for value in [*op.operands, op.result] if element(value) == "i64"]
    if not wide:
        return None
    low, high = limits("i32")
    reason = f"its int64 values are not proven to lie from {low} to {high}; cast them to int32 if they do"
    require(all(fits(value, "i32") for value in wide), reason)
    return build.cast(_retyped(op, "i32"), element(op.result))
