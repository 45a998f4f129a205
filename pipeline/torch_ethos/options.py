"""The choices that users can make, checked before any work starts."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from torch_ethos.backend.arena import GOALS
from torch_ethos.boundary import formats_for
from torch_ethos.errors import CompileError
from torch_ethos.formats import Format
from torch_ethos.interface import Interface
from torch_ethos.quantize import Quantize
from torch_ethos_dialect.graph import Source
from torch_ethos_dialect.passes import Step

_CHOICES = {"optimize": GOALS, "io": ("model", "integer"), "edge_kernels": ("portable", "cortex_m")}


@dataclass(frozen=True)
class Options:
    precision: str = "auto"
    accuracy_target: float | None = None
    overrides: Mapping[str, str] = field(default_factory=dict)
    optimize: str = "balanced"
    require_npu: bool = False
    sram_limit: int | None = None
    flash_limit: int | None = None
    io: str = "model"
    inputs: Mapping[str | int, Any] = field(default_factory=dict)
    outputs: Mapping[str | int, Any] = field(default_factory=dict)
    edge_kernels: str = "portable"
    passes: Mapping[str, list[Step]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise CompileError(f"unknown value {getattr(self, name)!r} for {name}; choose {' or '.join(choices)}")
        if not isinstance(self.inputs, Mapping) or not isinstance(self.outputs, Mapping):
            raise CompileError("inputs and outputs should map names or numbers to formats, as in {0: 'nhwc'}")
        if not isinstance(self.overrides, Mapping) or not all(
            isinstance(name, str) and precision in ("int8", "int16") for name, precision in self.overrides.items()
        ):
            raise CompileError(f"overrides should map module names to 'int8' or 'int16', but is {self.overrides!r}")
        self.quantize_pass()

    @property
    def goal(self) -> str:
        """Under a budget, SRAM that is left over is worth nothing."""
        return "speed" if self.sram_limit and self.optimize == "balanced" else self.optimize

    def formats(self, interface: Interface) -> tuple[list[Format], list[Format]]:
        sides = (
            formats_for(interface.inputs, self.inputs, "input"),
            formats_for(interface.outputs, self.outputs, "output"),
        )
        inputs, outputs = ([replace(f, integer=f.integer or self.io == "integer") for f in side] for side in sides)
        return inputs, outputs

    def quantize_pass(self) -> Quantize:
        overrides = json.dumps(dict(self.overrides)) if self.overrides else ""
        return Quantize(precision=self.precision, accuracy=self.accuracy_target or 0.0, overrides=overrides)

    def check_overrides(self, modules: Collection[str]) -> None:
        for pattern in self.overrides:
            if not any(Source(module).is_within(pattern) for module in modules):
                nearest = get_close_matches(pattern, modules, cutoff=0.3) or sorted(modules)[:3]
                raise CompileError(
                    f"the override {pattern!r} names no module that the model runs; the nearest are {nearest}"
                )
