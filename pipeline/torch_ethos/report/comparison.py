"""Runs the float model and the compiled program side by side."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from torch_ethos.errors import RunError
from torch_ethos.interface import Interface, Stateful, tensors_of
from torch_ethos.report.accuracy import Evaluation
from torch_ethos.samples import CallReader, in_batches_of


@dataclass(frozen=True)
class Comparison:
    interface: Interface
    reader: CallReader
    model: Stateful
    program: Stateful

    def on_samples(self, samples: Iterable[Any]) -> Evaluation:
        if isinstance(samples, Tensor) or not isinstance(samples, Iterable):
            raise RunError(
                f"the samples should be an iterable such as [x] or a DataLoader, not {type(samples).__name__}"
            )
        evaluation = self.on_tensors(in_batches_of(self.interface, map(self.reader, samples)))
        if not evaluation.samples:
            raise RunError("there are no samples to evaluate on")
        return evaluation

    def on_tensors(self, samples: Iterable[tuple[Sequence[Tensor], Any]]) -> Evaluation:
        evaluation, model, program = Evaluation(), self.model.fresh(), self.program.fresh()
        for inputs, label in samples:
            with torch.no_grad():
                evaluation.add(tensors_of(self.interface.outputs), model(*inputs), program(*inputs), label)
        return evaluation
