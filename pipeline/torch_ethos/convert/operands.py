"""Bringing ATen's operands into the form that npu operators take."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
import torch

from torch_ethos_dialect import build
from torch_ethos_dialect.aten import ELEMENTS, torch_dtype
from torch_ethos_dialect.graph import array, is_constant, stored
from torch_ethos_dialect.rewrite import require
from torch_ethos_dialect.types import Value, element, is_float, rank, shape

Operand = Any  # a Value or a Python number


def tensor_of(value: Value) -> torch.Tensor:
    """A constant's contents, or zeros where only the shape matters."""
    if is_constant(value):
        return torch.from_numpy(stored(value).copy())
    return torch.zeros(shape(value), dtype=torch_dtype(element(value)))


def value_of(tensor: torch.Tensor) -> Value:
    return build.const((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy())


def weights(value: Value | None, default: float = 0.0, count: int = 1) -> np.ndarray:
    """The numbers of an operand that must be constant. An absent one is `count` times the default."""
    if value is None:
        return np.full(count, default, np.float32)
    require(is_constant(value), "its weights are computed at run time, and the NPU takes constant ones")
    return array(value)


def floats(*values: Value) -> None:
    require(all(map(is_float, values)), "it has a rule for floats only")


def common_type(a: Operand, b: Operand) -> str:
    """PyTorch's type promotion."""
    examples = [
        torch.empty((0,) * min(rank(x), 1), dtype=torch_dtype(element(x))) if isinstance(x, Value) else x
        for x in (a, b)
    ]
    dtype = torch.result_type(*examples)
    return "f32" if dtype.is_floating_point else ELEMENTS[dtype]


def aligned(kind: str, *operands: Operand) -> list[Value]:
    """The operands as values of one type and one rank."""
    values = [x if isinstance(x, Value) else build.const(np.array(x)) for x in operands]
    return [build.with_rank(build.cast(x, kind), max(map(rank, values))) for x in values]


def axis_of(x: Value, dim: int) -> tuple[Value, int]:
    """`x` with at least one axis, and `dim` counted from the front."""
    x = build.with_rank(x, max(rank(x), 1))
    return x, dim % rank(x)


def merged(x: Value, dims: int | Sequence[int] | None) -> tuple[Value, int]:
    """`x` with the axes `dims`, or all of them, made into one, and that axis."""
    x, _ = axis_of(x, 0)
    axes = sorted(dim % rank(x) for dim in ([dims] if isinstance(dims, int) else dims or range(rank(x))))
    others = [axis for axis in range(axes[0], rank(x)) if axis not in axes]
    x = build.transpose(x, [*range(axes[0]), *axes, *others])
    first, last = axes[0], axes[0] + len(axes)
    return build.reshape(x, (*shape(x)[:first], prod(shape(x)[first:last]), *shape(x)[last:])), first


def for_each_axis(setting: int | Sequence[int], count: int) -> tuple[int, ...]:
    values = (setting,) if isinstance(setting, int) else tuple(setting)
    return values * count if len(values) == 1 else values


def channels_last(x: Value, spatial: int) -> Value:
    """[N, C, ...] or [C, ...] as [N, ..., C]. One spatial axis becomes the width of an image of one row."""
    x = build.move_axis(build.with_rank(x, spatial + 2), 1, -1)
    return build.reshape(x, (shape(x)[0], 1, *shape(x)[1:])) if spatial == 1 else x


def channels_first(x: Value) -> Value:
    return build.move_axis(x, -1, 1)
