"""Rounds weights so that a layer's output changes least, in the manner of GPTQ.

Each column's rounding error is made up for by the columns that are not rounded yet, as far as the layer's inputs are
correlated. What is left of the mean error goes into the bias.
"""

from __future__ import annotations

from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from torch_ethos_dialect import ops
from torch_ethos_dialect.types import shape

_LARGEST_BLOCK = 768  # columns whose correlations are kept, so that the work grows linearly with a layer's width
_BATCH = 32  # columns between two updates of the rest


class Inputs:
    """The mean and covariance of the windows that one set of weights is multiplied with, by blocks of columns."""

    def __init__(self, op: ops.Conv) -> None:
        self.groups, self.columns = op.groups, int(np.prod(shape(op.weight)[1:]))
        self.blocks = ceil(self.columns / _LARGEST_BLOCK)
        self.width = ceil(self.columns / self.blocks)
        self.count = 0
        self._sums: Any = 0
        self._products = torch.zeros(self.groups * self.blocks, self.width, self.width)
        self._origin: Tensor | None = None  # near the mean, so that float32 keeps the covariance's digits
        self._random = torch.Generator().manual_seed(0)

    def reader(self, op: ops.Conv) -> Any:
        """A function that takes in some windows of `op`'s input."""
        (top, bottom, left, right), stride, positions = op.padding, op.stride, shape(op.result)[:3]
        taps = [torch.arange(k) * d for k, d in zip(op.kernel, op.dilation, strict=True)]
        total, most = int(np.prod(positions)), min(max(2**17 // (self.columns * self.groups), 96), 1024)

        def add(x: Tensor) -> None:
            chosen = torch.randint(total, (most,), generator=self._random) if total > most else torch.arange(total)
            image, row, column = (i[:, None, None] for i in torch.unravel_index(chosen, positions))
            x = F.pad(x, (0, 0, left, right, top, bottom)) if top + bottom + left + right else x
            windows = x[image, row * stride[0] + taps[0][:, None], column * stride[1] + taps[1]]
            self._add(windows.flatten(1, 2).permute(2, 0, 1) if self.groups > 1 else windows.flatten(1)[None])

        return add

    def _add(self, windows: Tensor) -> None:
        windows = self._in_blocks(windows)
        self._origin = windows.mean(1, keepdim=True) if self._origin is None else self._origin
        windows = windows - self._origin
        self._products.baddbmm_(windows.mT, windows)
        self._sums, self.count = self._sums + windows.sum(1, keepdim=True), self.count + windows.shape[1]

    def _in_blocks(self, rows: Tensor) -> Tensor:
        """[groups, rows, columns] as [groups * blocks, rows, width]."""
        rows = F.pad(rows, (0, self.blocks * self.width - self.columns))
        return rows.unflatten(2, (self.blocks, self.width)).transpose(1, 2).flatten(0, 1)

    def _from_blocks(self, blocks: Tensor) -> Tensor:
        return blocks.unflatten(0, (self.groups, self.blocks)).transpose(1, 2).flatten(2)[..., : self.columns]

    @cached_property
    def mean(self) -> Tensor:
        """[groups, columns]. It is shrunk toward zero where it rests on few windows."""
        return self._from_blocks(self._origin + self._sums / self.count)[:, 0] * self.count / (self.count + 1)

    @cached_property
    def _factored(self) -> tuple[Tensor, Tensor, float]:
        offset = self._sums / self.count
        covariance = self._products / self.count - offset.mT * offset
        variances = covariance.diagonal(dim1=1, dim2=2).clamp(0)
        typical = variances.mean(1, keepdim=True).clamp(1e-30)
        # The fewer windows there were for each column, the less the correlations are trusted.
        damping = (0.003 * typical + (0.01 + self.width / self.count / 2) * variances) / typical + 1e-6
        order = variances.argsort(dim=1, stable=True)  # rounding starts at the far end, with the loudest columns
        covariance = covariance / typical[..., None] + damping.diag_embed()
        covariance = covariance.gather(1, order[..., None].expand_as(covariance))
        factor, failed = torch.linalg.cholesky_ex(covariance.gather(2, order[:, None].expand_as(covariance)))
        factor[(failed > 0) | ~factor.isfinite().flatten(1).all(1)] = torch.eye(self.width)
        pivots = factor.diagonal(dim1=1, dim2=2)
        left = float(pivots.square().sum() / (variances / typical + damping).sum())
        return factor / pivots[:, None], order, min(left, 1)

    @property
    def noise_left(self) -> float:
        """The share of plain rounding's noise that is expected to remain."""
        return self._factored[2]

    def rounded(self, steps: np.ndarray) -> np.ndarray:
        """`steps` has a row for each output channel, in units of that channel's scale."""
        feedback, order, _ = self._factored
        wanted = self._in_blocks(torch.tensor(steps, dtype=torch.float32).unflatten(0, (self.groups, -1)))
        order = order[:, None].expand_as(wanted)
        wanted = wanted.gather(2, order).mT.contiguous()  # [blocks, columns, rows]
        target, errors = wanted.clone(), torch.zeros_like(wanted)
        for end in range(self.width, 0, -_BATCH):
            start = max(end - _BATCH, 0)
            for column in reversed(range(start, end)):
                errors[:, column] = error = wanted[:, column] - target[:, column].round().clamp(-127, 127)
                target[:, start:column].addcmul_(feedback[:, column, start:column, None], error[:, None])
            target[:, :start].baddbmm_(feedback[:, start:end, :start].mT, errors[:, start:end])
        result = torch.empty_like(wanted.mT).scatter_(2, order, (wanted - errors).round().mT)
        return self._from_blocks(result).flatten(0, 1).numpy()
