"""Runs a delegate's TOSA on the TOSA reference model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from tosa_tools import tosa_reference_model as reference_model

from torch_ethos.errors import RunError
from torch_ethos.quiet import no_native_output


def run_tosa(tosa: bytes, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The bytes of each output. The inputs may be of any type of the right size."""
    arrays = [np.array(x, order="C").view(f"int{8 * x.itemsize}") for x in inputs]
    with no_native_output():
        outputs, status = reference_model.run(tosa, arrays)
    if status != reference_model.GraphStatus.TOSA_VALID:
        raise RunError(
            "the result is undefined for these inputs: an index is out of range, a divisor is zero, "
            "or an int32 division or sum overflows"
        )
    return [np.frombuffer(output.tobytes(), np.uint8) for output in outputs]


@dataclass(frozen=True)
class ReferenceDelegate:
    tosa: bytes
    input_shapes: list[tuple[int, ...]]
    results: list[tuple[tuple[int, ...], torch.dtype]]

    def on_arrays(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return run_tosa(self.tosa, [x.reshape(dims) for x, dims in zip(inputs, self.input_shapes, strict=True)])

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        outputs = self.on_arrays([tensor.numpy() for tensor in inputs])
        pairs = zip(outputs, self.results, strict=True)
        return [torch.from_numpy(data.copy()).view(dtype).reshape(dims) for data, (dims, dtype) in pairs]
