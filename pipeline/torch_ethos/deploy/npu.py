"""Stands in for the NPU when firmware runs on this machine: `python -m torch_ethos.deploy.npu FOLDER`.

Standard input holds the blob's size as a little-endian uint32, the blob, and then scratch. Standard output gets scratch
as the NPU would leave it. The delegate is computed from its TOSA file in FOLDER, on the TOSA reference model.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import numpy as np

from torch_ethos.blob import Blob
from torch_ethos.cli.shell import run_command
from torch_ethos.errors import RunError
from torch_ethos.pte_file import read_pte
from torch_ethos.runtime.reference import run_tosa


def compute(folder: Path, blob: Blob, scratch: bytearray) -> None:
    delegates = read_pte((folder / "model.pte").read_bytes()).delegates
    index = next((index for index, delegate in enumerate(delegates) if delegate.blob == blob), None)
    if index is None:
        raise RunError(f"the firmware holds another model than {folder / 'model.pte'}")
    inputs = [
        np.frombuffer(scratch[port.offset : port.offset + port.size], f"int{8 * port.element_size}").reshape(shape)
        for port, shape in zip(blob.inputs, delegates[index].input_shapes, strict=True)
    ]
    outputs = run_tosa((folder / f"delegate_{index}.tosa").read_bytes(), inputs)
    for port, output in zip(blob.outputs, outputs, strict=True):
        scratch[port.offset : port.offset + port.size] = output.tobytes()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what program.save wrote")
    folder, request = parser.parse_args().folder, sys.stdin.buffer
    blob = Blob.unpack(request.read(int.from_bytes(request.read(4), "little")))
    scratch = bytearray(request.read())
    compute(folder, blob, scratch)
    sys.stdout.buffer.write(scratch)
    return 0


if __name__ == "__main__":
    sys.exit(run_command("npu", main))
