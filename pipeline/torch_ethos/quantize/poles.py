"""Functions that no table holds on the data, such as 1 / x across zero. They stay exact, on the CPU."""

from __future__ import annotations

from typing import Any

import numpy as np
from torch_mlir import ir

from torch_ethos.quantize.groups import makes_a_mask
from torch_ethos.quantize.observe import Observations
from torch_ethos.quantize.placement import on_npu
from torch_ethos.quantize.ranges import is_smooth
from torch_ethos_dialect import ops
from torch_ethos_dialect.fixed_point import quant_for
from torch_ethos_dialect.graph import array, keep_on_cpu, producer, users
from torch_ethos_dialect.interpreter import sample_map, tabulate_map
from torch_ethos_dialect.types import Value

_LEAST_SQNR = 10 ** (23 / 10)


def is_rough(op: ops.Map, seen: Observations) -> bool:
    """Whether the function has a step, a pole or a very steep stretch within what its input was seen to be."""
    low, high = seen[op.x].low, seen[op.x].high
    step = (max(high, 0) - min(low, 0)) / 255  # rounding reaches this far beyond
    results = sample_map(op, np.linspace(low - step, high + step, 1025))
    return not (np.isfinite(results).all() and is_smooth(results))


def keep_poles_on_cpu(block: ir.Block, seen: Observations) -> None:
    for op in [op for op in block if on_npu(op) and not makes_a_mask(op, seen)]:
        if isinstance(op, ops.Map) and seen[op.x].entries and is_rough(op, seen) and not _fits_a_table(op, seen):
            keep_on_cpu(op, "on the calibration data it has a pole, or is steeper than a table can follow")
            for source in _sum_of_terms(op.x):
                keep_on_cpu(source, "a steep function of its sum would magnify the rounding of small terms")
            for user in users(op.result):
                if isinstance(user, ops.Mul):
                    keep_on_cpu(user, "it divides by values near zero, which gives a wider range than integers hold")


def _sum_of_terms(x: Value) -> list[Any]:
    """The operators that make `x`, if it is a sum of mapped terms or a function of one, as a p-norm is."""
    found: list[Any] = []
    while isinstance(op := producer(x), ops.Reshape | ops.Transpose | ops.Broadcast | ops.Map) or _sums(op):
        found += [op] if on_npu(op) and (isinstance(op, ops.Map) or _sums(op)) else []
        if isinstance(op, ops.Map) and any(map(_sums, found)):
            return found
        x = op.x
    return []


def _sums(op: Any) -> bool:
    is_pooling = isinstance(op, ops.Conv) and op.is_depthwise and not op.is_pointwise and not np.ptp(array(op.weight))
    return is_pooling or isinstance(op, ops.Reduce)


def _fits_a_table(op: ops.Map, seen: Observations) -> bool:
    x, y = seen[op.x], seen[op.result]
    points, result = np.concatenate(x.entries), quant_for(1.5 * y.low, 1.5 * y.high, 16)
    exact = sample_map(op, points)
    for stretch in np.linspace(1, 1.5, 11):  # the input's headroom, not yet chosen, moves the knots
        knots = stretch * np.linspace(*quant_for(x.low, x.high, 16).range, 513)
        table = result.dequantize(result.quantize(tabulate_map(op, knots)))
        if np.square(exact).sum() < _LEAST_SQNR * np.square(np.interp(points, knots, table) - exact).sum():
            return False
    return _peak(op, x.low, x.high) <= 4 * max(-y.low, y.high)


def _peak(op: ops.Map, low: float, high: float) -> float:
    """Closes in on the largest magnitude, so that a pole between the samples shows."""
    for _ in range(3):
        points = np.linspace(low, high, 1025)
        sizes = np.nan_to_num(np.abs(sample_map(op, points)), nan=0)
        at = int(sizes.argmax())
        low, high = points[max(at - 1, 0)], points[min(at + 1, 1024)]
    return float(sizes[at])
