"""Calibration data: checked, read once, and of a bounded size in memory."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.data import DataLoader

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
            self.names = [*(spec.arg.name for spec in model.graph_signature.input_specs), *kwargs]
            self.least = len(args) + len(kwargs)
            self.most: float = len(args) + len(kwargs)
            return
        parameters = inspect.signature(model.forward).parameters.values()
        self.names = [parameter.name for parameter in parameters]
        self.least = sum(p.default is p.empty and p.kind != p.VAR_KEYWORD for p in parameters)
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

    def each(self, samples: Iterable[Any]) -> Iterator[tuple[Call, Any]]:
        """In a DataLoader, a vector of integers after the required arguments is the labels, not an optional one."""
        may_be_labelled = isinstance(samples, DataLoader) and self.most < np.inf
        for (args, kwargs), label in map(self, samples):
            if may_be_labelled and label is None and len(args) == self.least + 1 and _are_classes(args[-1]):
                args, label = args[:-1], args[-1]
            yield (args, kwargs), label


def _are_classes(x: Any) -> bool:
    return isinstance(x, Tensor) and x.ndim <= 1 and x.dtype == torch.int64


def first_call(calibration: Iterable[Any], reader: CallReader) -> tuple[Call, Iterator[Any]]:
    """The example to capture the model with, and all the samples, that one included."""
    if isinstance(calibration, Tensor | np.ndarray | Mapping | str) or not isinstance(calibration, Iterable):
        raise CompileError(
            "calibration should be an iterable of samples, such as [x] or a DataLoader, "
            f"not {type(calibration).__name__}"
        )
    samples = _whole_batches(calibration, reader) if isinstance(calibration, DataLoader) else iter(calibration)
    for first in samples:
        return tree_map_only((Tensor, np.ndarray), as_tensor, reader(first)[0]), chain([first], samples)
    raise CompileError("there is no calibration data; give some typical inputs, about 32, from which to choose scales")


def _whole_batches(loader: DataLoader[Any], reader: CallReader) -> Iterator[Call]:
    """Without their labels, and without the last one if it is short."""
    calls = (call for call, _ in reader.each(loader))
    for first in islice(calls, 1):
        yield first
        for call, following in pairwise(chain(calls, [None])):
            if call and (following or not 0 < rows_of(call) < rows_of(first)):
                yield call


def rows_of(call: Call) -> int:
    """The batch size on which all of the call's tensors agree, or 0."""
    sizes = {x.shape[0] if x.ndim else 0 for x in tree_leaves(call) if isinstance(x, Tensor | np.ndarray)}
    return sizes.pop() if len(sizes) == 1 else 0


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
                for call, _ in map(reader, samples):
                    yield _finite(interface.flatten(*call), interface)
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
