"""Convolutions, pools and matrix products."""

from __future__ import annotations

from typing import Any

import numpy as np
from torch_mlir import ir

from torch_ethos.lower import tosa
from torch_ethos.target import Target
from torch_ethos_dialect import ops
from torch_ethos_dialect.graph import array, stored
from torch_ethos_dialect.rewrite import Rules, require
from torch_ethos_dialect.types import Ints, Value, element, quant_of, shape, storage

rules = Rules()


def _without_leftovers(op: ops.Conv | ops.MaxPool, dilation: Ints = (1, 1)) -> tuple[Value, Ints]:
    """Input and padding that the last window ends on exactly, as TOSA demands."""
    x, padding = tosa.bits_of(op.x), list(op.padding)
    for axis in (0, 1):
        reach = (shape(op.result)[1 + axis] - 1) * op.stride[axis] + (op.kernel[axis] - 1) * dilation[axis] + 1
        inside = min(reach - padding[2 * axis], shape(x)[1 + axis])
        x, padding[2 * axis + 1] = tosa.cut(x, 1 + axis, 0, inside), reach - padding[2 * axis] - inside
    return x, tuple(padding)


def _padded_in_advance(x: Value, padding: Ints, axis: int, zero_point: int) -> tuple[Value, Ints]:
    """Vela splits a large dilation into phases, and goes wrong where one of them has only padding to read."""
    amounts = padding[2 * axis : 2 * axis + 2]
    if any(amounts):
        borders = [
            tosa.const(np.full(ops.resized(shape(x), 1 + axis, n), zero_point), str(element(x))) for n in amounts if n
        ]
        parts = [borders.pop(0), x, *borders] if amounts[0] else [x, *borders]  # Vela would take a PAD back
        x = tosa.emit(
            "concat", *parts, dims=ops.resized(shape(x), 1 + axis, shape(x)[1 + axis] + sum(amounts)), axis=1 + axis
        )
    return x, (0, 0, *padding[2:]) if axis == 0 else (*padding[:2], 0, 0)


def _requantized(accumulator: Value, scale: np.ndarray | float, op: ops.Op) -> Value:
    result = quant_of(op.result)
    if result.bits == 32 and result.scale == scale and str(accumulator.type.element_type) == "i32":
        return tosa.as_result(accumulator, op)
    zero_point = result.zero_point if result.bits == 8 else 0
    return tosa.as_result(tosa.rescale(accumulator, scale / result.scale, storage(result), 0, zero_point), op)


def convolve(
    x: Value, weight: np.ndarray, dims: Ints, bias: np.ndarray | int = 0, zero_point: int = 0, **window: Ints
) -> Value:
    """The accumulators of a convolution. `weight` is laid out as for `npu.conv`."""
    depthwise, wide = weight.shape[3] < shape(x)[3], "i32" if element(x) == "i8" else "i48"
    settings: dict[str, Any] = {"pad": (0,) * 4, "stride": (1, 1), "dilation": (1, 1)} | window
    return tosa.emit(
        "depthwise_conv2d" if depthwise else "conv2d",
        x,
        tosa.const(weight.transpose(1, 2, 0, 3) if depthwise else weight, "i8"),
        tosa.const(np.broadcast_to(bias, len(weight)), wide),
        tosa.const([zero_point], str(element(x))),
        tosa.const([0], "i8"),
        dims=dims,
        to=wide,
        acc_type=ir.TypeAttr.get(ir.Type.parse(wide)),
        **settings,
    )


@rules
def lower_conv(op: ops.Conv) -> Value:
    x, padding = _without_leftovers(op, op.dilation)
    require(op.groups == 1 or op.is_depthwise, "TOSA has no grouped convolution")
    kind = quant_of(op.x)
    scales = kind.scale * quant_of(op.weight).scales(1)
    result = quant_of(op.result)
    offset = result.zero_point * result.scale if result.bits == 16 else 0  # TOSA gives int16 no zero point
    bias = np.rint((array(op.bias) + np.float64(offset)) / scales).astype(np.int64)
    dilation = tuple(d if k > 1 else 1 for d, k in zip(op.dilation, op.kernel, strict=True))
    for axis in (0, 1):
        if dilation[axis] > 2 and shape(x)[1 + axis] < dilation[axis] * op.stride[axis]:
            x, padding = _padded_in_advance(x, padding, axis, kind.zero_point)
    window = {"pad": padding, "stride": op.stride, "dilation": dilation}
    return _requantized(convolve(x, stored(op.weight), shape(op.result), bias, kind.zero_point, **window), scales, op)


@rules
def lower_max_pool(op: ops.MaxPool) -> Value:
    x, padding = _without_leftovers(op)
    pooled = tosa.emit("max_pool2d", x, dims=shape(op.result), kernel=op.kernel, stride=op.stride, pad=padding)
    return tosa.as_result(pooled, op)


@rules
def lower_matmul(op: ops.MatMul, target: Target) -> Value:
    operands = tosa.bits_of(op.a), tosa.bits_of(op.b)
    a, b = quant_of(op.a), quant_of(op.b)
    require(a.bits == b.bits and (a.bits == 8 or target.is_u85), f"{target.name} multiplies int8 matrices only")
    require(shape(op.a)[2] <= 32768, "its sums could overflow the NPU's accumulator")
    zeros = (tosa.const([kind.zero_point], storage(kind)) for kind in (a, b))
    product = tosa.emit("matmul", *operands, *zeros, dims=shape(op.result), to="i32" if a.bits == 8 else "i48")
    return _requantized(product, a.scale * b.scale, op)
