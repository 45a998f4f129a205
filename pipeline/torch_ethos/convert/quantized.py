"""Models that came quantized. A quantize and its dequantize become one `npu.pin`; constant weights just fold."""

from __future__ import annotations

from typing import Any

import torch.ao.quantization.fx._decomposed  # noqa: F401  (registers quantized_decomposed)

from torch_ethos.convert.operands import Operand
from torch_ethos.convert.pointwise import times
from torch_ethos.convert.registry import Call, converts
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import producer, scalar
from torch_ethos_dialect.rewrite import require
from torch_ethos_dialect.types import Value


def _number(x: Operand) -> Any:
    number = scalar(x) if isinstance(x, Value) else x
    require(number is not None, "its scale is computed at run time")
    return number


@converts("fake_quantize_per_tensor_affine")
def pin(x: Value, *grid: Operand) -> Value:
    scale, zero_point, low, high = map(_number, grid)
    bits = 8 if high - low < 256 else 16
    shift = zero_point if bits == 16 else max(high - 127, 0) + min(low + 128, 0)  # into signed storage
    require(low - shift >= -32768 and high - shift <= 32767, "the NPU has no activations this wide or this lopsided")
    return ops.Pin.of(x, bits=bits, scale=scale, zero_point=zero_point - shift, low=low - shift, high=high - shift)


@converts("quantized_decomposed::quantize_per_tensor")
def quantize(
    x: Value, scale: Operand, zero_point: Operand, low: Operand, high: Operand, _: Any, *, call: Call
) -> Value:
    steps = ops.Mul.of(pin(x, scale, zero_point, low, high), build.filled(1 / _number(scale), x))
    return ops.Round.of(ops.Add.of(steps, build.filled(_number(zero_point), x)), kind="round", to=call.element)


@converts("quantized_decomposed::dequantize_per_tensor")
def dequantize(x: Value, scale: Operand, zero_point: Operand, *_: Any) -> Value:
    scale, zero_point = _number(scale), _number(zero_point)
    match producer(x):
        case ops.Round(x=shifted) if isinstance(add := producer(shifted), ops.Add) and scalar(add.b) == zero_point:
            pinned = producer(mul.a) if isinstance(mul := producer(add.a), ops.Mul) else None
            if isinstance(pinned, ops.Pin) and pinned.scale == scale:
                return pinned.result
    x = build.cast(x, "f32")
    return times(ops.Sub.of(x, build.filled(zero_point, x)), scale)
