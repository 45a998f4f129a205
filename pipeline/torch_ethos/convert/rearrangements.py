"""Operators that rearrange entries in fixed ways. Running one on numbered entries shows where each goes."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torch_ethos.convert.indexing import take
from torch_ethos.convert.registry import Call, converts
from torch_ethos_dialect import build
from torch_ethos_dialect.rewrite import require
from torch_ethos_dialect.types import Value, element, rank, shape, size


@converts("as_strided", "as_strided_copy", "diagonal.default", "unfold")
def rearrange(x: Value, *settings: Any, call: Call) -> Value:
    try:
        sources = call.operator(torch.arange(size(x)).reshape(shape(x)), *settings).numpy().ravel()
    except RuntimeError:
        sources = np.zeros(0)
    require(len(sources), "it reads outside its input")
    return _entries_at(x, sources)


@converts("diagonal_scatter", "as_strided_scatter")
def overwrite(x: Value, values: Value, *settings: Any, call: Call) -> Value:
    if not size(values):
        return x
    old, new = torch.arange(size(x) + size(values)).split([size(x), size(values)])
    sources = call.operator(old.reshape(shape(x)).clone(), new.reshape(shape(values)), *settings).numpy().ravel()
    both = [build.reshape(build.cast(part, element(x)), (-1,)) for part in (x, values)]
    return _entries_at(build.concat(both, 0), sources)


def _entries_at(x: Value, sources: np.ndarray) -> Value:
    """Picks from the flattened `x`, in the longest rows and the fewest steps that will do."""
    inner = next(n for n in _common_divisors(size(x), len(sources)) if _in_whole_rows(sources, n))
    rows, count = sources[::inner] // inner, size(x) // inner
    outer = next(n for n in _common_divisors(count, len(rows)) if _repeats(rows, n, count // n))
    return take(build.reshape(x, (outer, -1, inner)), 1, build.const(rows[: len(rows) // outer]))


def _common_divisors(first: int, second: int) -> list[int]:
    """The greatest first."""
    candidates = np.arange(np.gcd(first, second), 0, -1)
    return candidates[candidates[0] % candidates == 0].tolist()


def _in_whole_rows(sources: np.ndarray, width: int) -> bool:
    rows = sources.reshape(-1, width)
    return bool((rows == rows[:, :1] // width * width + np.arange(width)).all())


def _repeats(rows: np.ndarray, times: int, period: int) -> bool:
    blocks = rows.reshape(times, -1)
    return bool((blocks == blocks[0] + period * np.arange(times)[:, None]).all())


@converts("slice_scatter")
def slice_scatter(x: Value, values: Value, dim: int, start: int | None, stop: int | None, step: int) -> Value:
    axis, values = dim % rank(x), build.cast(values, element(x))
    count, written = shape(x)[axis], range(shape(x)[dim])[start:stop:step]
    if not written:
        return x
    if step > 1:
        sources = np.arange(count)
        sources[written] = count + np.arange(len(written))
        return take(build.concat([x, values], axis), axis, build.const(sources))
    before = [build.cut(x, axis, 0, written.start)] if written.start else []
    after = [build.cut(x, axis, written.stop, count)] if written.stop < count else []
    return build.concat([*before, values, *after], axis)


@converts("select_scatter")
def select_scatter(x: Value, values: Value, dim: int, index: int) -> Value:
    axis, index = dim % rank(x), index % shape(x)[dim]
    return slice_scatter(
        x, build.reshape(values, (*shape(x)[:axis], 1, *shape(x)[axis + 1 :])), axis, index, index + 1, 1
    )
