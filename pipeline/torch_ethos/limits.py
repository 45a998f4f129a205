"""Refuses, before the slow work, models that are larger than any Ethos-U system could hold."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.export import ExportedProgram
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from torch_ethos.capture.sources import source_of
from torch_ethos.errors import CompileError

MOST_WEIGHTS = 2**30
MOST_ENTRIES = 2**28  # in one tensor
MOST_STEPS = 10_000  # of recurrent layers, over all their layers and directions
MOST_OPERATORS = 50_000

_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")


def _at_most(limit: int, count: int, what: str, advice: str) -> None:
    if count > limit:
        raise CompileError(f"{what.format(f'{count:,}')}, and the limit is {limit:,}. {advice}")


def check_weights(model: torch.nn.Module | ExportedProgram) -> None:
    count = sum(tensor.numel() for tensor in {*model.parameters(), *model.buffers()})
    _at_most(MOST_WEIGHTS, count, "the model has {} weights", "No Ethos-U system has the memory for them.")


class Tally(TorchFunctionMode):
    """Counts operators. As a context around torch.export, it stops a long loop without waiting for its end."""

    def __init__(self) -> None:
        super().__init__()
        self.operators = self.steps = 0

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.add_steps(func, args)
        result = func(*args, **kwargs or {})
        if any(isinstance(leaf, Tensor) for leaf in tree_leaves(result)):
            self.add_operator()
        return result

    def add_operator(self) -> None:
        self.operators += 1
        advice = "Loops are unrolled, so compile one turn of the loop, and call it repeatedly."
        _at_most(MOST_OPERATORS, self.operators, "the model runs {} operators or more", advice)

    def add_steps(self, operator: Any, args: Sequence[Any]) -> None:
        name = getattr(operator, "__name__", "").partition(".")[0]
        if name in _RECURRENT and len(args) == 9 and isinstance(args[-1], bool) and isinstance(args[3], bool):
            x, *_, layers, _dropout, _training, bidirectional, batch_first = args
            self.steps += _static([x.shape[batch_first]]) * layers * (1 + bidirectional)
            advice = "Feed the sequence in pieces, and carry the state between calls."
            _at_most(MOST_STEPS, self.steps, "the model's recurrent layers unroll to {} steps", advice)


def check_graph(program: ExportedProgram) -> None:
    tally = Tally()
    for node in program.graph.nodes:
        for value in tree_leaves(node.meta.get("val")):
            if isinstance(value, Tensor) and (count := _static(value.shape)) > MOST_ENTRIES:
                raise CompileError(
                    f"{node.name} in {source_of(node)} has the shape {list(value.shape)}, which is {count:,} entries, "
                    f"and the limit is {MOST_ENTRIES:,}. Use a smaller input, or work on it in tiles."
                )
        if isinstance(node.target, torch._ops.OpOverload):
            tally.add_steps(node.target, fx.map_arg(node.args, lambda operand: operand.meta.get("val")))
            tally.add_operator()


def _static(sizes: Iterable[Any]) -> int:
    """The product of the sizes that are fixed. Dynamic ones are refused later, with a message of their own."""
    return torch.Size(size for size in sizes if isinstance(size, int)).numel()
