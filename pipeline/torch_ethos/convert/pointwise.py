"""Arithmetic and activations."""

from __future__ import annotations

from math import inf
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch_mlir import ir

from torch_ethos.convert.operands import Operand, aligned
from torch_ethos.convert.registry import Call, converts
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.aten import find_operator, spell_call
from torch_ethos_dialect.graph import array, is_constant, scalar
from torch_ethos_dialect.rewrite import require
from torch_ethos_dialect.types import Value, is_float, tensor_type

_UNTAGGED_POINTWISE = ("hardswish", "hardsigmoid", "log_sigmoid", "hardshrink", "softshrink", "logit", "round")


def as_map(operator: Any, args: list[Any], kwargs: dict[str, Any], call: Call) -> Value:
    """The rule of last resort: a pointwise function of one tensor needs no rule of its own."""
    require(torch.Tag.pointwise in operator.tags or call.name in _UNTAGGED_POINTWISE, "no rule converts it")
    varying = {leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Value) and scalar(leaf) is None}
    require(len(varying) == 1, "no rule converts it, and a table holds functions of one tensor only")
    require(call.element == "f32", "no rule converts it, and a table gives real numbers only")
    (x,) = varying
    result = ops.Map.of(build.cast(x, "f32"))
    number = tensor_type((), "f32")
    body = result.owner.body.blocks.append(number)
    with ir.InsertionPoint(body):
        inner = tree_map_only(
            Value, lambda v: body.arguments[0] if v == x else build.const(array(v).flat[0]), (args, kwargs)
        )
        text, inputs = spell_call(operator, *inner)
        ops.Yield.with_types([ops.Aten.with_types(inputs, [number], call=text).result], [])
    return build.broadcast(result, call.shape)


def apply(name: str, x: Value) -> Value:
    """A pointwise ATen function of `x`."""
    operator = find_operator(f"aten.{name}")
    return as_map(operator, [x], {}, Call(operator, tuple(x.type.shape), "f32"))


@converts("hardswish", "hardsigmoid", "silu", "mish", "softplus", "nan_to_num")
def activation(*args: Any, call: Call) -> Value:
    """Named here only so that PyTorch does not take them apart."""
    return as_map(call.operator, list(args), {}, call)


def times(x: Value, factor: float) -> Value:
    if factor == 1:
        return x
    constant = build.filled(factor, x)
    return build.const(array(x) * array(constant)) if is_constant(x) else ops.Mul.of(x, constant)


@converts("add.Tensor", "add.Scalar")
def add(a: Operand, b: Operand, alpha: float = 1, *, call: Call) -> Value:
    a, b = aligned(call.element, a, b)
    return ops.Maximum.of(a, times(b, alpha)) if call.element == "i1" else ops.Add.of(a, times(b, alpha))


@converts("sub.Tensor", "sub.Scalar")
def sub(a: Operand, b: Operand, alpha: float = 1, *, call: Call) -> Value:
    a, b = aligned(call.element, a, b)
    return ops.Sub.of(a, times(b, alpha))


@converts("mul.Tensor", "mul.Scalar")
def mul(a: Operand, b: Operand, *, call: Call) -> Value:
    return (ops.Minimum if call.element == "i1" else ops.Mul).of(*aligned(call.element, a, b))


@converts("pow.Tensor_Scalar")
def power(x: Value, exponent: float, *, call: Call) -> Value:
    """Integers are multiplied out: ExecuTorch's kernel goes through floats."""
    if call.element == "f32" or exponent < 1:
        return as_map(call.operator, [x, exponent], {}, call)
    if exponent == 1:
        return x
    x = build.cast(x, call.element)
    even = power(ops.Mul.of(x, x), exponent // 2, call=call)
    return ops.Mul.of(even, x) if exponent % 2 else even


@converts("neg")
def neg(x: Value) -> Value:
    return times(x, -1) if is_float(x) else ops.Sub.of(build.filled(0, x), x)


@converts("abs")
def absolute(x: Value) -> Value:
    return ops.Abs.of(x)


@converts("maximum", "fmax", "clamp_min")
def maximum(a: Operand, b: Operand, *, call: Call) -> Value:
    return clamp(a, b, None, call=call)


@converts("minimum", "fmin", "clamp_max")
def minimum(a: Operand, b: Operand, *, call: Call) -> Value:
    return clamp(a, None, b, call=call)


@converts("relu")
def relu(x: Value, *, call: Call) -> Value:
    return clamp(x, 0, None, call=call)


@converts("clamp", "hardtanh")
def clamp(x: Value, low: Operand, high: Operand, *, call: Call) -> Value:
    if call.element == "f32" and not any(isinstance(bound, Value) for bound in (low, high)):
        high = inf if high is None else high
        return ops.Clamp.of(build.cast(x, "f32"), low=-inf if low is None else min(low, high), high=high)
    for kind, bound in ((ops.Maximum, low), (ops.Minimum, high)):
        if bound is not None:
            x = kind.of(*aligned(call.element, x, bound))
    return x


@converts("_prelu_kernel")
def prelu(x: Value, slope: Value) -> Value:
    x, slope = aligned("f32", x, slope)
    leaked = ops.Mul.of(x, slope)
    if is_constant(slope) and (array(slope) <= 1).all():
        return ops.Maximum.of(x, leaked)
    return ops.Add.of(ops.Clamp.of(x, low=0, high=inf), ops.Mul.of(ops.Clamp.of(x, low=-inf, high=0), slope))
