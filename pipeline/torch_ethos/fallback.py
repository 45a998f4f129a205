"""The operators that stay on the CPU: listing them, and checking that ExecuTorch can run them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from torch_ethos.backend.kernels import Trial, kernel_fault
from torch_ethos.boundary import Port
from torch_ethos.errors import CompileError
from torch_ethos.formats import Format
from torch_ethos.interface import Stateful
from torch_ethos.report.summary import CpuOp
from torch_ethos_dialect import ops
from torch_ethos_dialect.graph import Source, body, cpu_reason, is_constant, stored, users
from torch_ethos_dialect.interpreter import as_function, number_values


def _name(op: Any) -> str:
    if isinstance(op, ops.Map):
        return next((_name(inner) for inner in op.body.blocks[0] if isinstance(inner, ops.Aten)), op.name)
    if isinstance(op, ops.IntDiv | ops.Bitwise | ops.Reduce | ops.Compare):
        return f"{op.name} ({op.kind})"
    return op.call.partition("(")[0] if isinstance(op, ops.Aten) else op.name


def cpu_ops(main: Any) -> list[CpuOp]:
    return [CpuOp(_name(op), Source.at(op.location), reason) for op in body(main) if (reason := cpu_reason(op))]


def refuse_cpu_ops(main: Any) -> None:
    if found := cpu_ops(main):
        raise CompileError("\n  ".join(["the NPU is required, but these would stay on the CPU:", *map(str, found)]))


def refuse_conversions(main: Any, ports: Sequence[Port], formats: Sequence[Format]) -> None:
    for argument, port, form in zip(body(main).arguments, ports, formats, strict=False):
        if form.integer and any(isinstance(user, ops.Cast) for user in users(argument)):
            raise CompileError(
                f"input {port.name!r} cannot be integers alone, as the model also returns it as it is, or reads it in "
                "two ways. Keep the model's own form for it."
            )


def check_kernels(main: Any, run: Stateful, sample: Sequence[Tensor]) -> None:
    """Each operator gets the operands that it has when the program runs on the sample."""
    numbers, kept = number_values(body(main)), [op for op in body(main) if cpu_reason(op)]
    if not kept:
        return
    values = {numbers[x]: torch.tensor(stored(x)) if is_constant(x) else None for op in kept for x in op.operands}

    def keep(number: int, tensor: Tensor) -> Tensor:
        if number in values:
            values[number] = tensor
        return tensor

    run(*sample, observe=keep)
    trials = [Trial(as_function(op), [values[numbers[x]] for x in op.operands]) for op in kept]  # type: ignore[misc]
    if kernel_fault(trials):
        for op, trial in zip(kept, trials, strict=True):
            if fault := kernel_fault([trial]):
                raise CompileError(
                    f"{_name(op)} in {Source.at(op.location)} cannot run on the NPU ({cpu_reason(op)}), and {fault}. "
                    "Write it with other operators, or move it out of the model."
                )
