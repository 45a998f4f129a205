"""Runs the float model and the compiled program side by side."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from torch_ethos.errors import RunError
from torch_ethos.interface import Interface, Stateful, tensors_of
from torch_ethos.report.accuracy import Evaluation
from torch_ethos.samples import CallReader, rows_of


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
        evaluation = self._compare(self._batches(samples))
        if not evaluation.samples:
            raise RunError("there are no samples to evaluate on")
        return evaluation

    def on_tensors(self, samples: Iterable[tuple[Sequence[Tensor], Any]]) -> Evaluation:
        return self._compare((inputs, label, None) for inputs, label in samples)

    def _batches(self, samples: Iterable[Any]) -> Iterator[tuple[Sequence[Tensor], Any, int | None]]:
        """In batches of the model's size. A short one is filled with repeats, and says how many of its rows count."""
        sizes = {slot.shape[0] if slot.shape else 0 for slot in tensors_of(self.interface.inputs)}
        batch = min(sizes) if len(sizes) == 1 else 0
        outputs = tensors_of(self.interface.outputs)
        by_row = all(tuple(y.shape[:1]) == (batch,) and (y.part_axis or len(y.part_sizes) < 2) for y in outputs)
        for call, label in self.reader.each(samples):
            given = rows_of(call)
            if not batch or given in (0, batch) or (given % batch and not by_row):
                yield self.interface.flatten(*call), label, None
                continue
            for start in range(0, given, batch):
                rows = min(batch, given - start)
                part = tree_map_only((Tensor, np.ndarray), itemgetter(start + np.arange(batch) % rows), call)
                labels = None if label is None else label[start : start + rows]
                yield self.interface.flatten(*part), labels, rows if rows < batch else None

    def _compare(self, samples: Iterable[tuple[Sequence[Tensor], Any, int | None]]) -> Evaluation:
        evaluation, model, program = Evaluation(), self.model.fresh(), self.program.fresh()
        for inputs, label, rows in samples:
            with torch.no_grad():
                expected, actual = ([y[:rows] if rows else y for y in run(*inputs)] for run in (model, program))
            evaluation.add(tensors_of(self.interface.outputs), expected, actual, label)
        return evaluation
