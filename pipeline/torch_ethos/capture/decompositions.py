"""Where PyTorch's default decomposition is missing, or is not what inference wants."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions

aten = torch.ops.aten


def _without_dropout(x: Tensor, *_: Any, **__: Any) -> Tensor:
    return x.clone()


def _batch_norm(
    x: Tensor, weight: Any, bias: Any, mean: Any, variance: Any, training: bool, momentum: float, eps: float, _: bool
) -> Tensor:
    """Uses the running statistics even if the program was exported in training mode."""
    if mean is None:
        return aten._native_batch_norm_legit.no_stats(x, weight, bias, True, momentum, eps)[0]
    return aten._native_batch_norm_legit_no_training(x, weight, bias, mean, variance, momentum, eps)[0]


def _rrelu(x: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, *_: Any, **__: Any) -> Tensor:
    """Its slope is random in training alone."""
    return aten.leaky_relu(x, (lower + upper) / 2)


def _addbmm(x: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return torch.addmm(x, a.transpose(0, 1).flatten(1), b.flatten(0, 1), beta=beta, alpha=alpha)


def _bilinear(a: Tensor, b: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    pairs = (a.unsqueeze(-1) * b.unsqueeze(-2)).flatten(-2)
    return torch.nn.functional.linear(pairs, weight.flatten(1), bias)


def _sort(x: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False) -> Any:
    """ExecuTorch has topk and no sort. They may order ties differently, and integers tie often."""
    if stable or not x.is_floating_point():
        return NotImplemented
    return torch.topk(x, x.shape[dim] if x.ndim else 1, dim, largest=descending)


# PyTorch can take these apart, but by default does not.
_BORROWED = ("addmv", "_addmm_activation", "dist", "ldexp", "narrow_copy", "permute_copy", "unbind_copy", "view_copy")

DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    **get_decompositions([getattr(aten, name) for name in _BORROWED]),
    aten.addbmm.default: _addbmm,
    aten.bilinear.default: _bilinear,
    aten.sort.default: _sort,
    aten.sort.stable: _sort,
    aten.rrelu.default: _rrelu,
    aten.dropout.default: _without_dropout,
    aten.feature_dropout.default: _without_dropout,
    aten.alpha_dropout.default: _without_dropout,
    aten.feature_alpha_dropout.default: _without_dropout,
    aten.batch_norm.default: _batch_norm,
}
