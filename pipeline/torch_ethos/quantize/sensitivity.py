"""How much noise each rounding adds to the model's outputs, relative to their size.

One backward pass from a random direction at the outputs serves every tensor at once: the square of gradient times
rounding error is, on average, that error's power at the outputs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import sqrt
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_ethos.quantize.groups import Group, same_type_operands, scaling_factor
from torch_ethos.quantize.observe import MASKED, runner, watch
from torch_ethos.quantize.placement import on_npu
from torch_ethos.quantize.weights import Layer
from torch_ethos_dialect import ops
from torch_ethos_dialect.graph import body, is_constant, producer, users
from torch_ethos_dialect.interpreter import number_values
from torch_ethos_dialect.types import Quant, Value, element, size

_PROBES = 12
CLIPS = (0.87, 0.75, 0.65, 0.55, 0.45)  # shares of an int8 range to try
_FEW = 2**12  # entries, over all probes, that say too little about a tensor's tails


@dataclass
class Noise:
    """Each is noise power over signal power."""

    activations: dict[tuple[Value, int], float] = field(default_factory=lambda: defaultdict(float))  # by width
    powers: dict[Value, float] = field(default_factory=lambda: defaultdict(float))  # of attention on these int8 values
    clipping: dict[Value, Any] = field(default_factory=dict)  # what saturating at each of CLIPS would add
    weights: dict[Layer, float] = field(default_factory=lambda: defaultdict(float))  # with all their levels
    is_known: bool = True

    def of(self, value: Value, bits: int) -> float:
        return self.activations.get((value, bits), 0) + (self.powers.get(value, 0) if bits == 8 else 0)


def _parts(value: Value) -> list[Value]:
    """An output, or the pieces that it is concatenated from: large ones must not hide the loss of small ones."""
    op = producer(value)
    if on_npu(op) and isinstance(op, ops.Cast | ops.Reshape | ops.Transpose | ops.Concat):
        inner = [part for x in op.operands if element(x) == "f32" for part in _parts(x)]
        return inner if len(inner) > 1 else [value]
    return [value]


def _judged(groups: Mapping[Value, Group]) -> dict[Value, float]:
    """What leaves the NPU or decides an integer, and how much each part of it counts."""
    shares: dict[Value, float] = {}
    for value in groups:
        if any(not on_npu(user) or user.result not in groups for user in users(value)):
            parts = [part for part in _parts(value) if not is_constant(part)]
            shares |= dict.fromkeys(parts, min(2 / max(len(parts), 1), 1))
    return shares


def _rounds(value: Value) -> bool:
    """Whether a new rounding happens here. A table's is counted at the rows that are picked from it."""
    op = producer(value)
    if isinstance(op, ops.Gather):
        return is_constant(op.table)
    if isinstance(op, ops.Const):
        return not any(isinstance(user, ops.Gather) for user in users(value))
    return not same_type_operands(op) and not scaling_factor(op)


def _power_by_channel(products: Tensor) -> float:
    """The errors of one channel may all have one sign, so they are summed before they are squared."""
    products = products.nan_to_num(0, 0, 0)
    return float(products.reshape(-1, products.shape[-1] if products.ndim else 1).sum(0).double().square().sum())


def measure_noise(
    function: Any,
    samples: Sequence[list[Tensor]],
    groups: Mapping[Value, Group],
    types: Mapping[tuple[Group, int], Quant],
    layers: Sequence[Layer],
) -> Noise:
    numbers, run, judged = number_values(body(function)), runner(function), _judged(groups)
    rounded = [value for value in groups if _rounds(value) and not groups[value].fixed and size(value)]
    layers = [layer for layer in layers if layer.inputs]
    results = {layer: [op.result for op in layer.uses] for layer in layers}
    attends = [op for op in map(producer, groups) if isinstance(op, ops.Attend)]
    wanted = [*rounded, *(x for layer in layers for x in [layer.uses[0].weight, *results[layer]])]
    wanted += [x for op in attends for x in (op.result, *op.operands)]
    watched, outside = {numbers[value] for value in [*wanted, *judged]}, set(numbers.values())
    outside -= {numbers[value] for value in groups}
    constants = run.function.constants  # type: ignore[attr-defined]
    tensors = {number: constants[number].requires_grad_() for number in watched & constants.keys()}

    def keep(number: int, tensor: Tensor) -> Tensor:
        if number in outside:
            return tensor.detach()
        if number in watched:
            tensors[number] = tensor = (
                tensor.view_as(tensor) if tensor.requires_grad else tensor.detach().requires_grad_()
            )
        return tensor

    noise, generator, probes = Noise(), torch.Generator().manual_seed(0), samples[:_PROBES]
    # An output's peaks may be what it is for, and an argmax is about nothing else.
    has_argmax = any(isinstance(op, ops.ArgMax) for op in body(function))
    whole = {groups[value] for value in (groups if has_argmax else judged)}
    signals = _signal_powers(function, probes, judged)
    for sample in probes if signals and wanted else ():
        with torch.inference_mode(False), torch.enable_grad():
            run(*(x.clone() for x in sample), observe=keep)
            ends = [tensors[numbers[value]] for value in signals]
            directions = [
                (2.0 * torch.randint(2, end.shape, generator=generator) - 1) * sqrt(judged[value] / signals[value])
                for value, end in zip(signals, ends, strict=True)
            ]
            sources = [tensors[numbers[x]] for x in wanted]
            try:
                found = torch.autograd.grad(ends, sources, directions, materialize_grads=True)
            except RuntimeError:  # the estimate only guides choices, and the accuracy is measured afterwards
                return Noise(is_known=False)
        gradients = dict(zip(wanted, found, strict=True))
        for value in rounded:
            real = tensors[numbers[value]].detach()
            for bits in (8, 16):
                kind = types[groups[value], bits]
                error = torch.fake_quantize_per_tensor_affine(real, kind.scale, kind.zero_point, *kind.limits) - real
                noise.activations[value, bits] += _power_by_channel(error.mul_(gradients[value]))
            if size(value) * len(probes) >= _FEW and not is_constant(value) and groups[value] not in whole:
                losses = _clipping(real, gradients[value], types[groups[value], 8])
                noise.clipping[value] = noise.clipping.get(value, 0) + losses
        for op in attends:
            scores, values, exact = (tensors[numbers[x]].detach() for x in (*op.operands, op.result))
            powers = ((scores - scores.amax(-1, True)).exp() * 255).round()
            error = powers @ values / powers.sum(-1, True) - exact
            noise.powers[op.values] += _power_by_channel(error * gradients[op.result])
        for layer in layers:
            noise.weights[layer] += _weight_noise(
                layer, gradients[layer.uses[0].weight], [gradients[y] for y in results[layer]]
            )
    return noise


def _clipping(real: Tensor, gradient: Tensor, kind: Quant) -> np.ndarray:
    """The range shrinks toward zero. What is clipped has one sign, so its effects may add up or not: both count."""
    low, high = kind.range
    far = ((real > high * CLIPS[-1]) | (real < low * CLIPS[-1])) & (gradient != 0)
    real, gradient, shares = real[far].clamp(low, high), gradient[far].nan_to_num(0, 0, 0), torch.tensor(CLIPS)[:, None]
    effects = (real.clamp(low * shares, high * shares) - real) * gradient
    return (effects.square().sum(1) + effects.sum(1).square()).double().numpy()


def _signal_powers(function: Any, samples: Sequence[list[Tensor]], judged: Mapping[Value, float]) -> dict[Value, float]:
    powers = dict.fromkeys(judged, 0.0)

    def adder(value: Value) -> Any:
        def add(tensor: Tensor) -> None:
            powers[value] += float(tensor.masked_fill(tensor < MASKED * 1e4, 0).double().square().sum())

        return add

    watch(function, samples, {value: adder(value) for value in judged})
    return {value: power for value, power in powers.items() if 1e-30 < power < 1e60}


def _weight_noise(layer: Layer, gradient: Tensor, result_gradients: list[Tensor]) -> float:
    """The bias makes up for the error at the mean input, so that part of the gradient does not count."""
    assert layer.inputs
    along_bias = sum(g.flatten(0, 2).sum(0) for g in result_gradients)
    centred = (gradient.flatten(1) - along_bias[:, None] * layer.inputs.mean).nan_to_num(0, 0, 0)  # type: ignore[index]
    return float(centred.square().sum(1).double().numpy() @ layer.scales**2) / 12 * layer.inputs.noise_left
