"""Reads models and data from files."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from torch.export import ExportedProgram

from torch_ethos.errors import CompileError
from torch_ethos.interface import Slot, tensors_of, with_constants


def load_model(path: Path) -> ExportedProgram:
    with path.open("rb") as file:
        try:
            return torch.export.load(file)
        except Exception as error:
            raise CompileError(
                f"{path} is no complete .pt2 file ({type(error).__name__}). "
                "Write one with torch.export.save(torch.export.export(model, inputs), path)."
            ) from None


def load_samples(path: Path, program: ExportedProgram) -> list[Any]:
    """Calls of `program`, from an .npz with an array for each tensor input: under the input's name, or in order."""
    slots = _input_slots(program)
    tensors, arrays = tensors_of(slots), _load_arrays(path)
    names = [slot.name for slot in tensors]
    keys = names if set(names) <= set(arrays) else list(arrays)
    if len(keys) != len(names) or (keys != names and set(keys) & set(names)):
        raise CompileError(
            f"{path} holds the arrays {keys}, but the model's inputs are {names}. Save one array for each input."
        )
    columns = [_split(arrays[key], slot, f"{key!r} in {path}") for key, slot in zip(keys, tensors, strict=True)]
    if len(set(counts := [len(column) for column in columns])) > 1:
        raise CompileError(f"the arrays in {path} hold {counts} samples. Give every input the same number.")
    return [program.call_spec.in_spec.unflatten(with_constants(slots, row)) for row in zip(*columns, strict=True)]


def _input_slots(program: ExportedProgram) -> list[Slot]:
    names = {spec.arg.name for spec in program.graph_signature.input_specs if spec.kind.name == "USER_INPUT"}
    values = {node.name: node.meta["val"] for node in program.graph.find_nodes(op="placeholder") if node.name in names}
    return [
        Slot(name, tuple(map(int, x.shape)), x.dtype) if isinstance(x, torch.Tensor) else Slot(name, constant=x)
        for name, x in values.items()
    ]


def _load_arrays(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        try:
            with np.load(file) as saved:
                return dict(saved)
        except (ValueError, TypeError, EOFError, BadZipFile):
            raise CompileError(
                f"{path} is no complete .npz file of numeric arrays. Write one with numpy.savez(path, samples)."
            ) from None


def _split(array: np.ndarray, slot: Slot, where: str) -> np.ndarray:
    """The samples are stacked on a new first axis, or joined along the batch axis."""
    stacked = array.ndim > 0 and array.shape[1:] == slot.shape
    joined = array.ndim == len(slot.shape) > 0 and array.shape[1:] == slot.shape[1:] and not len(array) % slot.shape[0]
    if array.dtype.kind not in "biuf":
        raise CompileError(f"{where} holds {array.dtype}, not numbers")
    if not (stacked or joined):
        raise CompileError(
            f"{where} has the shape {list(array.shape)}, but input {slot.name!r} has {list(slot.shape)}. "
            "Stack the samples on a new first axis, or join them along the batch axis."
        )
    return array.reshape(-1, *slot.shape)
