"""Fixed-point arithmetic: how ranges become scales, and how real factors become TOSA's multipliers."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from torch_ethos_dialect.types import Quant

MIN_SHIFT, MAX_SHIFT = 2, 62
_SMALLEST_SCALE = 1e-30  # its reciprocal must be a float32


def quant_for(low: float, high: float, bits: int) -> Quant:
    """The type that covers a range and holds zero exactly. TOSA gives int16 no zero point."""
    low, high = min(low, 0.0), max(high, 0.0)
    if low == high:
        return Quant(bits, 2.0 ** (8 - bits))  # any will do, but a coarse one drowns what is added to it
    if bits > 8:
        return Quant(bits, as_scale(max(-low, high) / ((1 << bits - 1) - 1)))
    share = int(255 * low / (low - high))  # of the levels, below zero; rounding it the wrong way can waste a third
    choices = (min(max(below, low < 0), 255 - (high > 0)) for below in (share, share + 1))
    scale, below = min((max(-low / max(below, 1), high / max(255 - below, 1)), below) for below in choices)
    return Quant(8, as_scale(scale), below - 128)


def centred_int16(low: float, high: float) -> Quant:
    """int16 with a zero point, for a tensor whose writer can add it to a bias and whose reader is a table."""
    low, high = min(low, 0.0), max(high, 0.0)
    scale = as_scale((high - low) / 65532 or 1.0)
    return Quant(16, scale, -round((low + high) / 2 / scale))


def as_scale(number: float) -> float:
    """Rounded to a float32, as ExecuTorch's kernels will."""
    return float(np.float32(max(number, _SMALLEST_SCALE)))


def multiplier_and_shift(factor: np.ndarray | float, bits: int = 32) -> tuple[np.ndarray, np.ndarray]:
    """`factor` as multiplier / 2**shift. A factor too large for that saturates any result but zero anyway."""
    factor = np.atleast_1d(np.asarray(factor, np.float64))
    shift = np.clip(bits - 1 - np.frexp(factor * (1 + 2.0**-bits))[1], MIN_SHIFT, MAX_SHIFT)
    return np.minimum(np.rint(np.ldexp(factor, shift)), (1 << bits - 1) - 1).astype(np.int64), shift


def common_scale(first: float, second: float, larger: int | None = None) -> tuple[int, int, float]:
    """Two integers and a scale that they multiply to give `first` and `second`, very nearly.

    With whole factors, widening rounds nothing. They are below 2**15, unless they differ and the `larger` is given.
    """
    ratio = Fraction(min(first, second) / max(first, second))
    if larger is None or (smaller := round(ratio * larger)) == larger:
        smaller, larger = ratio.limit_denominator(1 if larger else 32767).as_integer_ratio()
    return (*((larger, smaller) if first >= second else (smaller, larger)), max(first, second) / larger)
