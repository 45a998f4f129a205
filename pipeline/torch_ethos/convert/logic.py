"""Casts, comparisons, choices and bits."""

from __future__ import annotations

from typing import Any

import numpy as np

from torch_ethos.convert.operands import Operand, aligned, common_type, merged
from torch_ethos.convert.registry import Call, converts
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import is_constant, producer, scalar, stored
from torch_ethos_dialect.rewrite import require
from torch_ethos_dialect.types import Value, element, is_float, size


@converts("_to_copy", "to.dtype")
def to_copy(x: Value, *_: Any, call: Call) -> Value:
    if call.element == "i1":
        return truth(x)
    if not is_float(x) or call.element == "f32":
        return build.cast(x, call.element)
    # A table would blur the steps of floor and its kin, so they join the cast.
    source = producer(x)
    while len(moved := ops.moved_operands(source)) == 1 and not isinstance(source, ops.Pad):
        source = producer(moved[0])
    if isinstance(source, ops.Map):
        called = [op.call.split(".")[1] for op in source.body.blocks[0] if isinstance(op, ops.Aten)]
        if called in (["floor"], ["ceil"], ["trunc"], ["round"]) and "decimals" not in str(source):
            if source.result != x:  # moved since, so a table gives it, perhaps just under a whole number
                return _rounded(x, "round", call.element)
            return _rounded(source.x, called[0], call.element)
    return _rounded(x, "trunc", call.element)


def _rounded(x: Value, kind: str, to: str) -> Value:
    clamp = producer(x)
    if not isinstance(clamp, ops.Clamp) or max(abs(clamp.low), abs(clamp.high)) >= 2**30:
        return ops.Round.of(x, kind=kind, to=to)
    # A quantized clamp may pass its ends by half a step. Repeated on the integers, it proves their range.
    y, rounding = ops.Round.of(x, kind=kind, to="i32"), getattr(np, kind)
    y = ops.Maximum.of(y, build.filled(rounding(clamp.low), y))
    return ops.Minimum.of(y, build.filled(rounding(clamp.high), y))


def truth(x: Value) -> Value:
    """Whether each entry is not zero."""
    if not is_float(x) or is_constant(x):
        return build.cast(x, "i1")
    return negation(ops.Compare.of(x, build.filled(0, x), kind="eq", to="i1"))


def negation(x: Value) -> Value:
    return build.const(~stored(x)) if is_constant(x) else ops.Bitwise.of(x, build.filled(1, x), kind="xor")


@converts("eq", "ne", "gt", "ge", "lt", "le")
def compare(a: Operand, b: Operand, *, call: Call) -> Value:
    a, b = aligned(common_type(a, b), a, b)
    if call.name in ("eq", "ne") and element(a) == "i64" and scalar(b) == 0:  # a mask needs no int64 comparison
        nonzero = build.broadcast(truth(a), call.shape)
        return nonzero if call.name == "ne" else negation(nonzero)
    if call.name.startswith("l"):
        a, b = b, a
    holds = ops.Compare.of(a, b, kind={"ne": "eq", "lt": "gt", "le": "ge"}.get(call.name, call.name), to="i1")
    return negation(holds) if call.name == "ne" else holds


@converts("where.self")
def where(condition: Value, a: Operand, b: Operand, *, call: Call) -> Value:
    a, b = (build.with_rank(x, len(call.shape)) for x in aligned(call.element, a, b))
    return ops.Select.of(build.with_rank(truth(condition), len(call.shape)), a, b, to=call.element)


@converts("logical_not")
def logical_not(x: Value) -> Value:
    return negation(truth(x))


@converts("logical_and", "logical_or", "logical_xor")
def logical(a: Value, b: Value, *, call: Call) -> Value:
    return ops.Bitwise.of(*aligned("i1", truth(a), truth(b)), kind=call.name.removeprefix("logical_"))


@converts(
    *(f"bitwise_{kind}" for kind in ("and", "or", "xor", "left_shift", "right_shift")), "__lshift__", "__rshift__"
)
def bitwise(a: Operand, b: Operand, *, call: Call) -> Value:
    kind = {"__lshift__": "left_shift", "__rshift__": "right_shift"}.get(call.name, call.name.removeprefix("bitwise_"))
    require(call.element != "f32", "it shifts floats")
    a, b = aligned(call.element, a, b)
    return ops.Bitwise.of(*((b, a) if is_constant(a) and "shift" not in kind else (a, b)), kind=kind)


@converts("bitwise_not")
def bitwise_not(x: Value) -> Value:
    return negation(x) if element(x) == "i1" else ops.Bitwise.of(x, build.filled(-1, x), kind="xor")


@converts("any")
def any_of(x: Value, dims: Any = None, _keep: bool = False) -> Value:
    require(size(x), "its input is empty")
    if dims == []:
        return truth(x)
    x, axis = merged(truth(x), dims)
    return ops.Reduce.of(x, axis=axis, kind="max")
