"""ExecuTorch's file: the CPU's part of the program, traced from the interpreter, around the delegates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import executorch.kernels.quantized  # noqa: F401  (registers the out variants of quantize and dequantize)
import torch
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge
from executorch.exir.backend.compile_spec_schema import CompileSpec
from executorch.exir.lowered_backend_module import LoweredBackendModule
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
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
    function: Any, interface: Interface, blobs: Mapping[str, bytes], specs: Mapping[str, dict[str, bytes]]
) -> Any:
    delegates = {}
    for call in (op for op in body(function) if isinstance(op, ops.Delegate)):
        outline = torch.export.export(_Outline(list(call.results)), _zeros(call.inputs))
        notes = [CompileSpec(*item) for item in specs[call.callee].items()]
        delegates[call.callee] = LoweredBackendModule(outline, BACKEND_ID, blobs[call.callee], notes)
    example = with_constants(interface.inputs, _zeros(list(body(function).arguments)))
    host = torch.export.export(_Host(function, interface, delegates), tuple(x for x in example if x is not None))
    return to_executorch(host)


def to_executorch(program: torch.export.ExportedProgram) -> Any:
    config = ExecutorchBackendConfig(passes=[InitializedMutableBufferPass(["state_"])])
    return to_edge(program, compile_config=_EDGE).to_executorch(config)
