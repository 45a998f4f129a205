"""Cost and error for each layer and source line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torch_ethos.backend.profile import Operation
from torch_ethos.target import Target
from torch_ethos_dialect.graph import Source


@dataclass(frozen=True)
class Layer:
    """The work of one module at one source line. Cycles are Vela's estimates, and sizes are in bytes."""

    source: Source
    operations: str
    cycles: int
    sram: int  # in use while it runs
    weight_bytes: int
    mac_use: float  # 1 at the limit of the MAC array
    bandwidth_use: float  # 1 at the limit of its busiest memory
    noise_share: float  # of the outputs' estimated quantization noise


def layers_of(operations: Sequence[Operation], losses: Mapping[Source, float], target: Target) -> list[Layer]:
    """In the order in which they start."""
    steps: dict[Source, list[Operation]] = {}
    for operation in operations:
        steps.setdefault(operation.source, []).append(operation)
    layers = []
    for source in {**steps, **losses}:
        own = steps.get(source, [])
        cycles = sum(step.cycles for step in own)
        layers.append(
            Layer(
                source,
                ", ".join(dict.fromkeys(step.kind for step in own)),
                cycles,
                max((step.sram for step in own), default=0),
                sum(step.weight_bytes for step in own),
                sum(step.macs for step in own) / target.macs / max(cycles, 1),
                sum(step.memory_cycles for step in own) / max(cycles, 1),
                losses.get(source, 0) / (sum(losses.values()) or 1),
            )
        )
    return layers
