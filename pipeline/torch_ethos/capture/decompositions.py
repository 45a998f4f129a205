"""Where PyTorch's default decomposition is missing, or is not what inference wants."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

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


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.dropout.default: _without_dropout,
    aten.feature_dropout.default: _without_dropout,
    aten.alpha_dropout.default: _without_dropout,
    aten.feature_alpha_dropout.default: _without_dropout,
    aten.batch_norm.default: _batch_norm,
}
