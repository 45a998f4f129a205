"""The C files that `Program.save` writes."""

from __future__ import annotations

from collections.abc import Sequence

import jinja2
import numpy as np
import torch
from torch import Tensor

from torch_ethos.pte_file import ALIGNMENT, DTYPES, read_pte

_BYTES_PER_LINE = 28
_SPELLINGS = np.frombuffer(b"".join(b"%3d," % byte for byte in range(256)), np.uint32)


def c_string(text: str) -> str:
    """A literal with the text's UTF-8 bytes. `?` could begin a trigraph, and `*` could end a comment."""
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?*' else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return f'"{"".join(escaped)}"'


def c_bytes(data: bytes) -> str:
    """An array's initializer. Each byte is spelled in four characters, so that numpy can do all the work."""
    words = _SPELLINGS[np.frombuffer(data or b"\0", np.uint8)]  # C has no empty arrays
    whole = len(words) - len(words) % _BYTES_PER_LINE
    lines = np.full((whole // _BYTES_PER_LINE, 4 * _BYTES_PER_LINE + 1), ord("\n"), np.uint8)
    lines[:, :-1] = words[:whole].view(np.uint8).reshape(-1, 4 * _BYTES_PER_LINE)
    return b"".join((b"{\n", lines.data, words[whole:].data, b"}")).decode()


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("torch_ethos.deploy"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters.update(c_string=c_string, c_bytes=c_bytes)


def firmware_files(data: bytes, example: Sequence[Tensor], results: Sequence[Tensor]) -> dict[str, bytes]:
    """For the `.pte` in `data`, whose first call turns `example` into `results`."""
    pte, inputs, outputs = read_pte(data), list(map(_raw, example)), list(map(_raw, results))
    assert [len(x) for x in (*inputs, *outputs)] == [port.size for port in pte.inputs + pte.outputs]
    facts = {
        "pte": pte,
        "data": data,
        "sides": {"input": pte.inputs, "output": pte.outputs},
        "known": {"input": inputs, "output": outputs},
        "tolerances": [_tolerance(x, port.dtype) for x, port in zip(outputs, pte.outputs, strict=True)],
        "alignment": ALIGNMENT,
        "dtypes": DTYPES,
    }
    names = ("model.h", "model.c", "model_self_test.c")
    return {name: _TEMPLATES.get_template(f"{name}.jinja").render(facts).encode() for name in names}


def _raw(tensor: Tensor) -> bytes:
    return torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.flatten()).view(torch.uint8).numpy().tobytes()


def _tolerance(output: bytes, dtype: str) -> float:
    """Float kernels round differently from one CPU to the next. Integers must be exact."""
    if dtype not in ("float32", "float64"):
        return 0.0
    values = np.frombuffer(output, dtype)
    return 1e-4 * float(np.abs(values[np.isfinite(values)]).max(initial=0))
