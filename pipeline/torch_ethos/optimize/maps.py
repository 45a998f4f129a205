"""Finds chains of operators that are a function of one tensor."""

from __future__ import annotations

from typing import Any

import numpy as np
from torch_mlir import ir

from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import copy_ops, cpu_reason, is_constant, is_unused, scalar, stored, users
from torch_ethos_dialect.rewrite import building_before, erase_unused
from torch_ethos_dialect.types import Value, element, shape, tensor_type


def fuse_maps(block: ir.Block) -> None:
    members: dict[Value, tuple[int, Any]] = {}
    roots: dict[Value, Value] = {}
    for place, op in enumerate(block):
        if isinstance(op, ops.Elementwise) and not isinstance(op, ops.Pin) and not cpu_reason(op):
            sources = {roots.get(operand, operand) for operand in _varying(op)}
            if len(sources) == 1 and element(root := sources.pop()) == "f32" and shape(root) == shape(op.result):
                members[op.result], roots[op.result] = (place, op), root
    # A chain ends at a real number that something outside it reads.
    ends = {
        value
        for value in members
        if element(value) == "f32" and any(not _stays_in(user, roots, roots[value]) for user in users(value))
    }
    for value in sorted(ends, key=lambda value: -members[value][0]):
        chain, x = _chain_to(value, members, ends)
        if not is_unused(chain[-1]) and _is_worth_a_table(chain):
            with building_before(chain[-1]):
                value.replace_all_uses_with(_as_map(chain, x))
    erase_unused(block)


def _varying(op: Any) -> list[Value]:
    return [operand for operand in op.operands if scalar(operand) is None]


def _stays_in(user: Any, roots: dict[Value, Value], root: Value) -> bool:
    if not isinstance(user, ops.Elementwise) or user.result not in roots:
        return False
    return element(user.result) == "f32" or all(_stays_in(later, roots, root) for later in users(user.result))


def _chain_to(end: Value, members: dict[Value, tuple[int, Any]], ends: set[Value]) -> tuple[list[Any], Value]:
    """Walks back until one value feeds the whole chain, and that value is computed anyway."""
    chain: list[Any] = []
    frontier = {end}
    while True:
        latest = max(frontier, key=lambda value: members[value][0] if value in members else -1)
        if chain and len(frontier) == 1 and (latest in ends or latest not in members):
            return chain[::-1], latest
        chain.append(members[latest][1])
        frontier = (frontier - {latest}) | set(_varying(chain[-1]))


def _is_worth_a_table(chain: list[Any]) -> bool:
    """A lone clamp is the limits of a type, and a lone positive factor only changes a scale."""
    (*others, last) = chain
    is_scaling = isinstance(last, ops.Mul) and (scalar(last.b) or 0) > 0
    return bool(others) or not (is_scaling or isinstance(last, ops.Clamp | ops.Map))


def _as_map(chain: list[Any], x: Value) -> Value:
    result = ops.Map.of(x)
    body = result.owner.body.blocks.append(tensor_type((), "f32"))
    inner = {x: body.arguments[0]}
    with ir.InsertionPoint(body):
        for op in chain:
            for constant in filter(is_constant, op.operands):
                inner[constant] = build.const(np.array(stored(constant).flat[0]), element(constant))
            if isinstance(op, ops.Map):
                *nested, returned = op.body.blocks[0]
                inner[op.body.blocks[0].arguments[0]] = inner[op.x]
                copy_ops(nested, inner)
                inner[op.result] = inner[returned.x]
            else:
                inner[op.result] = op.like(*(inner[operand] for operand in op.operands))
        ops.Yield.with_types([inner[chain[-1].result]], [])
    return result
