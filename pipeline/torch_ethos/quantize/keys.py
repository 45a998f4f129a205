"""Centres attention's keys. That adds the same to all scores of a query, which softmax ignores, and narrows both."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import Tensor

from torch_ethos.quantize.observe import watch
from torch_ethos.quantize.placement import on_npu
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import array, body, has_one_user, producer, scalar
from torch_ethos_dialect.rewrite import building_before
from torch_ethos_dialect.types import Value, shape


def _key_layer(op: ops.Attend) -> ops.Conv | None:
    """The layer whose every output pixel is one key of `op`, and nothing else."""
    scores = _only_source(op.scores)
    while isinstance(scores, ops.Add) or (isinstance(scores, ops.Mul) and scalar(scores.b)):  # a mask, a scale
        scores = _only_source(scores.a)
    if not isinstance(scores, ops.MatMul) or shape(scores.result) != shape(op.scores) or shape(scores.b)[0] > 1:
        return None
    turn = _only_source(scores.b)
    if not isinstance(turn, ops.Transpose) or shape(turn.result)[-1] != shape(scores.b)[2]:
        return None
    layer = _only_source(turn.x)
    fits = isinstance(layer, ops.Conv) and shape(layer.result)[3] == shape(turn.x)[-1] == shape(scores.b)[1]
    return layer if fits and turn.order[-1] != len(turn.order) - 1 else None


def _only_source(x: Value) -> Any:
    source = producer(build.unreshaped(x))
    return source if has_one_user(x) and has_one_user(build.unreshaped(x)) and on_npu(source) else None


def centre_keys(function: Any, samples: Sequence[list[Tensor]]) -> None:
    attends = [op for op in body(function) if isinstance(op, ops.Attend)]
    means: dict[ops.Conv, list[Tensor]] = {layer: [] for layer in map(_key_layer, attends) if layer is not None}

    def add(found: list[Tensor], keys: Tensor) -> None:
        found.append(keys.flatten(0, 2).mean(0))

    if means:
        watch(function, samples[:8], {layer.result: partial(add, found) for layer, found in means.items()})
    for layer, found in means.items():
        with building_before(layer):
            mean = (sum(found[1:], found[0]) / len(found)).nan_to_num(0, 0, 0)
            layer.operands[2] = build.const(array(layer.bias) - mean.numpy())
