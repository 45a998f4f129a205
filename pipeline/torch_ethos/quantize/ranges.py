"""The range that each tensor's type must cover: what was seen, some room for what was not, and no more than matters."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, log
from typing import Any

import numpy as np

from torch_ethos.quantize.observe import Observations, Observed
from torch_ethos_dialect import ops
from torch_ethos_dialect.graph import producer, users
from torch_ethos_dialect.interpreter import sample_map
from torch_ethos_dialect.types import Value, is_float, size

Range = tuple[float, float]
EVERYTHING = (-inf, inf)


def with_headroom(seen: Observed, entries: int, bits: int) -> Range:
    """Widens each end until more clipping avoided no longer pays for the coarser steps.

    The samples' extremes are taken to have an exponential tail, whose length is estimated from the worst few.
    A large tensor needs no room, as its extremes are rare among its entries. A small one needs a lot.
    """
    span = max(seen.high, 0) - min(seen.low, 0)

    def room(extremes: Sequence[float]) -> float:
        tail = abs(float(np.mean(extremes[:-1])) - extremes[-1]) if len(extremes) > 2 else abs(extremes[0]) / 16
        if not tail or not span:
            return 0.0
        return tail * max(log(12 * 4.0**bits * tail / (seen.count * entries * span)), 0)

    return seen.low - room(seen.lows), seen.high + room(seen.highs)


def ranges_for(values: Sequence[Value], seen: Observations, bits: int) -> dict[Value, Range]:
    """`values` are in the program's order."""
    ranges: dict[Value, Range] = {}
    for value in values:
        low, high = with_headroom(seen[value], size(value), bits)
        ranges[value] = _within((low, high), _possible(producer(value), ranges))
    needed: dict[Value, Range] = {}
    for value in reversed(values):
        wishes = [_needed_by(user, value, ranges, needed, bits) for user in users(value)]
        needed[value] = min(low for low, _ in wishes), max(high for _, high in wishes)
        # Room spreads a table's knots, and lets those at a pole spoil their neighbours.
        has_pole = isinstance(producer(value), ops.Map) and _possible(producer(value), ranges) == EVERYTHING
        if bits == 16 and (has_pole or any(isinstance(user, ops.Map) for user in users(value))):
            low, high = min(seen[value].low, 0), max(seen[value].high, 0)
            needed[value] = _within(needed[value], (low - (high - low) / 4, high + (high - low) / 4))
    return {value: _reachable(_within(ranges[value], needed[value]), value, ranges[value], bits) for value in values}


def _reachable(wanted: Range, value: Value, unclipped: Range, bits: int) -> Range:
    """RESCALE is undefined for a sum of products that lies 2**30 steps or more from zero."""
    least = max(map(abs, unclipped)) * 2.0 ** (bits - 27)
    is_too_fine = isinstance(producer(value), ops.Conv | ops.MatMul) and 0 < max(map(abs, wanted)) < least
    return (-least, least) if is_too_fine else wanted


def _within(wanted: Range, limits: Range) -> Range:
    low, high = (min(max(end, limits[0]), limits[1]) for end in wanted)
    return low, high


def _possible(op: Any, ranges: dict[Value, Range]) -> Range:
    """Bounds that the result cannot pass, whatever the samples suggest."""
    sources = [ranges.get(operand, EVERYTHING) for operand in ops.moved_operands(op)]
    match op:
        case ops.Clamp():
            return _within(ranges[op.x], (op.low, op.high))
        case ops.Softmax():
            return 0.0, 1.0
        case ops.Map() if ranges[op.x][0] < ranges[op.x][1]:  # not a mask that was all ones
            results = sample_map(op, np.linspace(*ranges[op.x], 1025))
            return (results.min(), results.max()) if np.isfinite(results).all() and is_smooth(results) else EVERYTHING
        case ops.Pad():
            return min(sources[0][0], op.value), max(sources[0][1], op.value)
    return (min(low for low, _ in sources), max(high for _, high in sources)) if sources else EVERYTHING


def is_smooth(results: np.ndarray) -> bool:
    """Near a pole, a grid of points misses the largest values."""
    return bool(np.abs(np.diff(results, 2)).max() <= 0.05 * np.ptp(results))


def _needed_by(user: Any, value: Value, ranges: dict[Value, Range], needed: dict[Value, Range], bits: int) -> Range:
    """Outside this range, saturating `value` changes nothing for `user`."""
    if isinstance(user, ops.Clamp) and user.result in needed:
        return _within((user.low, user.high), needed[user.result])
    if isinstance(user, ops.Map) and user.result in needed:
        points = np.linspace(*ranges[value], 1025)
        results = sample_map(user, points)
        if np.isfinite(results).all() and is_smooth(results):
            tolerance = np.ptp(results.clip(*ranges[user.result])) / 2 ** min(bits + 2, 14)
            first, last = (int(np.argmax(np.abs(r - r[0]) > tolerance)) for r in (results, results[::-1]))
            return points[max(first - 1, 0)], points[-max(last, 1)]
    if value in ops.moved_operands(user) and is_float(user.result):
        return needed.get(user.result, EVERYTHING)
    return EVERYTHING
