"""The facts about a compiled program."""

from __future__ import annotations

from dataclasses import dataclass

from torch_ethos.report.accuracy import OutputAccuracy
from torch_ethos.target import Target
from torch_ethos_dialect.graph import Source


@dataclass(frozen=True)
class CpuOp:
    """An operator that stays on the CPU."""

    name: str
    source: Source
    reason: str

    def __str__(self) -> str:
        return f"{self.name} in {self.source}: {self.reason}"


def in_units(size: float) -> str:
    return f"{size / 2**20:.2f} MiB" if size >= 2**20 else f"{size / 2**10:.1f} KiB"


@dataclass(frozen=True)
class Report:
    """Cycles and time are Vela's estimates for the NPU alone. Sizes are in bytes."""

    target: Target
    delegates: int
    cycles: int
    sram: int
    flash: int
    cpu_ops: list[CpuOp]
    accuracy: list[OutputAccuracy]
    held_out: bool  # whether the accuracy is from samples that did not set the ranges

    @property
    def seconds(self) -> float:
        return self.cycles / self.target.clock_hz

    def __str__(self) -> str:
        target = self.target
        samples = "held-out samples" if self.held_out else "calibration samples; give 8 or more to hold some out"
        rows = [
            ("Target", f"{target.name}, {target.system_config}, {target.memory_mode}"),
            ("Cycles", f"{self.cycles:,} (Vela's estimate)"),
            ("Time", f"{1000 * self.seconds:.3g} ms at {target.clock_hz / 1e6:g} MHz"),
            ("SRAM", in_units(self.sram)),
            ("Flash", in_units(self.flash)),
            ("Accuracy", f"against the float model, on {samples}"),
            *(("", f"{output.name}: {output}") for output in self.accuracy),
            ("Placement", f"NPU delegates: {self.delegates}, CPU operators: {len(self.cpu_ops)}"),
            *(("", str(op)) for op in self.cpu_ops),
        ]
        return "\n".join(f"{label:<10} {text}" for label, text in rows)
