"""From the lowered module to a `Program`: delegates, the `.pte`, and a measurement of the result."""

from __future__ import annotations

from torch_mlir import ir

from torch_ethos.backend.delegates import Delegate, compile_delegate
from torch_ethos.backend.pte import write_pte
from torch_ethos.backend.serialize import Serialized, ToolError, serialize
from torch_ethos.backend.vela import largest_arena, vela_arguments
from torch_ethos.capture.graph import Captured
from torch_ethos.fallback import check_kernels, cpu_ops
from torch_ethos.interface import Stateful, tensors_of
from torch_ethos.program import Program
from torch_ethos.report.accuracy import compare
from torch_ethos.report.summary import Report
from torch_ethos.runtime.reference import ReferenceDelegate
from torch_ethos.session import Session, internal_error, reproducer_folder
from torch_ethos.target import Target
from torch_ethos_dialect import ops
from torch_ethos_dialect.aten import torch_dtype
from torch_ethos_dialect.graph import body, functions
from torch_ethos_dialect.interpreter import Interpreter
from torch_ethos_dialect.state import initial_state
from torch_ethos_dialect.types import element, shape


def assemble(module: ir.Module, captured: Captured, target: Target, session: Session) -> Program:
    main, *bodies = functions(module.operation)
    calls = [op for op in body(main) if isinstance(op, ops.Delegate)]
    session.announce("vela")
    delegates = [_delegate(serialize(function), target) for function in bodies]

    references = {call.callee: _reference(call, delegate) for call, delegate in zip(calls, delegates, strict=True)}
    run = Stateful(Interpreter(body(main), references), list(initial_state(main).values()))
    check_kernels(main, run.fresh(), session.samples.kept[0])

    session.announce("write the .pte")
    blobs = {call.callee: delegate.blob.pack() for call, delegate in zip(calls, delegates, strict=True)}
    pte = write_pte(main, captured.interface, blobs, {name: {} for name in blobs}).buffer

    session.announce("measure accuracy")
    model = Stateful(captured.graph, list(captured.state.values()))
    names = [slot.name for slot in tensors_of(captured.interface.outputs)]
    accuracy = compare(names, model, run.fresh(), session.samples.held_out or session.samples.kept[:4])

    cycles, sram = sum(d.cycles for d in delegates), max((d.sram for d in delegates), default=0)
    report = Report(
        target, len(delegates), cycles, sram, len(pte), cpu_ops(main), accuracy, bool(session.samples.held_out)
    )
    return Program(pte, delegates, report, captured.interface, run, list(references.values()))


def _delegate(serialized: Serialized, target: Target) -> Delegate:
    try:
        return compile_delegate(serialized, target)
    except ToolError as error:
        path = reproducer_folder() / "delegate.tosa"
        path.write_bytes(serialized.tosa)
        command = ["vela", *vela_arguments(target, largest_arena(target)), "--output-format=raw", path]
        raise internal_error("Compiling a delegate", error, command) from None


def _reference(call: ops.Delegate, delegate: Delegate) -> ReferenceDelegate:
    results = [(shape(result), torch_dtype(element(result))) for result in call.results]
    return ReferenceDelegate(delegate.tosa, [shape(x) for x in call.inputs], results)
