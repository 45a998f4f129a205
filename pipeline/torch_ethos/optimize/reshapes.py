"""Running an operator in another shape of the same entries."""

from __future__ import annotations

from itertools import groupby
from math import prod
from typing import Any

from torch_ethos.optimize.views import prefix_products
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import cpu_reason, has_one_user, is_constant, is_edge, producer, users
from torch_ethos_dialect.rewrite import Rules
from torch_ethos_dialect.types import Ints, Value, rank, shape

rules = Rules()
_MOST_MOVES = 8


def matching_axis(old: Ints, axis: int, new: Ints, *amounts: int) -> tuple[int, list[int]] | None:
    """The axis of `new` that starts where `axis` of `old` does, and `amounts` counted along it."""
    inner = prod(old[axis + 1 :])
    for candidate in reversed(range(len(new))):
        new_inner = prod(new[candidate + 1 :])
        if prod(new[:candidate]) == prod(old[:axis]) and not any(n * inner % new_inner for n in amounts):
            return candidate, [n * inner // new_inner for n in amounts]
    return None


def _broadcasting_shape(operand: Ints, old: Ints, new: Ints) -> Ints | None:
    """A shape for `operand` that broadcasts to `new` as its own does to `old`."""
    axes = [(mine == full, full) for mine, full in zip(operand, old, strict=True) if full > 1]
    runs = [(present, prod(n for _, n in run)) for present, run in groupby(axes, key=lambda axis: axis[0])]
    ends, new_ends = prefix_products(tuple(n for _, n in runs))[1:], prefix_products(new)[1:]
    if not set(ends) <= set(new_ends):
        return None
    present = [next((run[0] for run, end in zip(runs, ends, strict=True) if end >= at), True) for at in new_ends]
    return tuple(n if kept else 1 for n, kept in zip(new, present, strict=True))


def in_shape(op: Any, old: Ints, new: Ints) -> Value | None:
    """Builds `op` for the shape `new` where it had `old`, which is that of its result or of an operand."""
    match op:
        case ops.Elementwise():
            shapes = [_broadcasting_shape(shape(operand), old, new) for operand in op.operands]
            return None if None in shapes else op.like(*map(build.reshape, op.operands, shapes))  # type: ignore[arg-type]
        case ops.Conv() if op.is_pointwise and len(new) == 4 and new[3] == old[3] and (new[2] > 1 or new[1] == 1):
            return op.like(build.reshape(op.x, (*new[:3], -1)), op.weight, op.bias)
        case ops.Slice() if found := matching_axis(old, op.axis, new, op.start, op.stop):
            return build.cut(build.reshape(op.x, new), found[0], *found[1])
        case ops.Concat() if found := matching_axis(old, op.axis, new, *(shape(x)[op.axis] for x in op.inputs)):
            return build.concat([build.reshape(x, ops.resized(new, found[0], -1)) for x in op.inputs], found[0])
        case ops.Pad():
            return _pad_in_shape(op, old, new)
        case ops.AlongAxis() if not isinstance(op, ops.Slice) and (found := matching_axis(old, op.axis, new)):
            return op.like(build.reshape(op.x, new), axis=found[0]) if new[found[0]] == old[op.axis] else None
    return None


def _pad_in_shape(op: ops.Pad, old: Ints, new: Ints) -> Value | None:
    dims, amounts = list(new), {}
    for axis, pair in enumerate(zip(op.before, op.after, strict=True)):
        if any(pair):
            found = matching_axis(old, axis, new, 1)
            if not found or found[1] != [1] or found[0] in amounts:
                return None
            dims[found[0]], amounts[found[0]] = shape(op.x)[axis], pair
    return build.pad(build.reshape(op.x, dims), amounts, op.value)


def _is_one_image(dims: Ints) -> bool:
    """Vela runs an operator once for each entry of the axes before the last three."""
    return prod(dims[:-3]) == 1


def _is_computed(x: Value) -> bool:
    source = producer(build.unreshaped(x))
    return (
        source is not None
        and not is_constant(x)
        and not (cpu_reason(source) or is_edge(source))
        and not isinstance(source, ops.Transpose)
    )


def _leader(op: Any, operands: list[Value]) -> tuple[Value | None, Ints]:
    """The operand whose shape to work in, and that shape. Vela would copy a shared tensor to reshape it."""
    computed = list(filter(_is_computed, operands))
    for x in computed:
        others = [user for user in users(build.unreshaped(x)) if user != op and user != producer(x)]
        if not has_one_user(x) and not others:
            return x, shape(x)
        if others:
            reshaped = {shape(user.result) if isinstance(user, ops.Reshape) else None for user in others}
            is_read_reshaped = len(reshaped) == 1 and None not in reshaped and isinstance(op, ops.Binary)
            return x, shape(others[0].result if is_read_reshaped else build.unreshaped(x))
    return (computed[0], shape(build.unreshaped(computed[0]))) if computed else (None, ())


def _is_better_flat(op: Any) -> bool:
    """The NPU works on pairs of columns, and in blocks that an image of odd width fills badly."""
    if not isinstance(op, ops.Conv) or not op.is_pointwise or not has_one_user(op.x):
        return False
    x = build.unreshaped(op.x)
    is_odd = rank(x) == 4 and shape(x)[2] % 2 and shape(x)[2] < 16 and shape(x)[3] % 16 == 0 and has_one_user(x)
    later = users(op.result)
    return bool(is_odd) and not any(
        isinstance(u, ops.Binary | ops.Concat) for user in later for u in [user, *_after_reshape(user)]
    )


def _after_reshape(op: Any) -> list[Any]:
    return users(op.result) if isinstance(op, ops.Reshape) else []


@rules
def adopt_the_shape_of_the_input(
    op: ops.Elementwise | ops.AlongAxis | ops.Concat | ops.Conv | ops.Pad, moves: dict[Value, int]
) -> Value | None:
    """`moves` counts each operator's changes of shape: the readers of one tensor can follow one another in a circle."""
    if moves.get(op.result, 0) >= _MOST_MOVES:
        return None
    operands = [x for x in op.operands if not isinstance(op, ops.Elementwise) or shape(x) == shape(op.result)]
    if is_edge(op):
        return None
    leader, wanted = _leader(op, operands)
    old = shape(op.result if not operands else operands[0] if leader is None else leader)
    choices = [(1, 1, prod(old[:3]), old[3])] if _is_better_flat(op) else [wanted] if leader is not None else []
    choices += [(1,) * (4 - len(wanted)) + wanted] if isinstance(op, ops.Conv) and leader is not None else []
    if not _is_one_image(old):
        choices += [(1, prod(old[:cut]), prod(old[cut:-1]), old[-1]) for cut in reversed(range(len(old) - 1))]
        choices += [(1, prod(old[:axis]), old[axis], prod(old[axis + 1 :])) for axis in reversed(range(len(old)))]
    for new in filter(_is_one_image, choices):
        if new == old:
            return None
        result = in_shape(op, old, new) if new else None
        if result is not None and (_is_one_image(shape(result)) or rank(result) < rank(op.result)):
            moves[result] = moves.pop(op.result, 0) + 1
            return build.reshape(result, shape(op.result))
    return None


@rules
def share_a_reshape(op: ops.Reshape) -> Value | None:
    twins = [user for user in users(op.x) if isinstance(user, ops.Reshape) and user.result.type == op.result.type]
    return next((twin.result for twin in twins if twin != op and twin.is_before_in_block(op)), None)


@rules
def merge_reshapes(op: ops.Reshape) -> Value | None:
    direct = shape(op.x) != shape(op.result) and not isinstance(producer(op.x), ops.Reshape | ops.Const)
    return None if direct else build.reshape(build.unreshaped(op.x), shape(op.result))
