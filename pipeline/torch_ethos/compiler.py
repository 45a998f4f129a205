"""The stages, in order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch_mlir import ir

from torch_ethos import pipeline
from torch_ethos.assemble import Job, assemble
from torch_ethos.boundary import in_formats
from torch_ethos.budget import parse_size
from torch_ethos.capture.export import decompose, export
from torch_ethos.capture.graph import flatten
from torch_ethos.capture.importer import import_graph
from torch_ethos.capture.sources import module_names
from torch_ethos.convert.registry import conversions
from torch_ethos.errors import CompileError
from torch_ethos.formats import formats_as_text
from torch_ethos.isolation import float32_by_default, isolated, mode_of
from torch_ethos.limits import Tally, check_graph, check_weights
from torch_ethos.options import Options
from torch_ethos.program import Program
from torch_ethos.progress import progress_bar
from torch_ethos.samples import CallReader, Samples, first_call
from torch_ethos.session import Session
from torch_ethos.target import DEFAULT_ACCELERATOR, Target
from torch_ethos_dialect.base import new_context
from torch_ethos_dialect.passes import Step

_DOUBTFUL_DB, _WORTH_INT16_DB = 20, 3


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
    sram_limit: int | str | None = None,
    flash_limit: int | str | None = None,
    io: str = "model",
    inputs: Mapping[str | int, Any] | None = None,
    outputs: Mapping[str | int, Any] | None = None,
    edge_kernels: str = "portable",
    passes: Mapping[str, Step | Sequence[Step]] | None = None,
    dump_dir: str | PathLike[str] | None = None,
) -> Program:
    """Compiles `model` for an Ethos-U NPU. `docs/api.md` describes the options.

    `calibration` holds typical inputs, and its first sample fixes the shapes. The model is never changed.
    """
    if not isinstance(model, torch.nn.Module | ExportedProgram):
        raise CompileError(f"the model should be an nn.Module or an ExportedProgram, not {type(model).__name__}")
    system = Target.named(target, system_config, memory_mode, vela_config)
    options = Options(
        precision=precision,
        accuracy_target=accuracy_target,
        overrides=overrides or {},
        optimize=optimize,
        require_npu=require_npu,
        sram_limit=parse_size(sram_limit, "sram_limit"),
        flash_limit=parse_size(flash_limit, "flash_limit"),
        io=io,
        inputs=inputs or {},
        outputs=outputs or {},
        edge_kernels=edge_kernels,
        passes=pipeline.checked(passes or {}),
    )
    check_weights(model)
    reader = CallReader(model)

    with isolated(), progress_bar(len(pipeline.passes(added=options.passes)) + 3) as announce:
        announce("capture")
        example, calibration = first_call(calibration, reader)
        with mode_of(model):
            exported = model if isinstance(model, ExportedProgram) else export(model, *example, Tally())
            check_graph(exported)
            options.check_overrides(module_names(exported.graph))
            captured = flatten(decompose(exported, whole=conversions()))
        job = Job(captured, reader, Samples.read(calibration, reader, captured.interface), system, options)
        program = _build(job, announce, Path(dump_dir) if dump_dir else None)
        return _or_all_int16(program, job, announce) if _deserves_a_second_try(program, options) else program


def _build(job: Job, announce: Callable[[str], None], dump_dir: Path | None) -> Program:
    inputs, outputs = job.options.formats(job.captured.interface)
    quantize = job.options.quantize_pass()
    quantize.samples = job.samples.mapped(partial(in_formats, inputs))
    session = Session(quantize.samples, announce, dump_dir)
    with float32_by_default(job.captured.graph), new_context(), ir.Location.unknown():
        module = import_graph(job.captured)
        job.target.attach(module.operation)
        added = job.options.passes
        steps = pipeline.passes(quantize, formats_as_text(inputs), formats_as_text(outputs), added)
        session.run(module, steps, [step for group in added.values() for step in group])
        return assemble(module, job, quantize.losses, session)


def _deserves_a_second_try(program: Program, options: Options) -> bool:
    """Automatic precision goes by gradients, which miss what a saturated softmax or a step makes of small errors."""
    accuracy = program.report.accuracy
    is_poor = accuracy.sqnr_db < (options.accuracy_target or _DOUBTFUL_DB)
    return options.precision == "auto" and is_poor and all(output.is_float for output in accuracy.outputs)


def _or_all_int16(first: Program, job: Job, announce: Callable[[str], None]) -> Program:
    try:
        wide = _build(
            replace(job, options=replace(job.options, precision="int16", accuracy_target=None)), announce, None
        )
    except CompileError:  # it may not fit
        return first
    wide.report = replace(wide.report, accuracy_target=job.options.accuracy_target)
    return wide if wide.report.accuracy.sqnr_db > first.report.accuracy.sqnr_db + _WORTH_INT16_DB else first
