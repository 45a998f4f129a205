"""Cuts the program into delegates and the CPU's part.

Every operator runs as early as it can. The delegate of a TOSA operator is the most times that any path to it has
left the NPU, so there are as few delegates as the graph allows, and no cycle among them.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from torch_mlir import ir
from torch_mlir.dialects import func

from torch_ethos_dialect import ops
from torch_ethos_dialect.graph import body, copy_ops, producer, terminator, users
from torch_ethos_dialect.rewrite import building_before, erase_unused
from torch_ethos_dialect.types import element


def _is_tosa(op: Any) -> bool:
    return op is not None and op.operation.name.startswith("tosa.")


def _is_tosa_constant(op: Any) -> bool:
    return _is_tosa(op) and not len(op.operands)


def partition(function: ir.OpView) -> None:
    block = body(function)
    erase_unused(block)
    turns: dict[Any, int] = {}  # even on the CPU, odd on the NPU
    by_turn = defaultdict(list)
    for op in list(block)[:-1]:
        if not _is_tosa_constant(op):
            latest = max((turns.get(producer(operand), 0) for operand in op.operands), default=0)
            turns[op] = latest + (latest % 2 != _is_tosa(op))
            if op.operation.name == "tosa.select" and (condition := producer(op.operands[0])) in turns:
                turns[condition] = turns[op]  # TOSA's bool has no size in bytes, so it must not leave a delegate
    for op, turn in turns.items():
        by_turn[turn].append(op)
    end, place = terminator(block), ir.InsertionPoint(function.operation.parent.regions[0].blocks[0])
    for turn, members in sorted(by_turn.items()):
        for op in members:
            op.move_before(end)
        if turn % 2:
            _outline(members, f"delegate_{turn // 2}", place, end)
    erase_unused(block)


def _outline(members: list[Any], name: str, place: ir.InsertionPoint, end: Any) -> None:
    inside = set(members)
    read = dict.fromkeys(operand for op in members for operand in op.operands if producer(operand) not in inside)
    constants = [producer(value) for value in read if _is_tosa_constant(producer(value))]
    inputs = [value for value in read if not _is_tosa_constant(producer(value))]
    outputs = [op.result for op in members if not inside.issuperset(users(op.result))]

    signature = ([value.type for value in inputs], [value.type for value in outputs])
    block = func.FuncOp(name, signature, ip=place, loc=members[0].location).add_entry_block()
    copies = dict(zip(inputs, block.arguments, strict=True))
    with ir.InsertionPoint(block):
        copy_ops([*constants, *members], copies)
        func.ReturnOp([copies[value] for value in outputs])

    # The runtime copies bytes, so a bool or uint8 tensor crosses as it is.
    sources = [op.x if isinstance(op := producer(value), ops.Bitcast) else value for value in inputs]
    views = [next((user.result for user in users(value) if _is_unsigned_view(user)), value) for value in outputs]
    with building_before(end), members[0].location:
        call = ops.Delegate.with_types(sources, [view.type for view in views], callee=name)
        for value, view, result in zip(outputs, views, call.results, strict=True):
            view.replace_all_uses_with(result)
            if view != value:
                value.replace_all_uses_with(ops.Bitcast.of(result, dims=tuple(value.type.shape), to=element(value)))


def _is_unsigned_view(op: Any) -> bool:
    return isinstance(op, ops.Bitcast) and element(op.result) in ("i1", "ui8")
