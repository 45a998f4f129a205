"""int8 weights, with a scale for each output channel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor
from torch_mlir import ir

from torch_ethos.quantize.observe import Observations, watch
from torch_ethos.quantize.placement import on_npu
from torch_ethos.quantize.rounding import Inputs
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.fixed_point import as_scale
from torch_ethos_dialect.graph import array
from torch_ethos_dialect.rewrite import building_before
from torch_ethos_dialect.types import Quant, Value, quant_of, shape

_LEVELS = 127
_UNLIKE = 64  # the ratio of input sizes from which uses no longer share their weights
_BIAS_LIMITS = {8: 2.0**30, 16: 2.0**38}  # half of what the NPU's accumulators hold


def least_scales(bias: np.ndarray, x: Quant, result: Quant) -> np.ndarray:
    """Below these, a channel's bias would not fit. The second term keeps a dead channel's rescale representable."""
    return np.maximum(
        (np.abs(bias) + abs(result.zero_point) * result.scale) / (x.scale * _BIAS_LIMITS[x.bits]),
        result.scale / x.scale * 2.0**-40,
    )


def exact_scales(rows: np.ndarray) -> np.ndarray | None:
    """The steps of weights that lie on an int8 grid already: pools, interpolation, and models that came quantized."""
    counts = np.arange(1, 129)
    peaks = np.abs(rows).max(1).astype(np.float64)

    def on_grid(steps: np.ndarray) -> np.ndarray:
        return ((np.abs(steps - np.rint(steps)) < 2e-4) & (steps < 127.5)).all(-1)

    levels = np.ones(len(rows))
    for index in np.flatnonzero(peaks):
        ratios = rows[index] / peaks[index]
        likely = counts[on_grid(counts[:, None] * ratios[:: max(len(ratios) // 16, 1)])]  # a few rule most out
        levels[index] = next((count for count in likely if on_grid(count * ratios)), 0)
        if not levels[index]:
            return None
    return peaks / levels


@dataclass(eq=False)
class Layer:
    """One tensor of weights, and the convolutions that share it."""

    uses: list[ops.Conv]
    rows: np.ndarray  # one for each output channel
    grid: np.ndarray | None  # their steps, if they need no rounding
    inputs: Inputs | None
    reads_only_zeros: bool = False
    levels: float = _LEVELS  # on each side of zero

    @property
    def scales(self) -> np.ndarray:
        return np.abs(self.rows).max(1).astype(np.float64) / self.levels


def _by_input_size(convs: list[ops.Conv], seen: Observations) -> list[list[ops.Conv]]:
    """Scales and bias corrections that suit large inputs would drown small ones."""
    peaks = {op: max(-seen[op.x].low, seen[op.x].high) for op in convs}
    floors: list[float] = []
    for peak in sorted(peaks.values(), reverse=True):
        if not floors or 0 < peak < floors[-1]:
            floors.append(peak / _UNLIKE)
    alike: dict[int, list[ops.Conv]] = {}
    for op in convs:
        alike.setdefault(sum(peaks[op] < floor for floor in floors[:-1]), []).append(op)
    return list(alike.values())


def find_layers(block: ir.Block, seen: Observations) -> list[Layer]:
    uses: dict[tuple[Value, int], list[ops.Conv]] = {}
    for op in block:
        if isinstance(op, ops.Conv) and on_npu(op):
            uses.setdefault((op.weight, op.groups), []).append(op)
    layers = []
    for (weight, _), convs in uses.items():
        grid = exact_scales(rows := array(weight).reshape(shape(weight)[0], -1))
        for alike in _by_input_size(convs, seen):
            is_dead = not any(seen[op.x].low or seen[op.x].high for op in alike)
            layers.append(Layer(alike, rows, grid, Inputs(alike[0]) if grid is None else None, is_dead))
    return layers


def watch_inputs(function: Any, layers: Sequence[Layer], samples: Sequence[list[Tensor]]) -> None:
    readers: dict[Value, list[Any]] = {}
    for layer in layers:
        for op in layer.uses if layer.inputs else ():
            readers.setdefault(op.x, []).append(layer.inputs.reader(op))  # type: ignore[union-attr]
    if readers:
        watch(function, samples, {x: partial(_call_each, each) for x, each in readers.items()})


def _call_each(functions: list[Any], tensor: Tensor) -> None:
    for function in functions:
        function(tensor)


def _refined(layer: Layer, grid: np.ndarray, finest_useful: float) -> np.ndarray:
    """Divides the steps of a coarse grid, as scales above `finest_useful` would round the bias visibly."""
    peaks = layer.scales * layer.levels
    spare = np.floor(_LEVELS * grid / np.where(peaks > 0, peaks, 1) + 1e-3)
    scales = grid / np.clip(np.ceil(grid / finest_useful), 1, np.maximum(spare, 1))
    return np.where(peaks > 0, scales, finest_useful)


def write_weights(layer: Layer) -> None:
    """The activations must have their types."""
    types = [(quant_of(op.x), quant_of(op.result)) for op in layer.uses]
    least = np.max([least_scales(array(op.bias), *pair) for op, pair in zip(layer.uses, types, strict=True)], 0)
    finest_useful = min(result.scale / x.scale / 4 for x, result in types)
    scales = layer.scales if layer.grid is None else _refined(layer, layer.grid, finest_useful)
    if layer.reads_only_zeros:  # its input's scale is arbitrary, and the bias is all that it gives
        scales = np.minimum(scales, finest_useful)
    kind = Quant(8, 0.0, 0, tuple(map(as_scale, np.maximum(scales, least))))
    if layer.inputs is None:
        integers, drift = kind.quantize(layer.rows), 0
    else:
        integers = layer.inputs.rounded(layer.rows / kind.scales(2))
        drift = ((integers * kind.scales(2) - layer.rows) * layer.inputs.mean.numpy()).sum(1)
    with building_before(layer.uses[0]):
        weight = build.const(integers.reshape(shape(layer.uses[0].weight)), kind)
        for op in layer.uses:
            op.operands[1], op.operands[2] = weight, build.const(array(op.bias) - drift, "f32")
