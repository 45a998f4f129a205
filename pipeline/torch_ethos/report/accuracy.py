"""How close a compiled program's outputs are to the float model's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import inf, log10

import torch
from torch import Tensor


@dataclass
class OutputAccuracy:
    """Sums over samples, so that its size does not grow with them."""

    name: str
    is_float: bool
    signal: float = 0.0
    noise: float = 0.0
    equal: int = 0
    entries: int = 0

    def add(self, expected: Tensor, actual: Tensor) -> None:
        same = (expected == actual) | (expected.isnan() & actual.isnan())
        self.signal += float(expected.double().nan_to_num(0, 0, 0).square().sum())
        self.noise += float((expected.double() - actual.double()).masked_fill(same, 0).nan_to_num(inf).square().sum())
        self.equal += int(same.sum())
        self.entries += same.numel()

    @property
    def sqnr_db(self) -> float:
        """Signal to quantization noise. Each 6 dB is one more good bit."""
        if not self.noise:
            return inf
        return 10 * log10(self.signal / self.noise) if self.signal and self.noise < inf else -inf

    @property
    def exact_share(self) -> float:
        return self.equal / self.entries if self.entries else 1.0

    def __str__(self) -> str:
        if self.equal == self.entries:
            return "exact"
        return f"{self.sqnr_db:.1f} dB" if self.is_float else f"{self.exact_share:.1%} exact"


Run = Callable[..., Sequence[Tensor]]


def compare(
    names: Sequence[str], model: Run, program: Run, samples: Iterable[Sequence[Tensor]]
) -> list[OutputAccuracy]:
    outputs: list[OutputAccuracy] = []
    for sample in samples:
        with torch.no_grad():
            expected = model(*sample)
        outputs = outputs or [OutputAccuracy(n, t.is_floating_point()) for n, t in zip(names, expected, strict=True)]
        for output, *pair in zip(outputs, expected, program(*sample), strict=True):
            output.add(*pair)
    return outputs
