"""Comparisons, choices and bits. A boolean is an int8 of 0 or 1. Ethos-U55 gets all of these from arithmetic."""

from __future__ import annotations

from torch_ethos.lower import tosa
from torch_ethos.lower.int32 import Int32
from torch_ethos.target import Target
from torch_ethos_dialect import ops
from torch_ethos_dialect.bounds import bounds, unwrapped_bounds, within
from torch_ethos_dialect.graph import is_constant, scalar, stored
from torch_ethos_dialect.rewrite import Refusal, Rules
from torch_ethos_dialect.types import Value, element

rules = Rules()
_COMPARISONS = {"eq": "equal", "gt": "greater", "ge": "greater_equal"}


@rules
def lower_compare(op: ops.Compare, target: Target) -> Value:
    a, b = Int32.of(op.a), Int32.of(op.b)
    if target.is_u85:
        holds = tosa.elementwise(_COMPARISONS[op.kind], a.value, b.value, to="i1")
        return tosa.as_result(tosa.emit("cast", holds, to="i8"), op)
    if op.kind == "gt":
        return a.exceeds(b).as_result(op)
    return (1 - (b.exceeds(a) if op.kind == "ge" else a.at_least(b).exceeds(a.at_most(b)))).as_result(op)


@rules
def lower_select(op: ops.Select, target: Target) -> Value:
    if target.is_u85:
        condition, a, b = map(tosa.bits_of, op.operands)
        chosen = tosa.elementwise("select", tosa.emit("cast", condition, to="i1"), a, b, to=str(element(a)))
        return tosa.as_result(chosen, op)
    flag = Int32.of(op.condition)
    return (Int32.of(op.a) * flag + Int32.of(op.b) * (1 - flag)).as_result(op)


@rules
def lower_shift(op: ops.Bitwise, target: Target) -> Value | None:
    if not op.kind.endswith("shift"):
        return None
    x, amount = Int32.of(op.a), Int32.of(op.b)
    low, high = bounds(op.b)
    fits = (found := unwrapped_bounds(op)) is not None and within(found, "i32")
    left = Int32.__lshift__ if target.is_u85 or fits else Int32.wrapping_shift
    if low >= 0 and high < 32:
        steps = stored(op.b) if is_constant(op.b) else amount
        return (left(x, amount) if op.kind == "left_shift" else x >> steps).as_result(op)
    # In PyTorch, an amount that is negative or too large shifts every bit out.
    legal = amount.clamp(0, 31)
    beyond = (amount - legal).sign()
    beyond = beyond * beyond
    return (left(x, legal) * (1 - beyond) if op.kind == "left_shift" else x >> legal.at_least(beyond * 31)).as_result(
        op
    )


@rules
def lower_bitwise(op: ops.Bitwise, target: Target) -> Value | None:
    if op.kind.endswith("shift"):
        return None
    if target.is_u85:
        return tosa.as_result(tosa.elementwise(f"bitwise_{op.kind}", tosa.bits_of(op.a), tosa.bits_of(op.b)), op)
    a, b = Int32.of(op.a), Int32.of(op.b)
    mask = scalar(op.b)
    if op.kind == "xor" and mask == -1:
        return (-1 - a).as_result(op)
    # Both other operators follow from AND, where there is a cheap way to that.
    if all(low >= 0 and high <= 1 for low, high in map(bounds, op.operands)):
        both = a.at_most(b)
    elif mask is not None and mask >= 0 and bin(mask).count("01") + bin(mask).startswith("0b1") <= 4:
        both = _masked(a, mask)
    elif element(op.a) in ("i8", "ui8"):
        both = _and_of_bytes(a, b, signed=element(op.a) == "i8")
    else:
        raise Refusal(f"{target.name} has no bitwise {op.kind} for values this wide")
    return {"and": lambda: both, "or": lambda: a - both + b, "xor": lambda: a - both + (b - both)}[op.kind]().as_result(
        op
    )


def _masked(x: Int32, mask: int) -> Int32:
    """Each run of ones in the mask keeps the difference of two roundings down."""
    total = x * 0
    edges = [place for place in range(32) if (mask ^ mask << 1) >> place & 1]
    for first, end in zip(edges[::2], edges[1::2], strict=True):
        total = total + (((x >> first) << first) - ((x >> end) << end))
    return total


def _and_of_bytes(a: Int32, b: Int32, signed: bool) -> Int32:
    top = [x >> 7 for x in (a, b)]
    total = top[0].at_least(top[1]) if signed else top[0].at_most(top[1])
    for place in reversed(range(7)):
        below = [x >> place for x in (a, b)]
        total = total * 2 + (below[0] - top[0] * 2).at_most(below[1] - top[1] * 2)
        top = below
    return total
