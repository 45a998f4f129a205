"""Tensor types as plain Python: a shape is a tuple, an element type is MLIR's name for it or a `Quant`."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import TypeAlias

import numpy as np
from torch_mlir import ir
from torch_mlir.dialects import quant
from torch_mlir.ir import Value as Value

Ints: TypeAlias = tuple[int, ...]

# MLIR's element types, by the name that NumPy and PyTorch share.
DTYPE_NAMES = {
    "i1": "bool",
    "ui8": "uint8",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
}


@dataclass(frozen=True)
class Quant:
    """`!quant.uniform`: real = scale * (stored - zero_point). Weights have one scale for each output channel."""

    bits: int
    scale: float
    zero_point: int = 0
    channel_scales: tuple[float, ...] = ()

    @property
    def limits(self) -> tuple[int, int]:
        return -(1 << self.bits - 1), (1 << self.bits - 1) - 1

    @property
    def range(self) -> tuple[float, float]:
        low, high = self.dequantize(np.array(self.limits))
        return float(low), float(high)

    def scales(self, rank: int) -> np.ndarray:
        """The scales, shaped to broadcast against a tensor of this rank."""
        return np.array(self.channel_scales or self.scale).reshape((-1, *[1] * (rank - 1)) if rank else ())

    def quantize(self, real: np.ndarray | float) -> np.ndarray:
        steps = np.nan_to_num(np.rint(real / self.scales(np.ndim(real))))
        return np.asarray(np.clip(steps + self.zero_point, *self.limits)).astype(f"int{self.bits}")

    def dequantize(self, stored: np.ndarray | int) -> np.ndarray:
        return (np.asarray(stored, np.float64) - self.zero_point) * self.scales(np.ndim(stored))


Element: TypeAlias = str | Quant


def shape(value: Value) -> Ints:
    return tuple(value.type.shape)


def rank(value: Value) -> int:
    return int(value.type.rank)


def size(value: Value) -> int:
    return prod(value.type.shape)


def element(value: Value) -> Element:
    mlir = value.type.element_type
    if isinstance(mlir, quant.UniformQuantizedType):
        return Quant(mlir.storage_type.width, mlir.scale, mlir.zero_point)
    if isinstance(mlir, quant.UniformQuantizedPerAxisType):
        return Quant(mlir.storage_type.width, 0.0, 0, tuple(mlir.scales))
    return str(mlir)


def quant_of(value: Value) -> Quant:
    found = element(value)
    assert isinstance(found, Quant), f"expected a quantized tensor, got {value.type}"
    return found


def is_quantized(value: Value) -> bool:
    return isinstance(value.type.element_type, quant.QuantizedType)


def is_float(value: Value) -> bool:
    return isinstance(value.type.element_type, ir.FloatType)


def is_integer(value: Value) -> bool:
    """True of booleans too."""
    return isinstance(value.type.element_type, ir.IntegerType)


def storage(kind: Element) -> str:
    """The signless type that holds this one on the NPU."""
    return f"i{kind.bits}" if isinstance(kind, Quant) else {"i1": "i8", "ui8": "i8"}.get(kind, kind)


def dtype_name(kind: Element) -> str:
    return f"int{kind.bits}" if isinstance(kind, Quant) else DTYPE_NAMES[kind]


def limits(kind: Element) -> tuple[int, int]:
    """The least and greatest integer of a type."""
    if kind == "i1":
        return 0, 1
    info = np.iinfo(dtype_name(kind))
    return int(info.min), int(info.max)


def tensor_type(dimensions: Ints, kind: Element) -> ir.Type:
    return ir.RankedTensorType.get(list(dimensions), _element_type(kind))


def _element_type(kind: Element) -> ir.Type:
    if isinstance(kind, str):
        return ir.Type.parse(kind)
    head = (quant.QuantizedType.FLAG_SIGNED, ir.IntegerType.get_signless(kind.bits), ir.F32Type.get())
    if scales := kind.channel_scales:
        return quant.UniformQuantizedPerAxisType.get(*head, scales, [0] * len(scales), 0, *kind.limits)
    return quant.UniformQuantizedType.get(*head, kind.scale, kind.zero_point, *kind.limits)
