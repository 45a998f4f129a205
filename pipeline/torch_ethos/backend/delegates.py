"""From a TOSA function to a delegate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from math import prod

from torch_ethos.backend.arena import Search
from torch_ethos.backend.profile import Buffer, Operation, buffers, operations
from torch_ethos.backend.serialize import Serialized, ToolError
from torch_ethos.backend.vela import Compiled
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
    operations: list[Operation] = field(repr=False)
    buffers: list[Buffer] = field(repr=False)  # in SRAM
    scratch_buffers: list[Buffer] = field(repr=False)  # the same, unless SRAM is only a cache


class WrongResult(ToolError):
    """Vela has compiled a program that does not compute what its TOSA says."""

    def __init__(self, problem: str, compiled: Compiled) -> None:
        super().__init__(problem)
        self.compiled = compiled


def compile_delegate(
    serialized: Serialized, target: Target, goal: str, fault: Callable[[Compiled], str | None], *limits: int | None
) -> Delegate:
    """`fault` says what is wrong with a result of Vela's, if anything. The limits are on RAM and on flash."""
    search = Search(serialized.tosa, target)
    compiled = best = search.best(goal, *limits)
    if problem := fault(best):
        right = (other for other in search.others(*limits) if other.blob != best.blob and not fault(other))
        if (compiled := next(right, best)) is best:
            raise WrongResult(problem, best)
    _check_ports(compiled, serialized)
    steps, blob = operations(compiled, serialized), compiled.blob
    sizes = compiled.cycles, compiled.sram, blob.size
    tensors = buffers(compiled, steps), buffers(compiled, steps, target.memory_of("arena"))
    return Delegate(serialized.tosa, compiled.arguments, *sizes, blob, compiled.fast_scratch, steps, *tensors)


def _check_ports(compiled: Compiled, serialized: Serialized) -> None:
    """The runtime copies by position and checks nothing, so a dropped or resized port would pass unnoticed."""
    ports = [[(prod(p.shape), p.element_size) for p in side] for side in (compiled.blob.inputs, compiled.blob.outputs)]
    if ports != [serialized.inputs, serialized.outputs]:
        raise ToolError(f"Vela changed the inputs and outputs from {serialized.inputs, serialized.outputs} to {ports}")
