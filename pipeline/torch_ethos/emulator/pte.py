"""A whole `.pte`: its CPU operators in the real ExecuTorch runtime, and its delegates on the emulator."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from torch_ethos.emulator.machine import run_blob
from torch_ethos.emulator.stream import Stream
from torch_ethos.errors import RunError
from torch_ethos.interface import as_tensor
from torch_ethos.pte_file import PtePort, read_pte
from torch_ethos.runtime.host import HostRuntime


class Emulator:
    """A loaded `.pte` for Ethos-U55 or U65. It keeps the model's state between calls."""

    def __init__(self, pte: bytes) -> None:
        if not isinstance(pte, bytes | bytearray | memoryview):
            raise RunError(f"give the bytes of a .pte, such as program.pte or path.read_bytes(), not a {type(pte)}")
        self.file = read_pte(bytes(pte))
        for delegate in self.file.delegates:
            Stream.parse(delegate.blob.commands)
        if any(kernel.startswith("cortex_m::") for kernel in self.file.kernels):
            raise RunError("this .pte calls cortex_m kernels, which run only on a board; use the portable edge kernels")
        compute = run_blob if self.file.fast_scratch is None else partial(run_blob, fast_scratch=self.file.fast_scratch)
        self._runtime = HostRuntime(bytes(pte), compute, {port.position: port.order for port in self.file.inputs})

    def __call__(self, *inputs: Any) -> list[Any]:
        tensors = [as_tensor(x) for x in inputs if isinstance(x, Tensor | np.ndarray)]
        given = [(str(x.dtype).removeprefix("torch."), list(x.shape)) for x in tensors]
        if given != [(port.dtype, shape_of(port)) for port in self.file.inputs]:
            raise RunError(f"this .pte takes {described(self.file.inputs)}, but was given {given}")
        return self._runtime(*inputs)


def shape_of(port: PtePort) -> list[int]:
    """As PyTorch has it, whatever the order in memory."""
    return [port.shape[axis] for axis in np.argsort(port.order)]


def described(ports: Sequence[PtePort]) -> str:
    return ", ".join(f"{port.name} ({port.dtype} {shape_of(port)})" for port in ports) or "no tensor"


def emulate(pte: bytes, *inputs: Any) -> list[Any]:
    """Runs a `.pte` for Ethos-U55 or U65 once, from its first state, and returns the list of its outputs."""
    return Emulator(pte)(*inputs)
