"""The facts about a compiled program."""

from __future__ import annotations

from dataclasses import dataclass

from torch_ethos.budget import Memory, in_units
from torch_ethos.report.accuracy import Evaluation
from torch_ethos.report.layers import Layer
from torch_ethos.target import Target
from torch_ethos_dialect.graph import Source

_POOR_DB = 18


@dataclass(frozen=True)
class CpuOp:
    """An operator that stays on the CPU."""

    name: str
    source: Source
    reason: str

    def __str__(self) -> str:
        return f"{self.name} in {self.source}: {self.reason}"


@dataclass(frozen=True)
class Report:
    """Cycles and time are Vela's estimates for the NPU alone. Sizes are in bytes."""

    target: Target
    delegates: int
    cycles: int
    sram: int
    flash: int
    cpu_ops: list[CpuOp]
    accuracy: Evaluation
    held_out: bool  # whether the accuracy is from samples that did not set the ranges
    accuracy_target: float | None
    layers: list[Layer]
    memory: Memory
    sram_limit: int | None
    flash_limit: int | None

    @property
    def seconds(self) -> float:
        return self.cycles / self.target.clock_hz

    @property
    def warning(self) -> str | None:
        worst, wanted = self.accuracy.sqnr_db, self.accuracy_target or _POOR_DB
        if worst >= wanted:
            return None
        verdict = f"is below the target of {wanted:g} dB" if self.accuracy_target else "is poor, and answers may change"
        return (
            f"{worst:.1f} dB {verdict}. Try more and more typical calibration samples, precision='int16', "
            "or int16 overrides for the layers that lose most. Ethos-U85 can widen attention too."
        )

    def table(self, most: int | None = None) -> str:
        """The layers, the slowest first."""
        rows = [f"{'Cycles':>12} {'SRAM':>11} {'Weights':>11} {'MACs':>5} {'Memory':>6}  Layer"]
        for layer in sorted(self.layers, key=lambda layer: -layer.cycles)[:most]:
            sizes = f"{layer.cycles:>12,} {in_units(layer.sram):>11} {in_units(layer.weight_bytes):>11}"
            rows.append(f"{sizes} {layer.mac_use:>5.0%} {layer.bandwidth_use:>6.0%}  {layer.source}")
        return "\n".join(rows)

    def __str__(self) -> str:
        target = self.target
        samples = "held-out samples" if self.held_out else "calibration samples; give 8 or more to hold some out"
        lossy = sorted((layer for layer in self.layers if layer.noise_share), key=lambda layer: -layer.noise_share)
        sections: dict[str, list[object]] = {
            "Target": [f"{target.name}, {target.system_config}, {target.memory_mode}"],
            "Cycles": [f"{self.cycles:,} (Vela's estimate)"],
            "Time": [f"{1000 * self.seconds:.3g} ms at {target.clock_hz / 1e6:g} MHz"],
            "SRAM": [
                f"{in_units(self.sram)} for the NPU; {in_units(self.memory.total)} of RAM with ExecuTorch's tensors"
            ],
            "Flash": [in_units(self.flash)],
            "Accuracy": [f"against the float model, on {self.accuracy.samples} {samples}", *self.accuracy.outputs],
            "Loses most": [f"{layer.source}: about {layer.noise_share:.0%} of the noise" for layer in lossy[:3]],
            "Warning": [self.warning] if self.warning else [],
            "Placement": [f"NPU delegates: {self.delegates}, CPU operators: {len(self.cpu_ops)}", *self.cpu_ops],
        }
        return "\n".join(
            f"{'' if n else label:<10} {row}" for label, rows in sections.items() for n, row in enumerate(rows)
        )
