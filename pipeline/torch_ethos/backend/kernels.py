"""Tries each CPU operator on ExecuTorch's own kernel, which may be missing, lack a type, or differ from PyTorch."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from torch_ethos.backend.pte import to_executorch
from torch_ethos.backend.vela_child import leave_nothing_behind

_PATIENCE_SECONDS = 600


class Trial(NamedTuple):
    compute: Callable[..., Any]
    operands: list[Tensor]


class _Trials(torch.nn.Module):
    def __init__(self, trials: Sequence[Trial]) -> None:
        super().__init__()
        self.functions = [trial.compute for trial in trials]

    def forward(self, *operands: list[Tensor]) -> list[Tensor]:
        return tree_leaves([compute(*own) for compute, own in zip(self.functions, operands, strict=True)])


def kernel_fault(trials: Sequence[Trial]) -> str | None:
    """Why ExecuTorch cannot stand in for PyTorch on these calls, or None."""
    from executorch.runtime import Runtime

    module = _Trials(trials)
    operands = tuple([x.clone(memory_format=torch.contiguous_format) for x in trial.operands] for trial in trials)
    try:
        pte = to_executorch(torch.export.export(module, operands)).buffer
    except Exception:
        return "ExecuTorch has no CPU kernel for it"
    expected = module(*operands)

    def attempt() -> int:
        program = Runtime.get().load_program(pte)
        actual = program.load_method("forward").execute(tree_leaves(operands))
        return 0 if all(map(_agree, expected, actual)) else 2

    status = _in_a_child(attempt)
    if status == 2:
        return "ExecuTorch's CPU kernel gives other results than PyTorch"
    return "ExecuTorch has no CPU kernel for it with these types and settings" if status else None


def _in_a_child(attempt: Callable[[], int]) -> int:
    """A kernel may abort its process. `multiprocessing` would refuse to start one from a pool's worker."""
    parent, status = os.getpid(), 1
    if not (child := os.fork()):
        try:
            leave_nothing_behind(parent)
            for number in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), number)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(_PATIENCE_SECONDS)
            torch.set_num_threads(1)  # the parent's threads are not here
            status = attempt()
        finally:
            os._exit(status)
    try:
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    finally:
        os.kill(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
    return os.waitstatus_to_exitcode(status)


def _agree(expected: Tensor, actual: Tensor) -> bool:
    if not expected.is_floating_point():
        return torch.equal(expected, actual)
    largest = float(expected.nan_to_num(0, 0, 0).abs().max()) if expected.numel() else 0
    tolerance = max(1e-3, 4 * torch.finfo(expected.dtype).eps)
    return torch.allclose(expected, actual, tolerance, tolerance * largest + 1e-6, equal_nan=True)
