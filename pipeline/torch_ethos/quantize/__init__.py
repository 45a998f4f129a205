"""Chooses a `!quant.uniform` type for every float tensor on the NPU."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from torch_mlir import ir

from torch_ethos.errors import CompileError
from torch_ethos.target import Target
from torch_ethos_dialect.graph import Source, functions
from torch_ethos_dialect.passes import Pass


@dataclass
class Quantize(Pass):
    """Calibrates and quantizes. `samples` names the .npz of a dump; without one, it calibrates on seeded noise."""

    samples: Any = ""
    precision: str = "auto"
    accuracy: float = 0.0  # the SQNR to aim for, in dB; 0 weighs accuracy against cycles
    overrides: str = ""  # as JSON, from module names to precisions

    def __post_init__(self) -> None:
        if self.precision not in ("auto", "int8", "int16"):
            raise CompileError(f"unknown precision {self.precision!r}; choose auto, int8 or int16")
        if not isinstance(self.accuracy, int | float) or not 0 <= self.accuracy <= 100:
            raise CompileError(f"the accuracy target is in dB, from 0 to 100, not {self.accuracy!r}")
        if self.accuracy and self.precision != "auto":
            raise CompileError(
                f"an accuracy target needs precision='auto', as {self.precision} leaves nothing to choose"
            )
        self.losses: dict[Source, float] = {}  # once it has run: each source's estimated noise over the outputs' power

    def run(self, module: ir.Operation) -> None:
        from torch_ethos.quantize.quantizer import quantize

        quantize(functions(module)[0], Target.of(module), self)
