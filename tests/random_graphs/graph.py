"""A model as lines of Python, so that a failure can be read, shrunk, and pasted into a test.

x = given(1, (1, 3, 8, 8), -2, 2); y = F.conv2d(x, w(2, (4, 3, 3, 3))); return y
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from math import inf, prod

import torch


def given(seed, shape, low, high, dtype=torch.float32, sample=0):
    """An input. Each sample has other values."""
    generator = torch.Generator().manual_seed(1000 * seed + sample)
    if dtype.is_floating_point:
        return (low + (high - low) * torch.rand(shape, generator=generator)).to(dtype)
    values = torch.randint(low, high + 1, shape, generator=generator)
    ends = torch.randint(0, 12, shape, generator=generator)
    return torch.where(ends == 0, low, torch.where(ends == 1, high, values)).to(dtype)


@lru_cache(4096)
def w(seed, shape, style="normal"):
    """A constant. The cache also keeps it out of the exported graph."""
    generator = torch.Generator().manual_seed(seed)
    values = torch.randn(shape, generator=generator)
    rows = torch.rand(shape[:1] + (1,) * (len(shape) - 1), generator=generator)
    if style == "mask":
        return values > -0.5
    if style == "positive":
        return values.abs() + 0.25
    factor = {"normal": 1, "dead": rows > 0.4, "uneven": 10 ** (3 * rows - 2), "tiny": 1e-5, "huge": 1e3, "zero": 0}
    values = torch.full(shape, 0.7) if style == "same" else values * factor[style]
    return values / prod(shape[1:]) ** 0.5


@lru_cache(4096)
def ints(seed, shape, low, high, dtype=torch.int64):
    return given(seed, shape, low, high, dtype)


@lru_cache(4096)
def _code(expression):
    return compile(expression, "<graph>", "eval")


def evaluate(expression, values, **names):
    scope = {"torch": torch, "F": torch.nn.functional, "inf": inf, "given": given, "w": w, "ints": ints}
    return eval(_code(expression), scope | names, values)


def is_input(expression):
    return expression.startswith("given(")


@dataclass(frozen=True)
class Graph:
    lines: dict  # from names to expressions, in order
    outputs: tuple

    @staticmethod
    def parse(text):
        *lines, last = (line.strip() for line in re.split("[;\n]", text.strip()))
        return Graph(dict(line.split(" = ", 1) for line in lines), tuple(last.removeprefix("return ").split(", ")))

    @staticmethod
    def side_by_side(graphs):
        lines = {name: expression for graph in graphs for name, expression in graph.lines.items()}
        return Graph(lines, tuple(name for graph in graphs for name in graph.outputs))

    def __str__(self):
        return "; ".join([*map(" = ".join, self.lines.items()), f"return {', '.join(self.outputs)}"])

    def operands(self, name):
        return [word for word in re.findall(r"\w+", self.lines[name]) if word in self.lines]

    def pruned(self):
        live = set(self.outputs)
        for name in reversed(self.lines):
            live.update(self.operands(name) if name in live else ())
        return Graph({name: line for name, line in self.lines.items() if name in live}, self.outputs)

    def sample(self, number):
        def draw(*arguments):
            return given(*arguments, sample=number)

        return tuple(evaluate(line, {}, given=draw) for line in self.lines.values() if is_input(line))

    def values(self, inputs, disturb=lambda name, value: value, **names):
        values, inputs = {}, iter(inputs)
        for name, line in self.lines.items():
            values[name] = disturb(name, next(inputs) if is_input(line) else evaluate(line, values, **names))
        return values

    def is_tame(self, samples):
        """Whether it runs, with no empty value and none near the limits of a float."""
        try:
            values = [value for sample in samples for value in self.values(sample).values()]
        except (RuntimeError, IndexError, ValueError, TypeError):
            return False
        return bool(samples[0]) and all(map(is_tame, values))


def is_tame(value):
    return value.numel() > 0 and (not value.is_floating_point() or float(value.abs().max()) < 1e12)


class Model(torch.nn.Module):
    def __init__(self, graph):
        super().__init__()
        self.values, self.outputs = graph.values, graph.outputs

    def forward(self, *inputs):
        values = self.values(inputs)
        return tuple(values[name] for name in self.outputs)
