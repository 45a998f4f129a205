"""Rough cycle counts, to weigh choices that are too many to put to Vela. No figure that users see comes from here."""

from __future__ import annotations

from math import ceil, prod
from typing import Any

from torch_ethos.target import Target
from torch_ethos_dialect import ops
from torch_ethos_dialect.types import shape, size

_BYTES_PER_WEIGHT = 0.85  # after Vela's entropy coding


def compute_cycles(op: Any, target: Target) -> float:
    """With int8 operands, and weights at hand."""
    per_entry = (64 if target.is_u85 else 128) / target.macs
    match op:
        case ops.Conv():
            outputs, *kernel, inputs = shape(op.weight)
            products = size(op.result) / outputs * ceil(outputs / 8) * 8 * prod(kernel) * ceil(inputs / 8) * 8
            return max(products / target.macs, size(op.result) * per_entry / 2)
        case ops.MatMul() | ops.Attend():
            products = size(op.operands[0]) * shape(op.result)[2]
            return products * (2 / target.macs if target.is_u85 else 0.8 * per_entry) + 4 * per_entry * size(
                op.operands[0]
            )
        case ops.Softmax() | ops.Norm():
            return 6 * per_entry * size(op.x)
        case ops.Reshape() | ops.Slice() | ops.Concat() | ops.Clamp() | ops.Const():
            return 0
    return per_entry * max(map(size, [*op.operands, op.result]))


def fetch_cycles(op: Any, target: Target) -> float:
    return size(op.weight) * _BYTES_PER_WEIGHT / target.bytes_per_cycle("const") if isinstance(op, ops.Conv) else 0


def cycles(op: Any, target: Target) -> float:
    return max(compute_cycles(op, target), fetch_cycles(op, target))
