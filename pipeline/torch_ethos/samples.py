"""Calibration data: checked, read once, and of a bounded size in memory."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves, tree_map_only

from torch_ethos.errors import CompileError, RunError
from torch_ethos.interface import Interface, as_tensor, tensors_of

KEPT = 32  # samples that stay in memory, for the statistics that need a second look
HELD_OUT_EVERY = 8

Call = tuple[tuple[Any, ...], dict[str, Any]]


class CallReader:
    """Turns a sample, in any form that users have, into a call's arguments and perhaps a label."""

    def __init__(self, model: torch.nn.Module | ExportedProgram) -> None:
        if isinstance(model, ExportedProgram):
            args, kwargs = model.example_inputs or model.call_spec.in_spec.unflatten(
                [0] * model.call_spec.in_spec.num_leaves
            )
            self.names = [*map(str, model.graph_signature.user_inputs), *kwargs]
            self.most: float = len(args) + len(kwargs)
            return
        parameters = inspect.signature(model.forward).parameters.values()
        self.names = [parameter.name for parameter in parameters]
        self.any_name = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)
        self.most = np.inf if any(p.kind == p.VAR_POSITIONAL for p in parameters) else len(self.names)

    any_name = False

    def _are_keywords(self, sample: Any) -> bool:
        return isinstance(sample, Mapping) and (self.any_name or set(sample) <= set(self.names))

    def __call__(self, sample: Any) -> tuple[Call, Any]:
        if self._are_keywords(sample):
            return ((), dict(sample)), None
        if not isinstance(sample, tuple | list):
            return ((sample,), {}), None
        if len(sample) == 2 and isinstance(sample[0], tuple) and self._are_keywords(sample[1]):
            return (sample[0], dict(sample[1])), None
        if len(sample) == self.most + 1:
            return (tuple(sample[:-1]), {}), sample[-1]
        return (tuple(sample), {}), None


def first_call(calibration: Iterable[Any], reader: CallReader) -> tuple[Call, Iterator[Any]]:
    """The example to capture the model with, and all the samples, that one included."""
    if isinstance(calibration, Tensor | np.ndarray | Mapping | str) or not isinstance(calibration, Iterable):
        raise CompileError(
            f"calibration should be an iterable of samples, such as [x] or a DataLoader, not {type(calibration).__name__}"
        )
    samples = iter(calibration)
    for first in samples:
        return tree_map_only((Tensor, np.ndarray), as_tensor, reader(first)[0]), chain([first], samples)
    raise CompileError("there is no calibration data; give some typical inputs, about 32, from which to choose scales")


def in_batches_of(interface: Interface, calls: Iterable[tuple[Call, Any]]) -> Iterator[tuple[list[Tensor], Any]]:
    """Each call's checked tensors and its label. A DataLoader's batch that is a multiple of the model's is split."""
    batch = {slot.shape[0] if slot.shape else 0 for slot in tensors_of(interface.inputs)}
    for call, label in calls:
        given = {x.shape[0] if x.ndim else 0 for x in tree_leaves(call) if isinstance(x, Tensor | np.ndarray)}
        if len(batch) == len(given) == 1 and min(batch) and min(given) > min(batch) and not min(given) % min(batch):
            for start in range(0, min(given), min(batch)):
                rows = itemgetter(slice(start, start + min(batch)))
                yield (
                    interface.flatten(*tree_map_only((Tensor, np.ndarray), rows, call)),
                    None if label is None else rows(label),
                )
        else:
            yield interface.flatten(*call), label


class Samples:
    """Each sample is the model's input tensors, as a flat list."""

    def __init__(self, samples: Iterable[list[Tensor]]) -> None:
        self._rest = iter(samples)
        first = list(islice(self._rest, KEPT))
        self.held_out = first[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]
        self.kept = [sample for number, sample in enumerate(first, 1) if number % HELD_OUT_EVERY]

    def mapped(self, function: Callable[[list[Tensor]], list[Tensor]]) -> Samples:
        samples = Samples([])
        samples.kept, samples._rest = list(map(function, self.kept)), map(function, self._rest)
        return samples

    def all_once(self) -> Iterator[list[Tensor]]:
        """Every sample that is not held out. Only the kept ones can be read again."""
        return chain(self.kept, self._rest)

    @staticmethod
    def read(samples: Iterable[Any], reader: CallReader, interface: Interface) -> Samples:
        def checked() -> Iterator[list[Tensor]]:
            number = 0
            try:
                for tensors, _ in in_batches_of(interface, map(reader, samples)):
                    yield _finite(tensors, interface)
                    number += 1
            except RunError as error:
                raise CompileError(f"calibration sample {number}: {error}") from None
            except CompileError:
                raise
            except Exception as error:
                raise CompileError(f"reading the calibration data failed: {type(error).__name__}: {error}") from error

        return Samples(checked())

    def save(self, path: Any) -> None:
        np.savez(path, *(np.stack([_array(tensor) for tensor in column]) for column in zip(*self.kept, strict=True)))

    @staticmethod
    def load(path: str) -> Samples:
        with np.load(path) as saved:
            samples = Samples([])
            samples.kept = [list(map(as_tensor, row)) for row in zip(*saved.values(), strict=True)]
            return samples


def _array(tensor: Tensor) -> np.ndarray:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _finite(tensors: list[Tensor], interface: Interface) -> list[Tensor]:
    for slot, tensor in zip(tensors_of(interface.inputs), tensors, strict=True):
        if tensor.is_floating_point() and not (tensor < torch.inf).all():  # -inf may be an attention mask
            raise RunError(f"input {slot.name!r} holds NaN or infinity. Drop or mend that sample.")
    return tensors
