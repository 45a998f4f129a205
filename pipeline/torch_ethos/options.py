"""The choices that users can make, checked before any work starts."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches

from torch_ethos.backend.arena import GOALS
from torch_ethos.errors import CompileError
from torch_ethos.quantize import Quantize
from torch_ethos_dialect.graph import Source


@dataclass(frozen=True)
class Options:
    precision: str = "auto"
    accuracy_target: float | None = None
    overrides: Mapping[str, str] = field(default_factory=dict)
    optimize: str = "balanced"
    require_npu: bool = False

    def __post_init__(self) -> None:
        if self.optimize not in GOALS:
            raise CompileError(f"unknown goal {self.optimize!r} for optimize; choose one of {', '.join(GOALS)}")
        if not isinstance(self.overrides, Mapping) or not all(
            isinstance(name, str) and precision in ("int8", "int16") for name, precision in self.overrides.items()
        ):
            raise CompileError(f"overrides should map module names to 'int8' or 'int16', but is {self.overrides!r}")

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
