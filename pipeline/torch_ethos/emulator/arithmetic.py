"""Scaling and elementwise operations, on int64 arrays whose zero points have been taken off."""

from __future__ import annotations

from typing import Any

import numpy as np
from ethosu.vela.ethos_u55_regs.ethos_u55_regs import elementwise_mode

from torch_ethos.emulator.memory import FeatureMap
from torch_ethos.emulator.stream import Registers, require

DOUBLE, TRUNCATE, NATURAL = range(3)
MODES = {mode.value: mode.name for mode in elementwise_mode if mode.name != "LRELU"}
UNARY = ("ABS", "CLZ")


def shifted(x: np.ndarray, shift: Any, rounding: int) -> np.ndarray:
    """`x` over 2 ** `shift`. Natural rounding takes halves up; double rounding first rounds at bit 31."""
    if isinstance(shift, int) and shift == 0:
        return x
    require(rounding in (DOUBLE, NATURAL), f"the rounding mode {rounding}")
    if rounding == DOUBLE and np.any(shift > 31):
        x = x + np.where(x < 0, -1, 1) * ((shift > 31) << 30)
    return x + (1 << shift >> 1 if isinstance(shift, int) else (shift > 0) << np.maximum(shift - 1, 0)) >> shift


def scaled(x: np.ndarray, multiplier: Any, shift: Any, rounding: int) -> np.ndarray:
    if isinstance(multiplier, int) and multiplier == 1:
        return shifted(x, shift, rounding)
    if max(-int(x.min()), int(x.max())) * int(np.max(multiplier)) < 1 << 62:
        return shifted(x * multiplier, shift, rounding)
    return shifted(x.astype(object) * multiplier, shift, rounding).clip(-1 << 62, 1 << 62).astype(np.int64)


def unary(mode: str, x: np.ndarray, registers: Registers, ifm: FeatureMap, ofm: FeatureMap) -> np.ndarray:
    if mode == "ABS":
        return _output_scaled(np.abs(x), registers, ifm, ofm)
    require(ifm.dtype.itemsize == 4, "CLZ of a narrow type")
    return np.where(x < 0, 0, 32 - np.frexp(x)[1].astype(np.int64))


def binary(mode: str, a: Any, b: Any, registers: Registers, ifm: FeatureMap, ofm: FeatureMap) -> np.ndarray:
    if mode in ("MIN", "MAX"):
        return np.minimum(a, b) if mode == "MIN" else np.maximum(a, b)
    if mode in ("SHL", "SHR"):
        require(ifm.dtype.itemsize == 4 and b.min() >= 0 and b.max() < 32, "a shift that is not 0 to 31 bits of int32")
        if mode == "SHL":
            return a << b
        require(ofm.fields.rounding == NATURAL, f"SHR in the rounding mode {ofm.fields.rounding}")
        return shifted(a, b, NATURAL)
    if mode == "MUL":  # it saturates: the softmax of Vela's Python core relies on that when it doubles 2 ** 30
        return _output_scaled(a * b, registers, ifm, ofm).clip(-1 << 31, (1 << 31) - 1)
    a, b = _operands_scaled(a, b, registers, ifm)
    return _output_scaled(a + b if mode == "ADD" else a - b, registers, ifm, ofm)


def _operands_scaled(a: Any, b: Any, registers: Registers, ifm: FeatureMap) -> tuple[np.ndarray, np.ndarray]:
    """Either both have a 16-bit multiplier, or one has a full scale and the other a fixed power of two."""
    (multiplier, shift), mode = registers.scale("OPA_SCALE"), ifm.fields.scale_mode
    if mode == 0:
        other = registers.scale("OPB_SCALE")[0]
        require(max(multiplier, other) < (2 if ifm.dtype.itemsize == 4 else 1 << 16), "an operand's scale this large")
        return a * multiplier, b * other
    require(mode < 3 and ifm.dtype.itemsize < 4, f"the operand scaling mode {mode} on {ifm.dtype}")
    headroom = 20 if ifm.dtype.itemsize == 1 else 15
    fine = scaled((a if mode == 1 else b) << headroom, multiplier, min(shift + headroom, 63), ifm.fields.round_mode)
    return (fine, b << headroom - 1) if mode == 1 else (a << headroom - 1, fine)


def _output_scaled(x: np.ndarray, registers: Registers, ifm: FeatureMap, ofm: FeatureMap) -> np.ndarray:
    multiplier, shift = registers.scale("OFM_SCALE")
    require(ofm.fields.scaling, "a scale for each channel of an elementwise operation")
    require(multiplier == 1 or ifm.dtype.itemsize < 4, "an output multiplier on 32-bit operands")
    return scaled(x, multiplier, shift, ofm.fields.rounding)
