"""How close a compiled program's outputs are to the float model's."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import inf, log10
from typing import Any

import torch
from torch import Tensor

from torch_ethos.errors import RunError
from torch_ethos.interface import Slot

_MOST_PARTS = 8  # more are steps of a sequence rather than unlike quantities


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
            return f"{self.name}: exact"
        return f"{self.name}: " + (f"{self.sqnr_db:.1f} dB" if self.is_float else f"{self.exact_share:.1%} exact")


@dataclass
class Evaluation:
    """Each output, and each part of a concatenated one. With labels, the share that each model gets right too."""

    outputs: list[OutputAccuracy] = field(default_factory=list)
    samples: int = 0
    labels: int = 0
    float_right: int = 0
    compiled_right: int = 0

    @property
    def sqnr_db(self) -> float:
        """Of the worst float output."""
        return min((output.sqnr_db for output in self.outputs if output.is_float), default=inf)

    @property
    def float_top1(self) -> float | None:
        return self.float_right / self.labels if self.labels else None

    @property
    def compiled_top1(self) -> float | None:
        return self.compiled_right / self.labels if self.labels else None

    def add(
        self, slots: Sequence[Slot], expected: Sequence[Tensor], actual: Sequence[Tensor], label: Any = None
    ) -> None:
        wanted, got = dict(_pieces(slots, expected)), dict(_pieces(slots, actual))
        self.outputs = self.outputs or [OutputAccuracy(name, x.is_floating_point()) for name, x in wanted.items()]
        for output in self.outputs:
            output.add(wanted[output.name], got[output.name])
        self.samples += 1
        if label is not None:
            label = torch.as_tensor(label).reshape(-1)
            self.labels += len(label)
            self.float_right += int((_answers(expected[0], label) == label).sum())
            self.compiled_right += int((_answers(actual[0], label) == label).sum())

    def __str__(self) -> str:
        top1 = [f"top-1: {self.compiled_top1:.1%} compiled, {self.float_top1:.1%} float"] if self.labels else []
        return "\n".join([*map(str, self.outputs), *top1])


def _pieces(slots: Sequence[Slot], tensors: Sequence[Tensor]) -> Iterable[tuple[str, Tensor]]:
    for slot, tensor in zip(slots, tensors, strict=True):
        yield slot.name, tensor
        start = 0
        for extent in slot.part_sizes if 1 < len(slot.part_sizes) <= _MOST_PARTS else ():
            yield (
                f"{slot.name}[{':, ' * slot.part_axis}{start}:{start + extent}]",
                tensor.narrow(slot.part_axis, start, extent),
            )
            start += extent


def _answers(output: Tensor, label: Tensor) -> Tensor:
    """The first output holds class numbers, or scores for the classes on axis 1 or on the last axis."""
    if not label.is_floating_point():
        if output.numel() == len(label) and not output.is_floating_point():
            return output.reshape(-1)
        for axis in (1, -1)[output.ndim < 2 :] if output.ndim else ():
            if output.numel() == len(label) * output.shape[axis] > len(label):
                return output.argmax(axis).reshape(-1)
    raise RunError(
        f"labels should be class numbers, one for each row of scores, but {len(label)} of {label.dtype} "
        f"do not fit an output of the shape {list(output.shape)}"
    )
