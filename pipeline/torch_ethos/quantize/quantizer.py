"""The steps of quantization, in order."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from torch_ethos.quantize import placement, retype
from torch_ethos.quantize.groups import Group, find_groups, separate_unlike_operands
from torch_ethos.quantize.observe import noise_for, observe
from torch_ethos.quantize.ranges import Range, ranges_for
from torch_ethos.quantize.weights import least_scales, weight_scales
from torch_ethos.samples import Samples
from torch_ethos.target import Target
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.fixed_point import as_scale, quant_for
from torch_ethos_dialect.graph import array, body
from torch_ethos_dialect.rewrite import building_before
from torch_ethos_dialect.types import Quant, Value, is_quantized, quant_of

if TYPE_CHECKING:
    from torch_ethos.quantize import Quantize


def quantize(function: Any, target: Target, options: Quantize) -> None:
    block, samples = body(function), options.samples
    if isinstance(samples, str):
        samples = Samples.load(samples) if samples else Samples(noise_for(function))
    seen = observe(function, samples.all_once())
    placement.tame_masks(block, seen)
    placement.keep_exact_on_cpu(block, seen)
    values = separate_unlike_operands(placement.insert_edges(block, seen), seen)
    state = retype.state_pairs(function)
    groups = find_groups(values, list(state.values()), seen)
    ranges = {bits: ranges_for(values, seen, bits) for bits in (8, 16)}
    came_quantized = any(isinstance(op, ops.Pin) for op in block)
    for group in groups.values():
        pinned = [peer.fixed.bits for peer in group.peers if peer.fixed]
        group.bits = max(pinned) if pinned else 16 if options.precision == "int16" or came_quantized else 8
    for op in block:
        if isinstance(op, ops.ArgMax | ops.Compare | ops.Round) and op.operands[0] in groups:
            for group in groups[op.operands[0]].peers:
                group.bits = 16
    types = {group: _type_of(group, ranges) for group in dict.fromkeys(groups.values())}
    for value in values:
        retype.set_type(value, types[groups[value]])
    retype.store_state_as_integers(function, state)
    for op in list(block):
        if isinstance(op, ops.Conv) and is_quantized(op.x):
            weight, x, result = array(op.weight), quant_of(op.x), quant_of(op.result)
            least = least_scales(array(op.bias), x, result)
            scales = weight_scales(weight.reshape(len(weight), -1), least, result.scale / x.scale / 4)
            kind = Quant(8, 0.0, 0, tuple(map(as_scale, scales)))
            with building_before(op):
                op.operands[1] = build.const(kind.quantize(weight), kind)
    retype.conform(function, target)


def _type_of(group: Group, ranges: dict[int, dict[Value, Range]]) -> Quant:
    if group.fixed:
        return group.fixed
    if group.scaled_from:
        source, factor = _type_of(group.scaled_from[0], ranges), group.scaled_from[1]
        return Quant(source.bits, as_scale(source.scale * factor), source.zero_point)
    ends = np.array([ranges[group.bits][value] for value in group.values])
    return quant_for(float(ends.min()), float(ends.max()), group.bits)
