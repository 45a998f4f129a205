"""Builders for TOSA operators, and the bridge between their signless integers and the npu dialect's types."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from torch_mlir import ir

from torch_ethos_dialect import build, ops
from torch_ethos_dialect.base import CODECS, create
from torch_ethos_dialect.bounds import pass_bounds_on
from torch_ethos_dialect.fixed_point import multiplier_and_shift
from torch_ethos_dialect.graph import is_constant, producer, stored
from torch_ethos_dialect.rewrite import Rules, require
from torch_ethos_dialect.types import Element, Ints, Value, element, is_float, rank, shape, storage, tensor_type

MAX_RANK = 6
rules = Rules()


def emit(
    name: str, *operands: Value, dims: Sequence[int] | None = None, to: str | None = None, **settings: Any
) -> Value:
    """Builds `tosa.<name>`. The result is like the first operand, unless `dims` or `to` says otherwise."""
    result = tensor_type(shape(operands[0]) if dims is None else tuple(dims), to or element(operands[0]))
    require(result.rank <= MAX_RANK, f"TOSA has tensors of at most {MAX_RANK} axes")
    return create(f"tosa.{name}", operands, [result], **{k: _attribute(k, v) for k, v in settings.items()}).result


def _attribute(name: str, value: Any) -> ir.Attribute:
    if name == "axis":
        return ir.IntegerAttr.get(ir.IntegerType.get_signless(32), value)
    return (
        value if isinstance(value, ir.Attribute) else CODECS[Ints if isinstance(value, tuple) else bool].encode(value)
    )


def is_a(op: Any, *names: str) -> bool:
    return op is not None and op.operation.name.removeprefix("tosa.") in names and op.operation.name.startswith("tosa.")


def const(values: Any, kind: str) -> Value:
    values = np.asarray(values)
    if kind == "i48":  # NumPy has no such type
        attribute = ir.Attribute.parse(f"dense<{values.tolist()}> : {tensor_type(values.shape, kind)}")
    else:
        attribute = build.dense(values.astype(f"int{kind[1:]}"))
    return create("tosa.const", [], [attribute.type], values=attribute).result


def const_shape(values: Sequence[int]) -> Value:
    attribute = ir.Attribute.parse(f"dense<{list(map(int, values)) or ''}> : tensor<{len(values)}xindex>")
    return create("tosa.const_shape", [], [ir.Type.parse(f"!tosa.shape<{len(values)}>")], values=attribute).result


def bits_of(x: Value) -> Value:
    """An npu value as TOSA sees it."""
    require(not is_float(x), "the NPU has no floats")
    require(element(x) != "i64", "its int64 values are not proven to fit in the NPU's int32")
    if is_constant(x):
        return const(stored(x), storage(element(x)))
    return typed(x, storage(element(x)))


def typed(x: Value, kind: Element) -> Value:
    """The same bits as another type."""
    if isinstance(source := producer(x), ops.Bitcast):
        x = source.x
    return x if element(x) == kind else ops.Bitcast.of(x, dims=shape(x), to=kind)


def as_result(x: Value, op: Any) -> Value:
    """A TOSA value as the replacement of an npu operator."""
    require(element(op.result) != "i64", "its int64 result is not proven to fit in the NPU's int32")
    require(not is_float(op.result), "the NPU has no floats")
    return pass_bounds_on(op.result, typed(reshape(x, shape(op.result)), element(op.result)))


@rules
def skip_a_round_trip(op: ops.Bitcast) -> Value | None:
    return typed(op.x, element(op.result)) if isinstance(producer(op.x), ops.Bitcast) else None


def reshape(x: Value, dims: Sequence[int]) -> Value:
    if shape(x) == tuple(dims):
        return x
    if is_a(source := producer(x), "const"):
        return const(stored(x).reshape(dims), str(element(x)))
    if is_a(source, "reshape"):
        return reshape(source.operands[0], dims)
    return emit("reshape", x, const_shape(dims), dims=dims)


def around(x: Value, axis: int) -> Value:
    return reshape(x, (prod(shape(x)[:axis]), shape(x)[axis], prod(shape(x)[axis + 1 :])))


def crop(x: Value, start: Sequence[int], dims: Sequence[int]) -> Value:
    if shape(x) == tuple(dims):
        return x
    if is_a(source := producer(x), "slice"):
        return crop(source.operands[0], np.add(start, shape_values(source.operands[1])).tolist(), dims)
    return emit("slice", x, const_shape(start), const_shape(dims), dims=dims)


def cut(x: Value, axis: int, start: int, stop: int) -> Value:
    return crop(x, ops.resized((0,) * rank(x), axis, start), ops.resized(shape(x), axis, stop - start))


def concat(parts: Sequence[Value], axis: int) -> Value:
    dims = ops.Concat.infer(*map(shape, parts), axis=axis)
    return parts[0] if len(parts) == 1 else emit("concat", *parts, dims=dims, axis=axis)


def transpose(x: Value, order: Sequence[int]) -> Value:
    dims = [shape(x)[axis] for axis in order]
    return emit("transpose", x, dims=dims, perms=ir.DenseI32ArrayAttr.get(list(order)))


def shape_values(value: Value) -> list[int]:
    return [int(n) for n in np.asarray(producer(value).attributes["values"])]


def elementwise(name: str, *operands: Value, to: str | None = None, **settings: Any) -> Value:
    return emit(name, *operands, dims=np.broadcast_shapes(*map(shape, operands)), to=to, **settings)


def multiply(a: Value, b: Value, shift: int = 0) -> Value:
    """The product, divided by 2**shift and rounded. It must fit in int32."""
    return emit("mul", a, b, const([shift], "i8"), dims=np.broadcast_shapes(shape(a), shape(b)), to="i32")


def clamp(x: Value, low: int, high: int) -> Value:
    kind = x.type.element_type
    return emit("clamp", x, min_val=ir.IntegerAttr.get(kind, low), max_val=ir.IntegerAttr.get(kind, high))


def rescale(
    x: Value, factor: np.ndarray | float, to: str, from_zero: int = 0, to_zero: int = 0, unsigned: str = ""
) -> Value:
    """`(x - from_zero) * factor + to_zero`, rounded and saturated. `unsigned` may name the input or the output."""
    bits = 16 if element(x) == "i48" else 32
    multiplier, shift = multiplier_and_shift(factor, bits)
    if not rank(x):
        return reshape(rescale(reshape(x, (1,)), factor, to, from_zero, to_zero, unsigned), ())
    return emit(
        "rescale",
        x,
        const(multiplier, f"i{bits}"),
        const(shift, "i8"),
        const([from_zero], str(element(x))),
        const([to_zero], to),
        to=to,
        scale32=bits == 32,
        rounding_mode=ir.Attribute.parse("#tosa.rounding_mode<SINGLE_ROUND>"),
        per_channel=len(multiplier) > 1,
        input_unsigned=unsigned == "input",
        output_unsigned=unsigned == "output",
    )


def extreme(kind: str, a: Value, b: Value) -> Value:
    """The maximum or minimum of int8 or int16 tensors. Vela fuses the widening that TOSA asks for."""
    wide = elementwise(kind, rescale(a, 1, "i32"), rescale(b, 1, "i32"))
    return rescale(wide, 1, str(element(a)))


def copy(x: Value) -> Value:
    """This is faster than the pooling that Vela would copy with, and a table or a transpose fuses into it."""
    return extreme("maximum", x, x)
