"""What users can ask of an input or an output."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from torch_ethos.errors import CompileError


def _check_layout(layout: str) -> None:
    if layout not in ("model", "nhwc"):
        raise CompileError(f"unknown layout {layout!r}; choose model or nhwc")


@dataclass(frozen=True)
class Pixels:
    """uint8 pixels, where the model has `(pixel / 255 - mean) / std`, as with torchvision's Normalize."""

    mean: float | Sequence[float] = 0.0
    std: float | Sequence[float] = 1.0
    layout: str = "nhwc"

    def __post_init__(self) -> None:
        _check_layout(self.layout)
        try:
            mean, std = np.broadcast_arrays(*(np.asarray(n, float).ravel() for n in (self.mean, self.std)))
            is_valid = bool(len(mean) and np.isfinite([mean, std]).all() and (std > 0).all())
        except (TypeError, ValueError):
            is_valid = False
        if not is_valid:
            raise CompileError(
                f"mean and std should be equally many numbers, with std above 0: {self.mean}, {self.std}"
            )
        object.__setattr__(self, "mean", tuple(mean.tolist()))
        object.__setattr__(self, "std", tuple(std.tolist()))

    def terms(self, rank: int) -> tuple[np.ndarray, np.ndarray]:
        """The gain and the offset from a pixel to the model's value, for a tensor with its channels on axis 1."""
        mean, std = (np.reshape(n, (1, -1, *[1] * (rank - 2))) for n in (self.mean, self.std))
        return (1 / (255 * std)).astype(np.float32), (-mean / std).astype(np.float32)


@dataclass(frozen=True)
class Format:
    layout: str = "model"
    integer: bool = False  # as the NPU has it, with no conversion on the CPU
    pixels: Pixels | None = None

    def __post_init__(self) -> None:
        _check_layout(self.layout)

    @staticmethod
    def of(wish: Any) -> Format:
        if isinstance(wish, Pixels):
            return Format(wish.layout, pixels=wish)
        if isinstance(wish, Format) or wish in ("nhwc", "integer"):
            return wish if isinstance(wish, Format) else Format("nhwc") if wish == "nhwc" else Format(integer=True)
        raise CompileError(f"unknown format {wish!r}; give 'nhwc', 'integer', Pixels(mean, std) or a Format")


def formats_as_text(formats: Sequence[Format]) -> str:
    """As a pass's option."""
    return json.dumps([asdict(form) for form in formats]) if set(formats) - {Format()} else ""


def formats_in(text: str) -> list[Format]:
    fields = json.loads(text or "[]")
    return [Format(**each | {"pixels": Pixels(**each["pixels"]) if each.get("pixels") else None}) for each in fields]
