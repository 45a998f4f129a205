"""Runs the float program on the samples, and keeps the extremes of each tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import inf, isfinite
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_ethos.errors import CompileError
from torch_ethos.interface import Stateful
from torch_ethos_dialect import ops
from torch_ethos_dialect.graph import array, body, is_constant, users
from torch_ethos_dialect.interpreter import Interpreter, number_values
from torch_ethos_dialect.state import initial_state
from torch_ethos_dialect.types import Value, element, size

MASKED = -5000.0  # below this, a score on its way to a softmax or a maximum counts as masked out
_TAIL = 8


@dataclass
class Observed:
    lows: list[float] = field(default_factory=list)  # the most extreme samples' minima and maxima, worst first
    highs: list[float] = field(default_factory=list)
    unmasked_low: float = inf
    count: int = 0
    has_nan: bool = False
    keeps_entries: bool = False
    entries: list[np.ndarray] = field(default_factory=list)  # a few from each of the first samples

    @property
    def low(self) -> float:
        return self.lows[0]

    @property
    def high(self) -> float:
        return self.highs[0]

    @property
    def is_finite(self) -> bool:
        return not self.has_nan and isfinite(self.low) and isfinite(self.high)

    def add(self, tensor: Tensor) -> None:
        low, high = map(float, torch.aminmax(tensor.detach()))
        self.has_nan |= low != low
        if self.keeps_entries and self.count < 32:
            self.entries.append(tensor.reshape(-1)[:: tensor.numel() // 256 | 1].numpy().copy())
        self.lows, self.highs = sorted([*self.lows, low])[:_TAIL], sorted([*self.highs, high], reverse=True)[:_TAIL]
        unmasked = low if low > MASKED else float(tensor.masked_fill(tensor <= MASKED, inf).min())
        self.unmasked_low, self.count = min(self.unmasked_low, unmasked), self.count + 1

    @staticmethod
    def exactly(values: Any) -> Observed:
        """For a constant, or for bounds that are known."""
        seen = Observed()
        seen.add(torch.tensor(np.asarray(values, np.float32)))
        seen.lows, seen.highs, seen.count = seen.lows * _TAIL, seen.highs * _TAIL, _TAIL
        return seen


class Observations(dict[Value, Observed]):
    def __missing__(self, value: Value) -> Observed:
        assert is_constant(value), f"nothing was observed of {value}"
        return self.setdefault(value, Observed.exactly(array(value)))


def runner(function: Any) -> Stateful:
    return Stateful(Interpreter(body(function)), list(initial_state(function).values()))


def watch(function: Any, samples: Iterable[list[Tensor]], watchers: Mapping[Value, Callable[[Tensor], None]]) -> None:
    numbers = number_values(body(function))
    by_number = {numbers[value]: watcher for value, watcher in watchers.items()}

    def look(number: int, tensor: Tensor) -> Tensor:
        if number in by_number:
            by_number[number](tensor)
        return tensor

    run = runner(function)
    for index, sample in enumerate(samples):
        try:
            run(*sample, observe=look)
        except (RuntimeError, IndexError) as error:
            raise CompileError(f"the model fails on calibration sample {index}: {error}") from error


def observe(function: Any, samples: Iterable[list[Tensor]]) -> Observations:
    values = [v for v in number_values(body(function)) if element(v) == "f32" and size(v) and not is_constant(v)]
    seen = Observations({value: Observed() for value in values})
    for value in values:
        seen[value].keeps_entries = any(isinstance(user, ops.Map) for user in users(value))
    watch(function, samples, {value: seen[value].add for value in values})
    return seen


def noise_for(function: Any) -> list[list[Tensor]]:
    from torch_ethos_dialect.aten import torch_dtype

    generator, arguments = torch.Generator().manual_seed(0), list(body(function).arguments)
    inputs = arguments[: len(arguments) - len(initial_state(function))]
    draws = [[torch.randn(x.type.shape, generator=generator) for x in inputs] for _ in range(16)]
    return [
        [(t if element(x) == "f32" else t > 0).to(torch_dtype(element(x))) for t, x in zip(draw, inputs, strict=True)]
        for draw in draws
    ]
