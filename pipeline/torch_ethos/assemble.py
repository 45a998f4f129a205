"""From the lowered module to a `Program`: delegates within the budget, the `.pte`, and a measurement of the result."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch_mlir import ir

from torch_ethos import budget
from torch_ethos.backend.delegates import Delegate, WrongResult, compile_delegate
from torch_ethos.backend.pte import with_cortex_m_kernels, write_pte
from torch_ethos.backend.serialize import Serialized, ToolError, serialize
from torch_ethos.backend.vela import largest_arena, vela_arguments
from torch_ethos.boundary import Port, ports_of, with_ports
from torch_ethos.capture.graph import Captured
from torch_ethos.emulator.check import SelfCheck
from torch_ethos.errors import RunError
from torch_ethos.fallback import check_kernels, cpu_ops, refuse_conversions, refuse_cpu_ops
from torch_ethos.interface import Interface, Stateful
from torch_ethos.options import Options
from torch_ethos.program import Program
from torch_ethos.report.comparison import Comparison
from torch_ethos.report.layers import layers_of
from torch_ethos.report.summary import Report
from torch_ethos.runtime.reference import ReferenceDelegate
from torch_ethos.samples import CallReader, Samples
from torch_ethos.session import Session, internal_error, save_reproducer
from torch_ethos.target import Target
from torch_ethos_dialect import ops
from torch_ethos_dialect.aten import torch_dtype
from torch_ethos_dialect.graph import Source, body, functions, terminator
from torch_ethos_dialect.interpreter import Interpreter
from torch_ethos_dialect.state import initial_state
from torch_ethos_dialect.types import element, shape


@dataclass(frozen=True)
class Job:
    """What stays the same throughout a compile."""

    captured: Captured
    reader: CallReader
    samples: Samples  # in the model's own form
    target: Target
    options: Options


def assemble(module: ir.Module, job: Job, losses: Mapping[Source, float], session: Session) -> Program:
    (main, *bodies), options, model_interface = functions(module.operation), job.options, job.captured.interface
    if options.require_npu or options.io == "integer":
        refuse_cpu_ops(main)
    input_formats, output_formats = options.formats(model_interface)
    inputs = ports_of(model_interface.inputs, input_formats, list(body(main).arguments))
    outputs = ports_of(model_interface.outputs, output_formats, list(terminator(body(main)).operands))
    refuse_conversions(main, inputs, input_formats)
    example = [port.encode(x) for port, x in zip(inputs, job.samples.kept[0], strict=True)]

    serialized = [serialize(function) for function in bodies]
    calls = [op for op in body(main) if isinstance(op, ops.Delegate)]
    references = {call.callee: _reference(call, each.tosa) for call, each in zip(calls, serialized, strict=True)}
    run = Stateful(Interpreter(body(main), references), list(initial_state(main).values()))
    check_kernels(main, run.fresh(), example)

    session.announce("measure accuracy")
    checks = {name: SelfCheck(references[name], f, job.target) for name, f in zip(references, bodies, strict=True)}
    watched = Interpreter(body(main), checks)

    def comparison(function: Callable[..., Sequence[Tensor]]) -> Comparison:
        model = Stateful(job.captured.graph, list(job.captured.state.values()))
        program = Stateful(partial(_as_the_model, function, inputs, outputs), run.initial)
        return Comparison(model_interface, job.reader, model, program)

    judged = job.samples.held_out or job.samples.kept[:4]
    accuracy = comparison(watched).on_tensors((sample, None) for sample in judged)
    if any(x.is_floating_point() and x.numel() > 1 and x.min() == x.max() for x in judged[-1]):
        with suppress(RunError, RuntimeError, IndexError):  # noise may be no valid input
            watched(*map(Port.encode, inputs, map(_with_noise, judged[-1])), *run.initial)

    session.announce("vela")
    interface, constants = with_ports(model_interface, inputs, outputs), _constant_methods(inputs, outputs)
    pte, delegates, memory = _within_budget(main, interface, serialized, [*checks.values()], constants, job)
    report = Report(
        job.target,
        len(delegates),
        sum(delegate.cycles for delegate in delegates),
        max((delegate.sram for delegate in delegates), default=0),
        len(pte),
        cpu_ops(main),
        accuracy,
        bool(job.samples.held_out),
        options.accuracy_target,
        layers_of([step for delegate in delegates for step in delegate.operations], losses, job.target),
        memory,
        options.sram_limit,
        options.flash_limit,
    )
    unwatched = comparison(run.function)  # it holds no IR
    return Program(pte, delegates, report, inputs, outputs, example, interface, run, unwatched, [*references.values()])


def _as_the_model(
    function: Callable[..., Sequence[Tensor]], inputs: Sequence[Port], outputs: Sequence[Port], *tensors: Tensor
) -> list[Tensor]:
    """Calls `function` with tensors in the model's form. The state goes through as it is."""
    results = function(*map(Port.encode, inputs, tensors), *tensors[len(inputs) :])
    return [*map(Port.decode, outputs, results), *results[len(outputs) :]]


def _with_noise(x: Tensor) -> Tensor:
    """On an input that is the same everywhere, Vela's check would not see data read from the wrong place."""
    noise = torch.rand(x.shape, generator=torch.Generator().manual_seed(0))
    return (x - noise).to(x.dtype) if x.is_floating_point() else x


def _within_budget(
    main: Any,
    interface: Interface,
    serialized: Sequence[Serialized],
    checks: Sequence[SelfCheck],
    constants: dict[str, Any],
    job: Job,
) -> tuple[bytes, list[Delegate], budget.Memory]:
    options, target = job.options, job.target
    most_ram = most_flash = None
    if options.sram_limit or options.flash_limit:  # what ExecuTorch needs does not depend on the blobs
        empty, planned = write_pte(main, interface, [(bytes(16), {})] * len(serialized), constants)
        most_ram = options.sram_limit - planned if options.sram_limit else None
        most_flash = options.flash_limit - len(empty) - 512 if options.flash_limit else None
    delegates = [_delegate(*each, options.goal, most_ram, most_flash) for each in zip(serialized, checks, strict=True)]
    system = {"target": target.name, "system_config": target.system_config, "memory_mode": target.memory_mode}
    blobs = [(d.blob.pack(), system | {"cycles": d.cycles, "fast_scratch": d.fast_scratch}) for d in delegates]
    pte, planned = write_pte(main, interface, blobs, constants)
    pte = with_cortex_m_kernels(pte) if options.edge_kernels == "cortex_m" else pte
    memory = budget.Memory.of(delegates, planned)
    has_floats = any(slot.dtype and slot.dtype.is_floating_point for slot in interface.inputs + interface.outputs)
    budget.check_sram(options.sram_limit, memory, delegates, has_floats)
    budget.check_flash(options.flash_limit, len(pte), delegates)
    return pte, delegates, memory


def _constant_methods(inputs: Sequence[Port], outputs: Sequence[Port]) -> dict[str, Any]:
    """Under the names that ExecuTorch's own QuantizeInputs and QuantizeOutputs use."""
    methods: dict[str, Any] = {}
    for side, ports in (("input", inputs), ("output", outputs)):
        for index, port in enumerate(ports):
            facts: dict[str, Any] = {"name": port.name, "layout": port.layout}
            if port.scale:
                limits = torch.iinfo(port.dtype)
                facts |= {"scale": port.scale, "zp": port.zero_point, "dtype": port.dtype}
                facts |= {"quant_min": limits.min, "quant_max": limits.max}
            methods |= {f"{side}{index}_{key}": value for key, value in facts.items()}
    return methods


def _delegate(serialized: Serialized, check: SelfCheck, goal: str, *limits: int | None) -> Delegate:
    target = check.target
    try:
        return compile_delegate(serialized, target, goal, check.fault, *limits)
    except ToolError as error:
        what, arena = "Compiling a delegate", largest_arena(target)
        if isinstance(error, WrongResult):
            operator, source = check.culprit(arena := error.compiled.arena)
            what = f"Vela compiles '{operator}' in {source} wrongly for {target.name}, so checking the delegate"
        path = save_reproducer({"delegate.tosa": serialized.tosa}) / "delegate.tosa"
        command = ["vela", *vela_arguments(target, arena), "--output-format=raw", path]
        raise internal_error(what, error, command) from None


def _reference(call: ops.Delegate, tosa: bytes) -> ReferenceDelegate:
    results = [(shape(result), torch_dtype(element(result))) for result in call.results]
    return ReferenceDelegate(tosa, [shape(x) for x in call.inputs], results)
