"""Limits on SRAM and flash, and what to say when no program meets them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

from torch_ethos.backend.delegates import Delegate
from torch_ethos.backend.profile import peak
from torch_ethos.errors import CompileError

_UNITS = {"": 1, "b": 1, "kib": 2**10, "mib": 2**20, "gib": 2**30}


@dataclass(frozen=True)
class Memory:
    """The RAM that inference needs, in bytes."""

    scratch: int  # from the temp allocator; the delegates take turns with it
    fast_scratch: int  # in the Dedicated_Sram modes
    planned: int  # ExecuTorch's tensors: inputs, outputs, state, and what lies between delegates

    @property
    def total(self) -> int:
        return self.scratch + self.fast_scratch + self.planned

    @staticmethod
    def of(delegates: Sequence[Delegate], planned: int) -> Memory:
        scratch = max((delegate.blob.scratch_size for delegate in delegates), default=0)
        return Memory(scratch, max((delegate.fast_scratch for delegate in delegates), default=0), planned)


def in_units(size: float) -> str:
    return f"{size / 2**20:.2f} MiB" if size >= 2**20 else f"{size / 2**10:.1f} KiB"


def parse_size(size: int | str | None, option: str) -> int | None:
    if size is None:
        return None
    is_number = isinstance(size, Integral | float) and not isinstance(size, bool)
    match = (
        re.fullmatch(r"(\d[\d_]*\.?\d*|\.\d+)\s*([a-z]*)", str(size).strip().lower())
        if is_number or isinstance(size, str)
        else None
    )
    if match and match[2] in ("k", "kb", "m", "mb", "g", "gb"):
        raise CompileError(
            f"{option}={size!r} could count in 1000s or in 1024s; write KiB or MiB, or a number of bytes"
        )
    if not match or match[2] not in _UNITS or not (count := int(float(match[1].replace("_", "")) * _UNITS[match[2]])):
        raise CompileError(f"{option} should be a number of bytes above 0, or like '512KiB' or '1.5MiB', not {size!r}")
    return count


def check_sram(limit: int | None, memory: Memory, delegates: Sequence[Delegate], has_float_edges: bool) -> None:
    if limit is None or memory.total <= limit:
        return
    parts = {
        "scratch": memory.scratch,
        "fast scratch": memory.fast_scratch,
        "ExecuTorch's planned memory": memory.planned,
    }
    lines = [
        f"the model does not fit in {in_units(limit)} of SRAM. The least that would do is {memory.total} bytes "
        f"({in_units(memory.total)}): "
        + ", ".join(f"{in_units(size)} of {name}" for name, size in parts.items() if size)
    ]
    if delegates and (alive := peak(max(delegates, key=lambda delegate: delegate.blob.scratch_size).scratch_buffers)):
        lines += ["At the peak:", *(f"  {in_units(b.size):>11}  {b.description} of {b.source}" for b in alive[:8])]
    remedies = ["io='integer' or uint8 pixels, which need no float copy"] * has_float_edges
    raise CompileError("\n".join([*lines, f"Try {'; '.join([*remedies, 'a smaller input', 'or int8 precision'])}."]))


def check_flash(limit: int | None, size: int, delegates: Sequence[Delegate]) -> None:
    if limit is None or size <= limit:
        return
    weights: dict[str, int] = {}
    for step in (step for delegate in delegates for step in delegate.operations):
        weights[str(step.source)] = weights.get(str(step.source), 0) + step.weight_bytes
    largest = sorted(((count, source) for source, count in weights.items() if count), reverse=True)[:5]
    lines = [
        f"the model does not fit in {in_units(limit)} of flash. "
        f"The least that would do is {size} bytes ({in_units(size)})."
    ]
    lines += ["The most weights are in:"] * bool(largest) + [f"  {in_units(n):>11}  {source}" for n, source in largest]
    raise CompileError("\n".join(lines))
