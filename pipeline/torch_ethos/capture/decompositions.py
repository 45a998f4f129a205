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


# PyTorch can take these apart, but by default does not.
_BORROWED = ("addmv", "_addmm_activation", "dist", "ldexp", "narrow_copy", "permute_copy", "unbind_copy", "view_copy")

DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    **get_decompositions([getattr(aten, name) for name in _BORROWED]),
    aten.dropout.default: _without_dropout,
    aten.feature_dropout.default: _without_dropout,
    aten.alpha_dropout.default: _without_dropout,
    aten.feature_alpha_dropout.default: _without_dropout,
    aten.batch_norm.default: _batch_norm,
}
