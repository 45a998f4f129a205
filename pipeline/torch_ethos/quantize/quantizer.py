"""The steps of quantization, in order."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from torch_ethos.quantize import placement, retype
from torch_ethos.quantize.equalize import equalize
from torch_ethos.quantize.groups import Group, covering, find_groups, separate_unlike_operands
from torch_ethos.quantize.keys import centre_keys
from torch_ethos.quantize.observe import noise_for, observe
from torch_ethos.quantize.pinned import bound_by_pins
from torch_ethos.quantize.poles import keep_poles_on_cpu
from torch_ethos.quantize.precision import Budget, find_widths
from torch_ethos.quantize.ranges import Range, ranges_for
from torch_ethos.quantize.sensitivity import measure_noise
from torch_ethos.quantize.tighten import tighten
from torch_ethos.quantize.weights import find_layers, watch_inputs, write_weights
from torch_ethos.samples import Samples
from torch_ethos.target import Target
from torch_ethos_dialect import ops
from torch_ethos_dialect.fixed_point import as_scale
from torch_ethos_dialect.graph import body
from torch_ethos_dialect.types import Quant, Value

if TYPE_CHECKING:
    from torch_ethos.quantize import Quantize


def quantize(function: Any, target: Target, options: Quantize) -> None:
    block, samples = body(function), options.samples
    if isinstance(samples, str):
        samples = Samples.load(samples) if samples else Samples(noise_for(function))
    came_quantized = any(isinstance(op, ops.Pin) for op in block)
    if not came_quantized:
        centre_keys(function, samples.kept)
        equalize(function, samples.kept)

    seen = observe(function, samples.all_once())
    if came_quantized:
        bound_by_pins(block, seen)
    placement.tame_masks(block, seen)
    keep_poles_on_cpu(block, seen)
    placement.keep_exact_on_cpu(block, seen)
    values = separate_unlike_operands(placement.insert_edges(block, seen), seen)
    state = retype.state_pairs(function)
    groups = find_groups(values, list(state.values()), seen)
    ranges = {bits: ranges_for(values, seen, bits) for bits in (8, 16)}
    types = {(group, bits): _type_of(group, bits, ranges[bits]) for group in set(groups.values()) for bits in ranges}

    layers = find_layers(block, seen)
    watch_inputs(function, layers, samples.kept)
    widths = find_widths(block, groups, seen, json.loads(options.overrides or "{}"))
    noise = measure_noise(function, samples.kept, groups, types, layers)
    has_evidence = len(samples.kept) >= 8 and noise.is_known and not came_quantized  # enough to give anything up for
    if has_evidence:
        tighten(noise, groups, types)
    budget = Budget(block, widths, noise, target)
    if options.precision == "auto" and not came_quantized:
        budget.widen(options.accuracy or None)
        if has_evidence:
            budget.coarsen(layers, options.accuracy or None)
    else:
        for width in widths:
            width.settle(8 if options.precision == "int8" else 16)
    options.losses = budget.by_source()

    for value in values:
        retype.set_type(value, types[groups[value], groups[value].bits])
    retype.store_state_as_integers(function, state)
    for layer in layers:
        write_weights(layer)
    retype.conform(function)


def _type_of(group: Group, bits: int, ranges: dict[Value, Range]) -> Quant:
    if group.fixed:
        return group.fixed
    if group.scaled_from:
        source, factor = _type_of(group.scaled_from[0], bits, ranges), group.scaled_from[1]
        return Quant(source.bits, as_scale(source.scale * factor), source.zero_point)
    ends = np.array([ranges[value] for value in group.values])
    return covering(group, float(ends.min()), float(ends.max()), bits)
