"""Compiles PyTorch models for Arm's Ethos-U NPUs."""

import random
from importlib import import_module
from typing import TYPE_CHECKING, Any

from torch_ethos.errors import CompileError, InternalError, RunError

if TYPE_CHECKING:
    from torch_ethos.compiler import compile
    from torch_ethos.emulator.pte import emulate
    from torch_ethos.formats import Format, Pixels
    from torch_ethos.program import Program

__all__ = ["CompileError", "Format", "InternalError", "Pixels", "Program", "RunError", "compile", "emulate"]

# These import torch, which takes seconds that `--help` and most passes do not need.
_LAZY = {
    "compile": "compiler",
    "emulate": "emulator.pte",
    "Format": "formats",
    "Pixels": "formats",
    "Program": "program",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from torch_ethos.quiet import no_python_noise

    state = random.getstate()  # rich draws a number as it is imported
    with no_python_noise():
        globals()[name] = getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
    random.setstate(state)
    return globals()[name]
