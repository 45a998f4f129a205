"""Reads models and data from files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram

from torch_ethos.errors import CompileError
from torch_ethos.interface import Slot


def load_model(path: Path) -> ExportedProgram:
    with path.open("rb") as file:
        try:
            return torch.export.load(file)
        except Exception as error:
            raise CompileError(
                f"{path} is no complete .pt2 file ({type(error).__name__}). "
                "Write one with torch.export.save(torch.export.export(model, inputs), path)."
            ) from None


def input_slots(program: ExportedProgram) -> list[Slot]:
    names = {spec.arg.name for spec in program.graph_signature.input_specs if spec.kind.name == "USER_INPUT"}
    values = {node.name: node.meta["val"] for node in program.graph.find_nodes(op="placeholder") if node.name in names}
    return [Slot(name, tuple(x.shape), x.dtype) for name, x in values.items() if isinstance(x, torch.Tensor)]


def load_samples(path: Path, slots: Sequence[Slot]) -> Iterator[Any]:
    with np.load(path) as saved:
        columns = [saved[slot.name] for slot in slots] if {s.name for s in slots} <= set(saved) else list(saved.values())
    yield from zip(*(column.reshape(-1, *slot.shape) for column, slot in zip(columns, slots, strict=True)), strict=True)
