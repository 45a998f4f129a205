"""From the lowered module to a `Program`: delegates, the `.pte`, and a measurement of the result."""

from __future__ import annotations

from collections.abc import Mapping

from torch_mlir import ir

from torch_ethos.backend.delegates import Delegate, compile_delegate
from torch_ethos.backend.pte import write_pte
from torch_ethos.backend.serialize import Serialized, ToolError, serialize
from torch_ethos.backend.vela import largest_arena, vela_arguments
from torch_ethos.capture.graph import Captured
from torch_ethos.fallback import check_kernels, cpu_ops
from torch_ethos.interface import Stateful
from torch_ethos.options import Options
from torch_ethos.program import Program
from torch_ethos.report.comparison import Comparison
from torch_ethos.report.layers import layers_of
from torch_ethos.report.summary import Report
from torch_ethos.runtime.reference import ReferenceDelegate
from torch_ethos.samples import CallReader
from torch_ethos.session import Session, internal_error, reproducer_folder
from torch_ethos.target import Target
from torch_ethos_dialect import ops
from torch_ethos_dialect.aten import torch_dtype
from torch_ethos_dialect.graph import Source, body, functions
from torch_ethos_dialect.interpreter import Interpreter
from torch_ethos_dialect.state import initial_state
from torch_ethos_dialect.types import element, shape


def assemble(
    module: ir.Module,
    captured: Captured,
    reader: CallReader,
    options: Options,
    losses: Mapping[Source, float],
    session: Session,
) -> Program:
    target, (main, *bodies) = Target.of(module.operation), functions(module.operation)
    calls = [op for op in body(main) if isinstance(op, ops.Delegate)]
    session.announce("vela")
    delegates = [_delegate(serialize(function), target, options.optimize) for function in bodies]

    references = {call.callee: _reference(call, delegate) for call, delegate in zip(calls, delegates, strict=True)}
    run = Stateful(Interpreter(body(main), references), list(initial_state(main).values()))
    check_kernels(main, run.fresh(), session.samples.kept[0])

    session.announce("write the .pte")
    blobs = {call.callee: delegate.blob.pack() for call, delegate in zip(calls, delegates, strict=True)}
    pte = write_pte(main, captured.interface, blobs, {name: {} for name in blobs}).buffer

    session.announce("measure accuracy")
    model = Stateful(captured.graph, list(captured.state.values()))
    comparison = Comparison(captured.interface, reader, model, run)
    report = Report(
        target,
        len(delegates),
        sum(delegate.cycles for delegate in delegates),
        max((delegate.sram for delegate in delegates), default=0),
        len(pte),
        cpu_ops(main),
        comparison.on_tensors((sample, None) for sample in session.samples.held_out or session.samples.kept[:4]),
        bool(session.samples.held_out),
        options.accuracy_target,
        layers_of([step for delegate in delegates for step in delegate.operations], losses, target),
    )
    return Program(pte, delegates, report, captured.interface, run, comparison, list(references.values()))


def _delegate(serialized: Serialized, target: Target, goal: str) -> Delegate:
    try:
        return compile_delegate(serialized, target, goal)
    except ToolError as error:
        path = reproducer_folder() / "delegate.tosa"
        path.write_bytes(serialized.tosa)
        command = ["vela", *vela_arguments(target, largest_arena(target)), "--output-format=raw", path]
        raise internal_error("Compiling a delegate", error, command) from None


def _reference(call: ops.Delegate, delegate: Delegate) -> ReferenceDelegate:
    results = [(shape(result), torch_dtype(element(result))) for result in call.results]
    return ReferenceDelegate(delegate.tosa, [shape(x) for x in call.inputs], results)
