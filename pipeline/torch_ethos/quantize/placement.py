"""Which float operators stay exact on the CPU, and the casts at the border."""

from __future__ import annotations

from typing import Any

import numpy as np
from torch_mlir import ir

from torch_ethos.quantize.groups import is_integer_cast
from torch_ethos.quantize.observe import MASKED, Observations, Observed
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.bounds import fits
from torch_ethos_dialect.graph import array, cpu_reason, is_constant, is_edge, keep_on_cpu, producer, scalar, users
from torch_ethos_dialect.interpreter import sample_map
from torch_ethos_dialect.rewrite import OpError, building_before
from torch_ethos_dialect.types import Value, element, is_float, size

_MASK_DEPTH = 16.0  # exp(-16) is zero in int16


def on_npu(op: Any) -> bool:
    return isinstance(op, ops.Op) and not isinstance(op, ops.Const | ops.Aten) and not (cpu_reason(op) or is_edge(op))


def _observed(op: Any) -> list[Value]:
    values = [op.x] if isinstance(op, ops.Conv) else list(op.operands)
    return [value for value in [*values, *op.results] if element(value) == "f32" and size(value)]


def tame_masks(block: ir.Block, seen: Observations) -> None:
    """Gives -inf and its kin, on their way to a softmax or a maximum, a range that is just low enough."""
    masked: set[Value] = set()
    for op in filter(on_npu, block):
        masked.update(value for value in _observed(op) if seen[value].low < MASKED)
        if isinstance(op, ops.Map) and seen[op.x].low > MASKED and sample_map(op, np.array([0, 1])).min() < MASKED:
            if any((scalar(inner.result) or 0) < MASKED for inner in op.body.blocks[0] if isinstance(inner, ops.Const)):
                masked.add(op.result)  # even if no sample had padding
        elif masked.intersection(_carried(op)):
            masked.add(op.result)

    def lower_to(value: Value, depth: float) -> None:
        if (value in masked and seen[value].high > MASKED) or (is_constant(value) and value in masked):
            floor = min(seen[value].unmasked_low, 0) - depth
            floors[value] = min(floor, floors.get(value, 0))
            if on_npu(op := producer(value)):
                for operand in _carried(op):
                    lower_to(operand, depth / abs(scalar(op.b)) if isinstance(op, ops.Mul) else depth)

    floors: dict[Value, float] = {}
    for op in filter(on_npu, block):
        takes_maximum = isinstance(op, ops.MaxPool) or (isinstance(op, ops.Reduce) and op.kind == "max")
        hides = isinstance(op, ops.Softmax | ops.Attend | ops.ArgMax) or (takes_maximum and is_float(op.result))
        if takes_maximum and any(user != op for user in users(op.operands[0])):
            continue  # as in a softmax that is written out: the others need more than a low rank
        if hides and is_float(op.result) and seen[op.result].has_nan:
            continue
        if hides and (x := op.operands[0]) in masked and not (takes_maximum and seen[op.result].low < MASKED):
            spread = max(seen[x].high, 0) - min(seen[x].unmasked_low, 0)
            if spread < -MASKED / 4:
                lower_to(x, spread * 1.5 + _MASK_DEPTH if not takes_maximum else spread * 0.1)
    for value, floor in floors.items():
        seen[value].lows = [floor] * len(seen[value].lows)
        seen[value].highs = [max(high, floor) for high in seen[value].highs]


def _carried(op: Any) -> list[Value]:
    """The operands from which a mask would reach the result."""
    if isinstance(op, ops.Mul) and (scalar(op.b) or 0) > 0:
        return [op.a]
    return list(op.operands) if isinstance(op, ops.Add) else ops.moved_operands(op)


def keep_exact_on_cpu(block: ir.Block, seen: Observations) -> None:
    for op in filter(on_npu, block):
        if not all(seen[value].is_finite for value in _observed(op)):
            if any(producer(x) is None and not seen[x].is_finite for x in _observed(op)):
                raise OpError("a calibration input holds -inf, and is no attention mask; drop that sample", op.location)
            keep_on_cpu(op, "it meets infinity or NaN on the calibration data, which integers cannot hold")
        elif isinstance(op, ops.Select) and is_float(op.result) and _has_a_huge_unseen_choice(op, seen):
            keep_on_cpu(op, "it can choose a constant far larger than any of its results on the calibration data")
        elif isinstance(op, ops.Conv) and not all(np.isfinite(array(x)).all() for x in (op.weight, op.bias)):
            raise OpError("its weights hold NaN or infinity", op.location)
    for op in filter(on_npu, block):
        if is_float(op.operands[0]) and (isinstance(op, ops.Round) or (isinstance(op, ops.Compare) and _escapes(op))):
            for member in _exact_sources(op) or ():
                keep_on_cpu(member, "it turns floats from the CPU into integers, and only there are they exact")
    for op in filter(on_npu, reversed(list(block))):
        if is_float(op.result) and _only_moves_between_cpu_operators(op):
            keep_on_cpu(op, "it only moves floats between operators on the CPU")
        elif is_integer_cast(op) and not any(map(on_npu, users(op.result))) and not fits(op.x, "i16"):
            keep_on_cpu(op, "its floats leave the NPU at once, and only the CPU makes them exactly")


def _has_a_huge_unseen_choice(op: ops.Select, seen: Observations) -> bool:
    usual = max(-seen[op.result].low, seen[op.result].high, 1)
    return any(max(-seen[x].low, seen[x].high) > 256 * usual for x in (op.a, op.b) if is_constant(x))


def _escapes(op: Any) -> bool:
    """Whether a decision is itself a result, rather than a choice between real numbers."""
    later = users(op.result)
    return any(
        not len(user.results) or (not is_float(user.results[0]) and _escapes(user))
        for user in later
        if len(user.results) < 2
    )


def _exact_sources(op: Any) -> list[Any] | None:
    """`op` and the float operators before it, if they reach back to exact values without any heavy work."""
    found: dict[Any, None] = {}
    pending = [op]
    while pending:
        if on_npu(source := pending.pop()) and source not in found:
            if not isinstance(source, ops.Elementwise) and not ops.moved_operands(source):
                return None
            found[source] = None
            pending += [producer(operand) for operand in source.operands if is_float(operand)]
    return list(found)


def _only_moves_between_cpu_operators(op: Any) -> bool:
    def moves(other: Any) -> bool:
        return isinstance(other, ops.Reshape | ops.Transpose | ops.Slice | ops.Broadcast) and on_npu(other)

    if not moves(op):
        return False
    first = op
    while moves(producer(first.x)):
        first = producer(first.x)
    neighbours = [producer(first.x), *users(op.result)]
    return not any(map(on_npu, neighbours)) and any(other is not None and cpu_reason(other) for other in neighbours)


def insert_edges(block: ir.Block, seen: Observations) -> list[Value]:
    """Puts a cast wherever floats enter or leave the NPU, and returns the floats that are then to be quantized."""
    inside: list[Value] = []
    entering: dict[Value, Value] = {}
    leaving: dict[Value, Value] = {}
    for op in list(block):
        here = on_npu(op)
        for index, operand in enumerate([op.x] if isinstance(op, ops.Conv) and here else list(op.operands)):
            if element(operand) != "f32" or here == on_npu(producer(operand)):
                continue
            crossed = entering if here else leaving
            if operand not in crossed or is_constant(operand):  # each use of a constant gets a type of its own
                with building_before(op):
                    copy = build.const(array(operand)) if is_constant(operand) else ops.Cast.of(operand)
                crossed[operand], seen[copy] = copy, Observed(**vars(seen[operand]))
                inside += [copy] if here else []
            op.operands[index] = crossed[operand]
        if here and element(op.result) == "f32":
            inside.append(op.result)
    return inside
