"""A scale for each channel of an activation, wherever convolutions on both sides can absorb it for free.

A region is a set of tensors that only convolutions write and read, joined by operators that a positive factor passes
through. Its quiet channels are scaled up, never past the loudest, so a ReLU6 or a type saturates where it did before.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_ethos.quantize.groups import Sets
from torch_ethos.quantize.observe import watch
from torch_ethos.quantize.placement import on_npu
from torch_ethos.quantize.weights import exact_scales
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import array, body, producer, users
from torch_ethos_dialect.rewrite import building_before, erase_unused
from torch_ethos_dialect.types import Value, element, rank, shape, size

_LARGEST_FACTOR = 64


class _Channels:
    def __init__(self) -> None:
        self.peaks: Any = torch.zeros(())
        self.squares: Any = 0
        self.count = 0

    def add(self, tensor: Tensor) -> None:
        rows = tensor.reshape(-1, tensor.shape[-1])
        self.peaks = torch.maximum(self.peaks, torch.maximum(rows.amax(0), -rows.amin(0)))
        self.squares, self.count = self.squares + rows.square().sum(0), self.count + len(rows)

    def room(self) -> np.ndarray:
        """How far each channel could grow. The fewer entries were seen, the more is left for those that were not."""
        peaks = self.peaks.double().numpy()
        return peaks.max() / np.maximum(peaks * (1.25 + 30 / sqrt(self.count)), 1e-30)


def _lets_a_factor_through(op: Any) -> bool:
    if not on_npu(op) or element(op.result) != "f32" or not rank(op.result):
        return False
    if any(shape(x)[-1:] != shape(op.result)[-1:] for x in op.operands):
        return False
    match op:
        case ops.Clamp():
            return op.low in (0, -np.inf) and op.high > 0
        case ops.Pad():
            return op.value in (0, -np.inf) and not op.before[-1] and not op.after[-1]
        case ops.Transpose():
            return op.order[-1] == rank(op.x) - 1
        case ops.Slice() | ops.Reverse() | ops.Reduce() | ops.Concat():
            return op.axis != rank(op.result) - 1
    return isinstance(
        op, ops.Add | ops.Sub | ops.Reshape | ops.MaxPool | ops.Upsample | ops.Interpolate | ops.Broadcast
    )


def _regions(function: Any) -> list[list[Value]]:
    block = body(function)
    sets = Sets([*block.arguments, *(result for op in block for result in op.results)])
    passing = {op for op in block if _lets_a_factor_through(op)}
    for op in (op for op in block if op in passing):
        for operand in op.operands:
            sets.join(operand, op.result)

    def is_inside(op: Any) -> bool:
        return op in passing or (isinstance(op, ops.Conv) and on_npu(op))

    return [
        values
        for values in sets.all()
        if all(is_inside(producer(value)) and all(map(is_inside, users(value))) for value in values)
        and 1 < shape(values[0])[-1] < size(values[0])
    ]


def equalize(function: Any, samples: Sequence[list[Tensor]]) -> None:
    regions = _regions(function)
    read = [{v: _Channels() for v in values if any(isinstance(u, ops.Conv) for u in users(v))} for values in regions]
    if regions:
        watch(function, samples, {value: seen.add for region in read for value, seen in region.items()})
    for values, seen in zip(regions, read, strict=True):
        readers = [(user, seen[value]) for value in seen for user in users(value) if isinstance(user, ops.Conv)]
        writers = [op for op in map(producer, values) if isinstance(op, ops.Conv)]
        if not readers or not all(0 < channels.peaks.max() < np.inf for channels in seen.values()):
            continue
        room = np.clip(np.min([channels.room() for channels in seen.values()], 0), 1, _LARGEST_FACTOR)
        factors = min((room**power for power in (0, 0.33, 0.67, 1)), key=lambda f: sum(_noise(*r, f) for r in readers))
        if factors.max() > 1.5:
            for op in writers:
                _rescale(op, factors[:, None, None, None], factors)
            for op, _ in readers:
                _rescale(op, 1 / _along_inputs(op, factors), 1)
    erase_unused(body(function))


def _along_inputs(op: ops.Conv, factors: np.ndarray) -> np.ndarray:
    return factors[:, None, None, None] if op.is_depthwise else factors


def _noise(op: ops.Conv, seen: _Channels, factors: np.ndarray) -> float:
    """What rounding its input and its weights adds to a reader's output, relative to each channel's size."""
    weight, power = array(op.weight), seen.squares.double().numpy() / seen.count
    scaled = weight / _along_inputs(op, factors).astype(np.float32)
    noise = float(seen.peaks.max() / 255) ** 2 * np.square(scaled).sum()
    if not op.is_depthwise:
        steps = np.abs(scaled).max((1, 2, 3)) / 127
        on_a_grid = exact_scales(scaled.reshape(len(scaled), -1)) is not None
        noise += 0 if on_a_grid else np.square(steps).sum() * weight[0, ..., 0].size * (power * factors**2).sum() / 4
    return float(noise)


def _rescale(op: ops.Conv, weight_factors: np.ndarray, bias_factors: np.ndarray | float) -> None:
    with building_before(op):
        op.operands[1] = build.const(array(op.weight) * weight_factors, "f32")
        op.operands[2] = build.const(array(op.bias) * bias_factors, "f32")
