"""Finds calibration files, and reads the arrays in them without running code from them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_ethos.cli import images
from torch_ethos.errors import CompileError

_ADVICE = {
    ".npy": "numeric arrays. Write one with numpy.save(path, samples)",
    ".npz": "numeric arrays. Write one with numpy.savez(path, samples)",
    ".pt": "tensors. Write one with torch.save(samples, path); other objects are refused, as loading them runs code",
}
_ADVICE[".pth"] = _ADVICE[".pt"]
_SUFFIXES = (*_ADVICE, *images.SUFFIXES)


def data_files(path: Path) -> list[Path]:
    """In the order of their numbers. Subfolders take turns, so that the first samples are not all of one class."""
    if not path.is_dir():
        path.stat()
        if path.suffix.lower() not in _SUFFIXES:
            raise CompileError(f"{path} should be a folder, or end in one of {' '.join(_SUFFIXES)}")
        return [path]
    found = [
        file
        for file in path.rglob("*")
        if file.suffix.lower() in _SUFFIXES
        and not any(part.startswith((".", "__MACOSX", "@eaDir")) for part in file.relative_to(path).parts)
        and not file.is_dir()
    ]
    if not found:
        raise CompileError(f"the folder {path} has no file that ends in one of {' '.join(_SUFFIXES)}")
    found.sort(key=lambda file: (file.parent, re.sub(r"\d+", lambda number: number[0].zfill(20), file.name), file))
    turns = [turn for _, files in groupby(found, lambda file: file.parent) for turn in enumerate(files)]
    return [file for _, file in sorted(turns)]


def records(path: Path, inputs: int) -> Iterator[Mapping[Any, Any]]:
    """Each has an array for each input: under the input's name, or in order."""
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        try:
            if suffix in (".pt", ".pth"):
                saved = torch.load(file, map_location="cpu", weights_only=True)
            else:
                saved = np.load(file, allow_pickle=False)
                saved = dict(saved) if isinstance(saved, Mapping) else saved
        except MemoryError:
            raise
        except Exception:
            raise CompileError(f"{path} is no complete {suffix} file of {_ADVICE[suffix]}.") from None
    return _records(saved, inputs)


def _records(saved: Any, inputs: int) -> Iterator[Mapping[Any, Any]]:
    if not isinstance(saved, list | tuple):
        yield saved if isinstance(saved, Mapping) else {0: saved}
        return
    if len(saved) == inputs + 1 and _is_label(saved[-1]) and not all(map(_is_label, saved)):
        saved = saved[:-1]
    if len(saved) == inputs and all(isinstance(item, Tensor) for item in saved):
        yield dict(enumerate(saved))
    else:
        for item in saved:
            yield from _records(item, inputs)


def _is_label(x: Any) -> bool:
    return isinstance(x, int) or (isinstance(x, Tensor) and x.ndim <= 1 and x.dtype == torch.int64)


def as_numbers(array: Any, where: str) -> Tensor:
    if isinstance(array, np.ndarray) and array.dtype.kind in "biuf" and array.itemsize <= 8:
        return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), copy=False))
    if isinstance(array, Tensor) and not (array.is_complex() or array.is_quantized or array.is_meta):
        return array.detach().to_dense()
    raise CompileError(f"{where} holds {getattr(array, 'dtype', type(array).__name__)}, not numbers in an array")
