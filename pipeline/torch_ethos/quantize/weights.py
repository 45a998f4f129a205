"""int8 weights, with a scale for each output channel."""

from __future__ import annotations

import numpy as np

from torch_ethos_dialect.types import Quant

_LEVELS = 127
_BIAS_LIMITS = {8: 2.0**30, 16: 2.0**38}  # half of what the NPU's accumulators hold


def least_scales(bias: np.ndarray, x: Quant, result: Quant) -> np.ndarray:
    """Below these, a channel's bias would not fit. The second term keeps a dead channel's rescale representable."""
    return np.maximum(np.abs(bias) / (x.scale * _BIAS_LIMITS[x.bits]), result.scale / x.scale * 2.0**-40)


def exact_scales(rows: np.ndarray) -> np.ndarray | None:
    """The steps of weights that lie on an int8 grid already: pools, interpolation, and models that came quantized."""
    peaks = np.abs(rows).max(1).astype(np.float64)
    ratios = rows / np.where(peaks > 0, peaks, 1)[:, None]
    levels, unsolved = np.ones(len(rows)), np.arange(len(rows))

    def fitting(candidates: np.ndarray, count: int, columns: int | None) -> np.ndarray:
        steps = ratios[candidates, :columns] * count
        return candidates[((np.abs(steps - np.rint(steps)) < 2e-4) & (steps < 127.5)).all(1)]

    for count in range(1, 129):
        candidates = fitting(fitting(unsolved, count, 8), count, None)  # a few columns rule most rows out
        levels[candidates], unsolved = count, np.setdiff1d(unsolved, candidates, assume_unique=True)
        if not len(unsolved):
            return peaks / levels
    return None


def weight_scales(rows: np.ndarray, least: np.ndarray, finest_useful: float) -> np.ndarray:
    """`rows` has one row for each output channel. Scales above `finest_useful` would round the bias visibly."""
    peaks = np.abs(rows).max(1).astype(np.float64)
    if (scales := exact_scales(rows)) is None:
        return np.maximum(peaks / _LEVELS, least)
    spare = np.floor(_LEVELS * scales / np.where(peaks > 0, peaks, 1) + 1e-3)
    scales = scales / np.clip(np.ceil(scales / finest_useful), 1, np.maximum(spare, 1))
    return np.maximum(np.where(peaks > 0, scales, finest_useful), least)
