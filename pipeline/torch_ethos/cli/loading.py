"""Reads models and data from files."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram

from torch_ethos.cli import images
from torch_ethos.cli.data_files import as_numbers, data_files, records
from torch_ethos.errors import CompileError
from torch_ethos.formats import Pixels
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


def load_samples(
    path: Path, program: ExportedProgram, formats: Mapping[Any, Any] | None = None, normalize: Pixels | None = None
) -> Iterator[Any]:
    """Calls of `program`, a file at a time. Images are normalised by `normalize`, or by the Pixels in `formats`."""
    slots, files = _input_slots(program), data_files(path)
    if not (tensors := tensors_of(slots)):
        raise CompileError("the model has no tensor input")
    if normalize and not any(file.suffix.lower() in images.SUFFIXES for file in files):
        raise CompileError(f"--normalize is for images, and {path} has none. Arrays go to the model as they are.")
    wishes = {wish for wish in (normalize, *(formats or {}).values()) if isinstance(wish, Pixels)}
    if normalize and len(wishes) > 1:
        raise CompileError("--normalize and --pixels disagree; --pixels alone normalises the images too")
    waiting: list[deque[Tensor]] = [deque() for _ in tensors]
    sizes, has_batch = list(map(_batch, tensors)), False
    for file in files:
        for columns in _rows_in(file, tensors, next(iter(wishes), Pixels())):
            for rows, column in zip(waiting, columns, strict=True):
                rows.extend(column)
            while len(waiting[0]) >= sizes[0]:
                batch = [
                    torch.stack([rows.popleft() for _ in range(size)]).reshape(slot.shape)
                    for rows, size, slot in zip(waiting, sizes, tensors, strict=True)
                ]
                has_batch = True
                yield program.call_spec.in_spec.unflatten(with_constants(slots, batch))
    if waiting[0] and not has_batch:
        raise CompileError(f"{path} has {len(waiting[0])} rows, too few for one input of the shape {tensors[0].shape}")


def load_columns(path: Path, slots: Sequence[Slot]) -> list[Any]:
    """For each slot, an array of all its samples in one file. A slot without a dtype takes any."""
    path.stat()
    if path.suffix.lower() != ".npz":
        raise CompileError(f"{path} should be an .npz file")
    (columns,) = _rows_in(path, slots, Pixels())
    if any(len(column) % _batch(slot) for column, slot in zip(columns, slots, strict=True)):
        raise CompileError(f"{path} ends in part of a batch; the first input has the shape {list(slots[0].shape)}")
    return [column.reshape(-1, *slot.shape).numpy() for column, slot in zip(columns, slots, strict=True)]


def _input_slots(program: ExportedProgram) -> list[Slot]:
    names = {spec.arg.name for spec in program.graph_signature.input_specs if spec.kind.name == "USER_INPUT"}
    values = {node.name: node.meta["val"] for node in program.graph.find_nodes(op="placeholder") if node.name in names}
    return [
        Slot(name, tuple(map(int, x.shape)), x.dtype) if isinstance(x, torch.Tensor) else Slot(name, constant=x)
        for name, x in values.items()
    ]


def _batch(slot: Slot) -> int:
    return max(slot.shape[0], 1) if slot.shape else 1


def _rows_in(path: Path, slots: Sequence[Slot], pixels: Pixels) -> Iterator[list[Tensor]]:
    names = [slot.name for slot in slots]
    if path.suffix.lower() in images.SUFFIXES:
        if len(slots) > 1:
            raise CompileError(f"{path} is one image, but the model's inputs are {names}. Save .npz files instead.")
        yield [images.load_image(path, slots[0], pixels)]
        return
    for arrays in records(path, len(slots)):
        keys = names if set(names) <= set(arrays) else list(arrays)
        if len(keys) != len(names) or (keys != names and set(keys) & set(names)):
            raise CompileError(
                f"{path} holds the arrays {keys}, but the model's inputs are {names}. Save one array for each input."
            )
        columns = [_rows(arrays[key], slot, f"array {key!r} in {path}") for key, slot in zip(keys, slots, strict=True)]
        counts = [Fraction(len(column), _batch(slot)) for column, slot in zip(columns, slots, strict=True)]
        if len(set(counts)) > 1:
            raise CompileError(
                f"the arrays in {path} hold {' and '.join(map(str, counts))} samples. Give every input the same number."
            )
        yield columns


def _rows(array: Any, slot: Slot, where: str) -> Tensor:
    """From one row of a batch, from any number of them, or from whole batches stacked on a new first axis."""
    x, row = as_numbers(array, where), slot.shape[1:]
    if x.shape[1:] == slot.shape and x.ndim > 1:
        x = x.flatten(0, 1)
    elif x.shape == row:
        x = x[None]
    if not x.ndim or x.shape[1:] != row:
        raise CompileError(
            f"{where} has the shape {list(x.shape)}, but input {slot.name!r} has {list(slot.shape)}. "
            "Stack the samples on a new first axis, or join them along the batch axis."
        )
    if not slot.dtype:
        return x
    if x.dtype == torch.uint8 and slot.dtype.is_floating_point:
        raise CompileError(
            f"{where} is uint8, but input {slot.name!r} is {slot.dtype}. "
            "Save what the float model takes, scaled and normalised, or give image files."
        )
    return x.to(slot.dtype) if slot.dtype.is_floating_point else x
