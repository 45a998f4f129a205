"""Layout for the whole graph.

Operators that work in any axis order form regions, fenced in by transposes. Each region takes the order that
leaves the least data to transpose at its fence. Conversion puts transposes around every convolution, so a
network ends up NHWC throughout.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from torch_mlir import ir

from torch_ethos.optimize.views import View, is_only_a_reshape
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import cpu_reason, is_constant, is_edge, producer, users
from torch_ethos_dialect.rewrite import building_before, erase_unused
from torch_ethos_dialect.types import Ints, Value, element, rank, shape, size

_ANY_ORDER = ops.Elementwise | ops.Concat | ops.Pad | ops.Reduce | ops.ArgMax | ops.Reverse | ops.Broadcast
MOST_ROUNDS = 16  # a few settle a network, but a region and the rules can undo each other's work forever
_EARLY = 1.01  # of two equal transposes prefer the later, which leaves operators next to what they fuse with


def reorder_regions(block: ir.Block) -> bool:
    changed = False
    for region in list(_regions(block)):
        same = tuple(range(rank(region[0].result)))
        best = min([same, *sorted(_candidates(region))], key=lambda order: _cost(region, order))
        if best != same:
            _reorder(region, best)
            changed = True
    erase_unused(block)
    return changed


def _regions(block: ir.Block) -> Iterator[list[Any]]:
    places = {op: n for n, op in enumerate(block) if isinstance(op, _ANY_ORDER) and not (cpu_reason(op) or is_edge(op))}
    seen = set()
    for start in places:
        region, pending = [], [start]
        while pending:
            if (op := pending.pop()) is not None and op in places and op not in seen:
                seen.add(op)
                region.append(op)
                pending += [*map(producer, op.operands), *users(op.result)]
        if region:
            yield sorted(region, key=places.__getitem__)


def _inputs(region: list[Any]) -> set[Value]:
    return {operand for op in region for operand in op.operands} - {op.result for op in region}


def _exits(region: list[Any]) -> Iterator[tuple[Value, Any]]:
    inside = set(region)
    return ((op.result, user) for op in region for user in users(op.result) if user not in inside)


def _candidates(region: list[Any]) -> set[Ints]:
    entering = [source for source in map(producer, _inputs(region)) if isinstance(source, ops.Transpose)]
    leaving = [user for _, user in _exits(region) if isinstance(user, ops.Transpose)]
    return {build.inverse(op.order) for op in entering} | {op.order for op in leaving}


def _cost(region: list[Any], order: Ints) -> float:
    """How many entries are transposed around the region if it works in `order`."""
    total = 0.0
    for value in (value for value in _inputs(region) if not is_constant(value)):
        view = View.of(value)
        axes = view.by_axis(shape(value))
        moved = axes is None or len(view.visiting([factor for axis in order for factor in axes[axis]]).factors) > 1
        total += _EARLY * size(value) * (moved + (axes is None and not is_only_a_reshape(shape(value), order)))
    back = build.inverse(order)
    wanted = {
        (value, tuple(back[axis] for axis in user.order) if isinstance(user, ops.Transpose) else back)
        for value, user in _exits(region)
    }
    for value, then in wanted:
        total += size(value) * (not is_only_a_reshape(tuple(shape(value)[axis] for axis in order), then))
    return total


def _reorder(region: list[Any], order: Ints) -> None:
    back = build.inverse(order)

    def permuted(values: Ints) -> Ints:
        return tuple(values[axis] for axis in order)

    for op in region:
        with building_before(op):
            operands = [build.transpose(operand, order) for operand in op.operands]
            match op:
                case ops.Pad():
                    result = op.like(*operands, before=permuted(op.before), after=permuted(op.after))
                case ops.Broadcast():
                    result = op.of(*operands, dims=permuted(shape(op.result)), to=element(op.result))
                case ops.Elementwise():
                    result = op.like(*operands)
                case _:
                    result = op.like(*operands, axis=back[op.axis])
            op.result.replace_all_uses_with(build.transpose(result, back))
        op.erase()
