"""Chooses a `!quant.uniform` type for every float tensor on the NPU."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from torch_mlir import ir

from torch_ethos.errors import CompileError
from torch_ethos.target import Target
from torch_ethos_dialect.graph import functions
from torch_ethos_dialect.passes import Pass


@dataclass
class Quantize(Pass):
    """Calibrates and quantizes. `samples` names the .npz of a dump; without one, it calibrates on seeded noise."""

    samples: Any = ""
    precision: str = "int8"

    def __post_init__(self) -> None:
        if self.precision not in ("int8", "int16"):
            raise CompileError(f"unknown precision {self.precision!r}; choose int8 or int16")

    def run(self, module: ir.Operation) -> None:
        from torch_ethos.quantize.quantizer import quantize

        quantize(functions(module)[0], Target.of(module), self)
