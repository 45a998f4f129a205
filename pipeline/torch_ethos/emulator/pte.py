"""A whole `.pte`: its CPU operators in the real ExecuTorch runtime, and its delegates on the emulator."""

from __future__ import annotations

from typing import Any

from torch_ethos.emulator.machine import run_blob
from torch_ethos.errors import RunError
from torch_ethos.runtime.host import HostRuntime


def load(pte: bytes) -> HostRuntime:
    """Call the result with the inputs. It keeps the model's state between calls."""
    if not isinstance(pte, bytes | bytearray | memoryview):
        raise RunError(f"give the bytes of a .pte, such as program.pte or path.read_bytes(), not {type(pte).__name__}")
    return HostRuntime(bytes(pte), run_blob)


def emulate(pte: bytes, *inputs: Any) -> list[Any]:
    """Runs a `.pte` for Ethos-U55 or U65 once, from its first state, and returns the list of its outputs."""
    return load(pte)(*inputs)
