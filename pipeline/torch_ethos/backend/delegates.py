"""From a TOSA function to a delegate."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import prod

from torch_ethos.backend.serialize import Serialized, ToolError
from torch_ethos.backend.vela import Compiled, largest_arena, run_vela
from torch_ethos.blob import Blob
from torch_ethos.target import Target


@dataclass(frozen=True)
class Delegate:
    """One stretch of the program on the NPU. Cycles are Vela's estimate; sizes are in bytes."""

    tosa: bytes = field(repr=False)
    vela_args: list[str]
    cycles: int
    sram: int
    flash: int
    blob: Blob = field(repr=False)
    fast_scratch: int


def compile_delegate(serialized: Serialized, target: Target) -> Delegate:
    compiled = run_vela(serialized.tosa, target, largest_arena(target))
    _check_ports(compiled, serialized)
    blob = compiled.blob
    return Delegate(
        serialized.tosa,
        compiled.arguments,
        compiled.cycles,
        compiled.sram,
        len(blob.pack()),
        blob,
        compiled.fast_scratch,
    )


def _check_ports(compiled: Compiled, serialized: Serialized) -> None:
    """The runtime copies by position and checks nothing, so a dropped or resized port would pass unnoticed."""
    ports = [[(prod(p.shape), p.element_size) for p in side] for side in (compiled.blob.inputs, compiled.blob.outputs)]
    if ports != [serialized.inputs, serialized.outputs]:
        raise ToolError(f"Vela changed the inputs and outputs from {serialized.inputs, serialized.outputs} to {ports}")
