"""Grows a graph from a seed, one move at a time. A move that PyTorch rejects is dropped."""

from math import prod
from random import Random

import torch

from random_graphs.graph import Graph, evaluate, is_tame
from random_graphs.moves import FLOAT_MOVES, INTEGER_MOVES, LARGE_BLOCKS

_EXTENTS = (1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 11, 12, 13, 16, 17, 24, 32)
_RANGES = [(-2, 2)] * 14 + [(0, 1), (0, 255), (-5, -1), (100, 101), (-1e-4, 1e-4), (-1e4, 1e4), (3, 3), (0, 0)]
_STYLES = ["normal"] * 20 + ["dead", "dead", "uneven", "uneven", "same", "same", "tiny", "huge", "zero"]
_INTEGERS = (torch.int8, torch.uint8, torch.int16, torch.int32, torch.int32, torch.int64, torch.bool)
_MOST_ENTRIES = 4000


class Value:
    def __init__(self, name, tensor):
        self.name, self.shape, self.rank, self.dtype = name, tuple(tensor.shape), tensor.ndim, tensor.dtype
        self.size, self.is_float = tensor.numel(), tensor.is_floating_point()

    def __repr__(self):
        return self.name


class Builder(Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.prefix, self.lines, self.tensors, self.pool = f"g{seed}_", {}, {}, []
        self.most_entries = _MOST_ENTRIES

    def __call__(self, expression):
        tensor = evaluate(expression, self.tensors)
        if not is_tame(tensor) or tensor.numel() > self.most_entries or tensor.ndim > 6:
            raise ValueError(expression)
        name = f"{self.prefix}{len(self.lines)}"
        self.lines[name], self.tensors[name] = expression, tensor
        self.pool.append(Value(name, tensor))
        return self.pool[-1]

    def one(self, *choices):
        return self.choice(choices)

    def chance(self, probability):
        return self.random() < probability

    def extent(self):
        return self.choice(_EXTENTS)

    def axis(self, x):
        return self.randrange(x.rank)

    def weight(self, *shape, style=None):
        return f"w({self.randrange(100)}, {shape}, {style or self.choice(_STYLES)!r})"

    def bias(self, count):
        return self.one("None", self.weight(count), self.weight(count))

    def input(self, shape, dtype=torch.float32):
        if dtype.is_floating_point:
            return self(f"given({self.randrange(100)}, {shape}, {str(self.choice(_RANGES))[1:-1]})")
        low, high = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
        bound = self.one(3, 100, 40000, 2**31)
        return self(f"given({self.randrange(100)}, {shape}, {max(low, -bound)}, {min(high, bound - 1)}, {dtype})")

    def factors(self, number, count):
        """A shape of `count` axes with that many entries."""
        dims = [1] * count
        for prime in range(2, number + 1):
            while number % prime == 0:
                dims[self.randrange(count)] *= prime
                number //= prime
        return tuple(dims)

    def with_rank(self, x, rank):
        if x.rank < rank and self.chance(0.5):
            return self(f"{x}.reshape({(1,) * (rank - x.rank) + x.shape})")
        return x if x.rank == rank else self(f"{x}.reshape({self.factors(x.size, rank)})")

    def partner(self, x, shape):
        """A value of this shape and of `x`'s kind: an earlier one, in another shape if need be, or a new input."""
        fitting = [y for y in self.pool if y.size == prod(shape) and y.dtype == x.dtype]
        if not fitting or self.chance(0.25):
            return self.input(shape, x.dtype)
        y = self.choice(fitting)
        return y if y.shape == shape else self(f"{y}.reshape({shape})")

    def first_input(self):
        rank = self.one(0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 4, 5, 6)
        while prod(shape := tuple(self.extent() for _ in range(rank))) > _MOST_ENTRIES // 3:
            pass
        shape = (1, *shape[1:]) if rank > 2 and self.chance(0.5) else shape
        return self.input(shape, self.choice(_INTEGERS) if self.chance(0.15) else torch.float32)

    def grow(self):
        if self.chance(0.02):
            self.most_entries = 2**18
            x = self.choice(LARGE_BLOCKS)(self)
            self.most_entries = _MOST_ENTRIES
        else:
            x = self.first_input()
        ends, moves = [], self.randint(2, 7)
        for _ in range(30):
            start = self.choice(self.pool) if self.chance(0.12) else x
            try:
                result = self.choice(FLOAT_MOVES if start.is_float else INTEGER_MOVES)(self, start)
            except (RuntimeError, IndexError, ValueError, TypeError, ZeroDivisionError):
                continue
            ends += [x] if start is not x and self.chance(0.8) else []  # the others stay unused
            x, moves = result, moves - 1
            if not moves:
                break
        ends += [self.choice(self.pool)] if self.chance(0.2) else []
        return Graph(self.lines, tuple(value.name for value in [x, *ends]))


def generate(seed, samples):
    builder = Builder(seed)
    while True:
        graph = builder.grow()
        if graph.is_tame([graph.sample(number) for number in range(samples)]):
            return graph
        builder.lines, builder.tensors, builder.pool = {}, {}, []
