"""ExecuTorch's file: the CPU's part of the program, traced from the interpreter, around the delegates."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import executorch.kernels.quantized  # noqa: F401  (registers the out variants of quantize and dequantize)
import torch
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge
from executorch.exir._serialize._program import deserialize_pte_binary, serialize_pte_binary
from executorch.exir.backend.compile_spec_schema import CompileSpec
from executorch.exir.lowered_backend_module import LoweredBackendModule
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.exir.schema import KernelCall
from torch import Tensor

from torch_ethos.blob import BACKEND_ID
from torch_ethos.interface import Interface, with_constants
from torch_ethos_dialect import ops
from torch_ethos_dialect.aten import torch_dtype
from torch_ethos_dialect.graph import body
from torch_ethos_dialect.interpreter import Interpreter
from torch_ethos_dialect.state import initial_state
from torch_ethos_dialect.types import Value, element, shape

_EDGE = EdgeCompileConfig(_check_ir_validity=False, _skip_dim_order=True)


def _zeros(values: Sequence[Value]) -> tuple[Tensor, ...]:
    return tuple(torch.zeros(shape(value), dtype=torch_dtype(element(value))) for value in values)


class _Outline(torch.nn.Module):
    """Has a delegate's result types, which is all that ExecuTorch asks of the program that a delegate replaces."""

    def __init__(self, results: Sequence[Value]) -> None:
        super().__init__()
        self.types = [(shape(result), torch_dtype(element(result))) for result in results]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(torch.full(dims, 0, dtype=dtype) for dims, dtype in self.types)


class _Host(torch.nn.Module):
    def __init__(self, function: Any, interface: Interface, delegates: Mapping[str, LoweredBackendModule]) -> None:
        super().__init__()
        self.delegates, self.interface = torch.nn.ModuleDict(delegates), interface
        self.interpreter = Interpreter(body(function), delegates)
        for index, values in enumerate(initial_state(function).values()):
            self.register_buffer(f"state_{index}", torch.from_numpy(values))

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        state = list(self.buffers(recurse=False))
        results = self.interpreter(*(x for x in inputs if isinstance(x, Tensor)), *state)
        count = len(results) - len(state)
        # A result that is a piece of state itself must be read before any is written.
        results = [result.clone() if any(result is buffer for buffer in state) else result for result in results]
        for buffer, update in zip(state, results[count:], strict=True):
            buffer.copy_(update)
        return tuple(with_constants(self.interface.outputs, [result.contiguous() for result in results[:count]]))


def write_pte(
    function: Any,
    interface: Interface,
    delegates: Sequence[tuple[bytes, Mapping[str, Any]]],
    constants: Mapping[str, Any] | None = None,
) -> tuple[bytes, int]:
    """The file, and the size of its planned memory. Each delegate is a blob, and facts to store beside it."""
    lowered = {}
    calls = [op for op in body(function) if isinstance(op, ops.Delegate)]
    for call, (blob, facts) in zip(calls, delegates, strict=True):
        outline = torch.export.export(_Outline(list(call.results)), _zeros(call.inputs))
        notes = [CompileSpec("torch_ethos", json.dumps({"format": 1, **facts}).encode())]
        lowered[call.callee] = LoweredBackendModule(outline, BACKEND_ID, blob, notes)
    example = with_constants(interface.inputs, _zeros(list(body(function).arguments)))
    host = torch.export.export(_Host(function, interface, lowered), tuple(x for x in example if x is not None))
    result = to_executorch(host, constants)
    plan = next(plan for plan in result.executorch_program.execution_plan if plan.name == "forward")
    return result.buffer, sum(plan.non_const_buffer_sizes)


def to_executorch(program: torch.export.ExportedProgram, constants: Mapping[str, Any] | None = None) -> Any:
    config = ExecutorchBackendConfig(passes=[InitializedMutableBufferPass(["state_"])])
    return to_edge(program, constant_methods=dict(constants or {}) or None, compile_config=_EDGE).to_executorch(config)


def with_cortex_m_kernels(pte: bytes) -> bytes:
    """Their quantize and dequantize take the same arguments as the portable ones, but for `out_dtype`."""
    file = deserialize_pte_binary(pte)
    for plan in file.program.execution_plan:
        for call in (step.instr_args for chain in plan.chains for step in chain.instructions):
            if isinstance(call, KernelCall) and plan.operators[call.op_index].name.endswith("::dequantize_per_tensor"):
                del call.args[6]
        for operator in plan.operators:
            operator.name = operator.name.replace("quantized_decomposed::", "cortex_m::")
    return bytes(serialize_pte_binary(file, extract_delegate_segments=True))
