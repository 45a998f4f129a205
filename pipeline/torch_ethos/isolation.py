"""Keeps a compile and the caller's process apart: neither's settings reach the other, and nothing piles up."""

from __future__ import annotations

import linecache
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

import torch
from torch import fx
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.export import ExportedProgram
from torch.fx.graph_module import _loader

from torch_ethos.errors import CompileError
from torch_ethos.quiet import no_python_noise

_one_at_a_time = threading.RLock()  # torch.export keeps global state
_FIRST_PROCESS = os.getpid()


@contextmanager
def isolated() -> Iterator[None]:
    with _one_at_a_time, no_python_noise(), ExitStack() as undo:
        has_gradients = torch.is_grad_enabled()  # a model may rely on the caller's no_grad
        undo.enter_context(torch.inference_mode(False))
        undo.enter_context(torch.set_grad_enabled(has_gradients))
        undo.enter_context(torch.autocast("cpu", enabled=False))
        if torch.get_default_device().type != "cpu":  # the context slows every operator down
            undo.enter_context(torch.device("cpu"))
        if os.getpid() != _FIRST_PROCESS:  # OpenMP would wait for threads that the fork left behind
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        undo.callback(_forget_traces, set(_loader.eval_cache))
        _start_autograd()
        yield


def mode_of(model: torch.nn.Module | ExportedProgram) -> AbstractContextManager[None]:
    """Weights that were made in inference mode can be traced only in it."""
    return torch.inference_mode() if any(weight.is_inference() for weight in model.parameters()) else nullcontext()


@contextmanager
def float32_by_default(graph: fx.GraphModule) -> Iterator[None]:
    """The passes assume it. The model's graph keeps the dtypes that the caller's default gave it."""
    default = torch.get_default_dtype()
    for node in graph.graph.nodes if default != torch.float32 else ():
        parameters = node.target._schema.arguments if isinstance(node.target, torch._ops.OpOverload) else ()
        if not node.all_input_nodes and any(p.name == "dtype" and p.kwarg_only for p in parameters):
            node.update_kwarg("dtype", node.meta["val"].dtype)
            graph.recompile()
    torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        torch.set_default_dtype(default)


def _start_autograd() -> None:
    """If its first use came after torch.export, which fakes a GPU, it would start a thread and refuse to be forked."""
    try:
        with torch.enable_grad():
            torch.ones((), requires_grad=True).backward()
    except RuntimeError as error:
        raise CompileError(
            f"the quantizer needs autograd, which does not work in this process: {error}\n"
            "Start worker processes with multiprocessing.get_context('spawn')."
        ) from None


def _forget_traces(earlier: set[str]) -> None:
    """PyTorch keeps the source of every graph that it has traced, and the delegates that it has seen, for ever."""
    for key in set(_loader.eval_cache) - earlier:
        del _loader.eval_cache[key]
        linecache.cache.pop(key, None)
    FakeTensorMode.cache_clear()
