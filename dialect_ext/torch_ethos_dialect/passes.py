"""Passes written in Python, run by MLIR's pass manager beside MLIR's own."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from torch_ethos_dialect.base import verify_variadic


@dataclass
class Pass:
    """Subclass it as a dataclass. The fields are the options, and `FoldAffine` is `--fold-affine`."""

    registry: ClassVar[dict[str, type[Pass]]] = {}
    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        cls.name = re.sub(r"(?<!^)(?=[A-Z])", "-", cls.__name__).lower()
        Pass.registry[cls.name] = cls

    def run(self, module: ir.Operation) -> None:
        raise NotImplementedError


# A step of a pipeline: one of ours, or MLIR's own in its textual form.
Step = Pass | str


def step_name(step: Step) -> str:
    return step.name if isinstance(step, Pass) else re.split(r"[{(]", step)[0]


def run_passes(
    module: ir.Module, steps: Sequence[Step], configure: Callable[[PassManager], None] | None = None
) -> None:
    """Runs the steps, verifying after each. An exception in a pass comes out as itself."""
    raised: list[BaseException] = []

    def entry(step: Pass) -> Callable[[ir.Operation, Any], None]:
        def run(op: ir.Operation, handle: Any) -> None:
            try:
                with ir.Location.unknown():
                    verify_variadic(op)
                    step.run(op)
            except BaseException as error:  # it cannot pass through MLIR's C++
                raised.append(error)
                handle.signal_pass_failure()

        return run

    manager = PassManager("builtin.module")
    if configure:
        configure(manager)
    for step in steps:
        if isinstance(step, Pass):
            manager.add(entry(step), type(step).__name__, step.name)
        else:
            manager.add(step)
    try:
        manager.run(module.operation)
    except ir.MLIRError:
        if not raised:
            raise
    if raised:
        raise raised.pop()
