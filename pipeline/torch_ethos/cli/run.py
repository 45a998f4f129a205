"""`torch-ethos run`: a .pte on the emulator, from and to .npz files."""

from __future__ import annotations

import io
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np

from torch_ethos.cli.loading import load_columns
from torch_ethos.emulator.pte import Emulator, described, shape_of
from torch_ethos.errors import RunError
from torch_ethos.files import write_all
from torch_ethos.interface import Slot
from torch_ethos.pte_file import PtePort


def run(pte: Path, data: Path, output: Path | None) -> None:
    """Several samples run one after the other, with the state carried on, and their outputs are stacked."""
    emulator = Emulator(pte.read_bytes())
    inputs, outputs = emulator.file.inputs, emulator.file.outputs
    columns = load_columns(data, [Slot(port.name, tuple(shape_of(port))) for port in inputs])
    samples = list(zip(*map(_converted, columns, inputs), strict=True))
    if not samples:
        raise RunError(f"{data} holds no sample")
    with redirect_stderr(io.StringIO()):  # where ExecuTorch's kernels log what they find out about the CPU
        results = [emulator(*map(np.asarray, sample)) for sample in samples]
    stacks = {port.name: np.stack([result[port.position].numpy() for result in results]) for port in outputs}
    arrays = {name: stack if len(samples) > 1 else stack[0] for name, stack in stacks.items()}
    if output:
        np.savez(file := io.BytesIO(), **arrays)
        write_all(output.parent, {output.name: file.getvalue()})
    for port in outputs:
        print(f"{described([port])}:\n{np.array2string(np.asarray(arrays[port.name]), threshold=64, precision=4)}")
    if output:
        print(f"Wrote {output}")


def _converted(array: np.ndarray, port: PtePort) -> np.ndarray:
    """NumPy's default types are wider than a model's. Floats may round; integers must stay as they are."""
    with np.errstate(invalid="ignore", over="ignore"):
        converted = array.astype(port.dtype)
    if converted.dtype.kind != "f" and not np.array_equal(converted, array):
        raise RunError(f"the input {described([port])} cannot hold the {array.dtype} values that it was given")
    return converted
