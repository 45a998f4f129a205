"""The stages, in order."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch_mlir import ir

from torch_ethos import pipeline
from torch_ethos.assemble import assemble
from torch_ethos.capture.export import decompose, export
from torch_ethos.capture.graph import flatten
from torch_ethos.capture.importer import import_graph
from torch_ethos.capture.sources import module_names
from torch_ethos.convert.registry import conversions
from torch_ethos.errors import CompileError
from torch_ethos.fallback import refuse_cpu_ops
from torch_ethos.options import Options
from torch_ethos.program import Program
from torch_ethos.progress import progress_bar
from torch_ethos.quiet import no_python_noise
from torch_ethos.samples import CallReader, Samples, first_call
from torch_ethos.session import Session
from torch_ethos.target import DEFAULT_ACCELERATOR, Target
from torch_ethos_dialect.base import new_context
from torch_ethos_dialect.graph import functions

_one_at_a_time = threading.RLock()  # torch.export keeps global state


def compile(
    model: torch.nn.Module | ExportedProgram,
    calibration: Iterable[Any],
    target: str = DEFAULT_ACCELERATOR,
    *,
    system_config: str | None = None,
    memory_mode: str | None = None,
    vela_config: str | PathLike[str] | None = None,
    precision: str = "auto",
    accuracy_target: float | None = None,
    overrides: Mapping[str, str] | None = None,
    optimize: str = "balanced",
    require_npu: bool = False,
    dump_dir: str | PathLike[str] | None = None,
) -> Program:
    """Compiles `model` for an Ethos-U NPU. `docs/api.md` describes the options.

    `calibration` holds typical inputs, and its first sample fixes the shapes. The model is never changed.
    """
    if not isinstance(model, torch.nn.Module | ExportedProgram):
        raise CompileError(f"the model should be an nn.Module or an ExportedProgram, not {type(model).__name__}")
    system = Target.named(target, system_config, memory_mode, vela_config)
    options = Options(precision, accuracy_target, overrides or {}, optimize, require_npu)
    quantize = options.quantize_pass()
    steps, reader = pipeline.passes(quantize), CallReader(model)
    example, calibration = first_call(calibration, reader)

    with _one_at_a_time, no_python_noise(), progress_bar(len(steps) + 4) as announce:
        announce("capture")
        exported = model if isinstance(model, ExportedProgram) else export(model, *example)
        options.check_overrides(module_names(exported.graph))
        captured = flatten(decompose(exported, whole=conversions()))
        quantize.samples = Samples.read(calibration, reader, captured.interface)
        session = Session(quantize.samples, announce, Path(dump_dir) if dump_dir else None)
        with new_context(), ir.Location.unknown():
            module = import_graph(captured)
            system.attach(module.operation)
            session.run(module, steps)
            if require_npu:
                refuse_cpu_ops(functions(module.operation)[0])
            return assemble(module, captured, reader, options, quantize.losses, session)
