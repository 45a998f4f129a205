"""In a model that came quantized, the tensors between two pins get ranges from the pins, not from the example."""

from __future__ import annotations

from typing import Any

import numpy as np
from torch_mlir import ir

from torch_ethos.quantize.observe import Observations, Observed
from torch_ethos_dialect import ops
from torch_ethos_dialect.graph import array, has_one_user, is_constant, users
from torch_ethos_dialect.interpreter import sample_map
from torch_ethos_dialect.types import Value, element, shape

Range = tuple[float, float]


def bound_by_pins(block: ir.Block, seen: Observations) -> None:
    """These tensors are int16, which has 8 bits to spare for bounds that are loose."""
    known: dict[Value, Range] = {}
    for op in block:
        if not isinstance(op, ops.Op) or len(op.results) != 1 or element(op.result) != "f32":
            continue
        ends = _ends(op, [known.get(operand) for operand in op.operands if element(operand) == "f32"])
        if (
            ends is not None
            and isinstance(pin := next(iter(users(op.result)), None), ops.Pin)
            and has_one_user(op.result)
        ):
            ends = np.clip(np.nan_to_num(ends), *_ends(pin, []))  # which also removes a pole
        if ends is not None and np.size(ends) and np.isfinite(ends).all():
            known[op.result] = float(np.min(ends)), float(np.max(ends))
            if not is_constant(op.result):
                seen[op.result] = Observed.exactly(known[op.result])


def _ends(op: Any, ranges: list[Any]) -> Any:
    """Numbers among which are the least and the greatest that the result can be."""
    match op:
        case ops.Const():
            return array(op.result)
        case ops.Pin():
            return (np.array([op.low, op.high]) - op.zero_point) * op.scale
        case ops.Softmax():
            return 0, 1
        case ops.Norm():
            return np.array([-1, 1]) * shape(op.x)[op.axis] ** 0.5
    if not ranges or None in ranges:
        return None
    first, last = np.array(ranges[0]), np.array(ranges[-1])
    match op:
        case ops.Conv():
            rows = array(op.weight).reshape(shape(op.weight)[0], -1)
            terms = np.multiply.outer([min(first[0], 0), max(first[1], 0)], rows)
            return np.array([terms.min(0).sum(1), terms.max(0).sum(1)]) + array(op.bias)
        case ops.Add():
            return first + last
        case ops.Sub():
            return first - last[::-1]
        case ops.Mul() | ops.MatMul():
            return np.outer(first, last) * (shape(op.a)[2] if isinstance(op, ops.MatMul) else 1)
        case ops.Attend():
            return last
        case ops.Reduce(kind="sum"):
            return first * shape(op.x)[op.axis]
        case ops.Clamp():
            return first.clip(op.low, op.high)
        case ops.Abs():
            return 0, np.abs(first).max()
        case ops.Map():
            return sample_map(op, np.linspace(first[0], first[1], 1025))
        case ops.Pad():
            return [*first, op.value]
    return (
        ranges
        if ops.moved_operands(op) or isinstance(op, ops.Reduce | ops.Maximum | ops.Minimum | ops.Interpolate)
        else None
    )
