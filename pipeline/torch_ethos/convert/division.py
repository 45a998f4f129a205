"""Division of every kind."""

from __future__ import annotations

import numpy as np
from torch_mlir import ir

from torch_ethos.convert.operands import Operand, aligned
from torch_ethos.convert.pointwise import apply, as_map
from torch_ethos.convert.registry import Call, converts
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.aten import find_operator
from torch_ethos_dialect.graph import array, is_constant, scalar
from torch_ethos_dialect.rewrite import OpError, require
from torch_ethos_dialect.types import Value


@converts("div.Tensor", "div.Scalar")
def divide(a: Operand, b: Operand) -> Value:
    a, b = aligned("f32", a, b)
    with np.errstate(divide="ignore"):
        return ops.Mul.of(a, build.const(1 / array(b)) if is_constant(b) else apply("reciprocal", b))


@converts("div.Tensor_mode", "div.Scalar_mode")
def divide_and_round(a: Operand, b: Operand, mode: str | None, *, call: Call) -> Value:
    return _rounded(a, b, mode, call) if mode else divide(a, b)


@converts("floor_divide.default", "floor_divide.Scalar")
def floor_divide(a: Operand, b: Operand, *, call: Call) -> Value:
    return _rounded(a, b, "floor", call)


@converts("remainder", "fmod")
def left_over(a: Operand, b: Operand, *, call: Call) -> Value:
    return _rounded(a, b, call.name, call)


def _rounded(a: Operand, b: Operand, kind: str, call: Call) -> Value:
    a, b = aligned(call.element, a, b)
    if call.element != "f32":
        if is_constant(b) and not array(b).all():
            raise OpError("it divides integers by a constant zero", ir.Location.current)
        return ops.IntDiv.of(a, b, kind=kind)
    require(scalar(a) is not None or scalar(b) is not None, "it rounds a quotient of floats, which must be exact")
    if kind in ("floor", "trunc"):
        return as_map(find_operator("aten.div.Tensor_mode"), [a, b], {"rounding_mode": kind}, call)
    return as_map(find_operator(f"aten.{kind}.Tensor"), [a, b], {}, call)
