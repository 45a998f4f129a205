"""Spends cycles where they buy the most accuracy, and takes them back where that costs almost none."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import log10
from typing import Any, NamedTuple

import torch
from torch_mlir import ir

from torch_ethos import costs
from torch_ethos.quantize.groups import Group
from torch_ethos.quantize.observe import Observations
from torch_ethos.quantize.placement import on_npu
from torch_ethos.quantize.poles import is_rough
from torch_ethos.quantize.sensitivity import Noise
from torch_ethos.quantize.weights import Layer
from torch_ethos.target import Target
from torch_ethos_dialect import ops
from torch_ethos_dialect.build import unreshaped
from torch_ethos_dialect.graph import Source, is_constant, producer, users
from torch_ethos_dialect.interpreter import map_function
from torch_ethos_dialect.types import Value, size

# Up to each SQNR, in dB, a wider tensor must gain this many dB for each 1% that it adds to the cycles.
_PRICES = ((22.0, 0.02), (28.0, 0.15), (36.0, 1.5))
_DOUBLING = 40  # the largest tensor counts as this many percent of the cycles
_MARGIN_DB = 1.5  # over a user's target, as the noise is an estimate
_NEGLIGIBLE = 0.2  # the share of noise that coarser weights may add
_AMPLE = 10 ** (-42 / 10)  # noise that is always acceptable
_LARGE_TABLE = 2**18


@dataclass(eq=False)
class Width:
    """Tensors that are all int8 or all int16."""

    groups: list[Group]
    is_settled: bool = False

    @property
    def values(self) -> list[Value]:
        return [value for group in self.groups for value in group.values]

    @property
    def bits(self) -> int:
        return self.groups[0].bits

    def settle(self, bits: int) -> None:
        if not self.is_settled:
            self.is_settled = True
            for group in self.groups:
                group.bits = bits


def find_widths(
    block: ir.Block, groups: Mapping[Value, Group], seen: Observations, overrides: Mapping[str, str]
) -> list[Width]:
    """Settles those that the model or the user leaves no choice for. The first to speak wins."""
    widths = {id(group.peers): Width(group.peers) for group in groups.values()}
    operators = list(filter(on_npu, block))

    def settle(values: Iterable[Value], bits: int) -> None:
        for value in values:
            if value in groups:
                widths[id(groups[value].peers)].settle(bits)

    for value, group in groups.items():
        if group.fixed:
            settle([value], max(peer.fixed.bits for peer in group.peers if peer.fixed))
    for pattern in sorted(overrides, key=len, reverse=True):
        for op in operators:
            if Source.at(op.location).is_within(pattern):
                settle([*op.operands, op.result], int(overrides[pattern].removeprefix("int")))
    for op in operators:
        if isinstance(op, ops.ArgMax | ops.Compare | ops.Round) or (isinstance(op, ops.Map) and is_rough(op, seen)):
            settle(op.operands, 16)  # a gradient does not show what rounding does to a step
        if isinstance(op, ops.Map) and not _has_gradient(op):
            settle(op.operands, 16)
        elif isinstance(op, ops.Map) and isinstance(total := producer(unreshaped(op.x)), ops.Reduce):
            settle([total.x] if isinstance(producer(unreshaped(total.x)), ops.Map) else [], 16)  # as in a p-norm
        if isinstance(op, ops.Norm) and op.x.type.shape[op.axis] <= 2:
            settle(op.operands, 16)  # it gives only a sign, which is a step too
        if isinstance(op, ops.Gather) and is_constant(op.table) and size(op.table) > _LARGE_TABLE:
            settle([op.table], 8)
    return list(widths.values())


def _has_gradient(op: ops.Map) -> bool:
    with torch.inference_mode(False), torch.enable_grad():
        return map_function(op)(torch.ones(1, requires_grad=True)).requires_grad


def _extra_cycles(op: Any, inside: set[Value], target: Target) -> float:
    """What `op` takes longer once the tensors `inside` are int16."""
    compute = costs.compute_cycles(op, target)
    if isinstance(op, ops.Conv) and op.x in inside:
        return max(2 * compute - costs.cycles(op, target), size(op.x) / 16) + 0.05 * compute
    if isinstance(op, ops.MatMul) or (isinstance(op, ops.Attend) and op.values in inside):
        return (
            compute * (1 if target.is_u85 else 2.2)
            if inside.intersection(op.operands)
            else size(op.result) * 16 / target.macs
        )
    traffic = sum(size(value) for value in [*op.operands, op.result] if value in inside)
    return min(compute, traffic * 24 / min(target.macs, 256))  # a larger NPU waits for its SRAM


class _Offer(NamedTuple):
    """What making a width int16 brings and costs."""

    width: Width
    gain: float
    cycles: float  # in percent
    sram: float  # as so many percent of the cycles, where a tensor would become the largest


class Budget:
    """The estimated noise of the choices so far."""

    def __init__(self, block: ir.Block, widths: Sequence[Width], noise: Noise, target: Target) -> None:
        self.widths, self.noise, self.target = widths, noise, target
        self.cycles = max(sum(costs.cycles(op, target) for op in filter(on_npu, block)), 1)
        self.largest = max((size(v) for width in widths for v in width.values if not is_constant(v)), default=1)

    def _noise_of(self, width: Width, bits: int) -> float:
        return sum(self.noise.of(value, bits) for value in width.values)

    def _total(self) -> float:
        return sum(self._noise_of(width, width.bits) for width in self.widths) + sum(self.noise.weights.values())

    def _offer(self, width: Width) -> _Offer:
        inside = set(width.values)
        touching = dict.fromkeys(op for value in width.values for op in [producer(value), *users(value)] if on_npu(op))
        cycles = sum(_extra_cycles(op, inside, self.target) for op in touching)
        growth = max((2 * size(value) - self.largest for value in inside if not is_constant(value)), default=0)
        gain = self._noise_of(width, 8) - self._noise_of(width, 16)
        return _Offer(
            width, gain, 100 * cycles / self.cycles + 1e-3, _DOUBLING * max(growth, 0) / max(self.largest, 2**15)
        )

    def widen(self, target_db: float | None) -> None:
        offers = [self._offer(width) for width in self.widths if not width.is_settled]
        offers = sorted((offer for offer in offers if offer.gain > 0), key=lambda offer: -offer.gain / offer.cycles)
        prices = _PRICES if target_db is None else ((target_db + _MARGIN_DB, 1e-4),)
        # Among many equal sources none gains much alone, so take the best of all prefixes. SRAM grows only once.
        start = self._total()
        best, taken = _worth(start, prices), offers[:0]
        for sram in sorted({0.0, *(offer.sram for offer in offers)}):
            fitting, total, spent = [offer for offer in offers if offer.sram <= sram], start, sram
            for count, offer in enumerate(fitting, 1):
                total, spent = total - offer.gain, spent + offer.cycles
                if (worth := _worth(total, prices) - spent) > best:
                    best, taken = worth, fitting[:count]
        for offer in taken:
            offer.width.settle(16)

    def coarsen(self, layers: Sequence[Layer], target_db: float | None) -> None:
        """Vela entropy-codes weights, so a layer that waits for flash runs faster with fewer levels."""
        total = self._total()
        allowed = max(total * _NEGLIGIBLE, _AMPLE - total)
        if target_db is not None:
            allowed = min(allowed, 10 ** (-(target_db + _MARGIN_DB) / 10) - total)
        offers = []
        for layer in (layer for layer in layers if self.noise.weights.get(layer)):
            op = layer.uses[0]
            fetch, compute = costs.fetch_cycles(op, self.target), costs.compute_cycles(op, self.target)
            for halves in range(1, 7):  # of a bit, out of about seven
                saved = fetch / 14 * len(layer.uses) if fetch * (1 - halves / 14) > 0.6 * compute else 0
                if saved > self.cycles / 2000:
                    offers.append((self.noise.weights[layer] * 2 ** (halves - 1), saved, layer))
        for added, _, layer in sorted(offers, key=lambda offer: offer[0] / offer[1]):
            if added <= allowed:
                allowed, layer.levels = allowed - added, layer.levels / 2**0.5
                self.noise.weights[layer] += added

    def by_source(self) -> dict[Source, float]:
        """Where the noise comes from."""
        shares: dict[Source, float] = {}
        rounded = [(producer(v), self.noise.of(v, w.bits)) for w in self.widths for v in w.values]
        for op, amount in [*rounded, *((layer.uses[0], amount) for layer, amount in self.noise.weights.items())]:
            source = Source.at(op.location)
            shares[source] = shares.get(source, 0) + amount
        return {source: amount for source, amount in shares.items() if amount}


def _worth(noise: float, prices: Sequence[tuple[float, float]]) -> float:
    """Of an accuracy, in percent of the cycles."""
    decibels, worth, floor = -10 * log10(max(noise, 1e-12)), 0.0, -1000.0
    for ceiling, price in prices:
        worth, floor = worth + (min(max(decibels, floor), ceiling) - floor) / price, ceiling
    return worth
