"""Narrows ranges where the outputs gain by it. A tensor's own squared error is no guide to that."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from torch_ethos.quantize.groups import Group, covering
from torch_ethos.quantize.sensitivity import CLIPS, Noise
from torch_ethos_dialect import ops
from torch_ethos_dialect.fixed_point import as_scale
from torch_ethos_dialect.graph import producer
from torch_ethos_dialect.types import Quant, Value

Types = dict[tuple[Group, int], Quant]
_CAUTION = 2  # unseen samples reach further than the probes


def tighten(noise: Noise, groups: Mapping[Value, Group], types: Types) -> None:
    scaled = {link for group in groups.values() if group.scaled_from for link in (group, group.scaled_from[0])}
    floor = sum(noise.of(value, 16) for value in groups) + sum(noise.weights.values())
    for group in dict.fromkeys(groups.values()):
        rounded = [value for value in group.values if (value, 8) in noise.activations]
        is_padded = any(isinstance(op := producer(value), ops.Pad) and op.value for value in group.values)
        if rounded and group not in scaled and not is_padded:
            if sum(noise.of(value, 16) for value in rounded) > floor / 100:
                _drop_the_spare_room(group, rounded, noise, types)
            if all(value in noise.clipping for value in rounded):
                _clip(group, rounded, noise, types)


def _drop_the_spare_room(group: Group, rounded: list[Value], noise: Noise, types: Types) -> None:
    """int16 gets ample room for values that calibration did not see, unless even its steps are too coarse."""
    roomy, types[group, 16] = types[group, 16], covering(group, *types[group, 8].range, 16)
    for value in rounded:
        noise.activations[value, 16] *= (types[group, 16].scale / roomy.scale) ** 2


def _clip(group: Group, rounded: list[Value], noise: Noise, types: Types) -> None:
    """For as long as int8's finer steps are worth more than what saturates."""
    steps, clipped = sum(noise.activations[v, 8] for v in rounded), sum(noise.clipping[v] for v in rounded)
    totals = steps * np.square(CLIPS) + _CAUTION * clipped
    if totals[best := int(totals.argmin())] < 0.95 * steps:
        types[group, 8] = replace(types[group, 8], scale=as_scale(types[group, 8].scale * CLIPS[best]))
        for value in rounded:
            noise.activations[value, 8] *= totals[best] / steps
