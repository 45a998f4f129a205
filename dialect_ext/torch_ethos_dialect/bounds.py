"""What an integer tensor is proven to lie within, whatever the inputs. Calibration data is no evidence here."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from torch_mlir import ir

from torch_ethos_dialect import ops
from torch_ethos_dialect.graph import producer, stored
from torch_ethos_dialect.types import Element, Value, element, is_integer, limits, shape, size

Bounds = tuple[int, int]
_DEPTH = 24  # how far back to look; beyond it a value may be anything of its type
_PROVEN = "bounds"  # the attribute in which they outlive the operators that proved them


def within(inner: Bounds, kind: Element) -> bool:
    low, high = limits(kind)
    return low <= inner[0] and inner[1] <= high


def fits(x: Value, kind: Element) -> bool:
    return within(bounds(x), kind)


def bounds(x: Value) -> Bounds:
    return _analysis()(x, _DEPTH)


def pass_bounds_on(old: Value, new: Value) -> Value:
    """Keeps what is known of `old` with `new`, the same numbers made by operators that prove nothing."""
    if is_integer(old) and producer(new) is not None and (found := bounds(old)) != limits(element(old)):
        producer(new).attributes[_PROVEN] = ir.DenseI64ArrayAttr.get(found)
    return new


def unwrapped_bounds(op: Any) -> Bounds | None:
    """Bounds of the result as a true integer, before it wraps into its type."""
    analysis = _analysis()
    return _of_result(op, lambda operand: analysis(operand, _DEPTH))


def _analysis() -> Callable[[Value, int], Bounds]:
    @cache
    def of(x: Value, depth: int) -> Bounds:
        found = _of_result(producer(x), lambda operand: of(operand, depth - 1)) if depth else None
        return found if found and within(found, element(x)) else limits(element(x))

    return of


def _hull(numbers: Any) -> Bounds:
    numbers = list(numbers)
    return min(numbers), max(numbers)


def _of_result(op: Any, of: Callable[[Value], Bounds]) -> Bounds | None:
    if op is not None and _PROVEN in op.attributes:
        return _hull(op.attributes[_PROVEN])
    match op:
        case ops.Const() if size(op.result):
            return int(stored(op.result).min()), int(stored(op.result).max())
        case ops.ArgMax():
            return 0, shape(op.x)[op.axis] - 1
        case ops.Cast() if is_integer(op.x):
            return None if element(op.result) == "i1" else of(op.x)
        case ops.Abs():
            return 0, max(map(abs, of(op.x)))
        case ops.Reduce(kind="sum"):
            return _hull(end * shape(op.x)[op.axis] for end in of(op.x))
        case ops.Pad():
            return _hull([*of(op.x), int(op.value)])
        case ops.Binary() if is_integer(op.a) and not isinstance(op, ops.Compare):
            return _of_binary(op, of(op.a), of(op.b))
    sources = ops.moved_operands(op)
    return _hull(end for source in sources for end in of(source)) if sources else None


def _of_binary(op: Any, a: Bounds, b: Bounds) -> Bounds | None:
    corners = [(x, y) for x in a for y in b]
    largest, largest_divisor = max(map(abs, a)), max(map(abs, b))
    match op:
        case ops.Add():
            return _hull(x + y for x, y in corners)
        case ops.Sub():
            return _hull(x - y for x, y in corners)
        case ops.Mul():
            return _hull(x * y for x, y in corners)
        case ops.Maximum():
            return _hull(map(max, corners))
        case ops.Minimum():
            return _hull(map(min, corners))
        case ops.IntDiv(kind="remainder"):
            return min(b[0] + 1, 0), max(b[1] - 1, 0)
        case ops.IntDiv(kind="fmod"):
            return max(min(a[0], 0), 1 - largest_divisor), min(max(a[1], 0), largest_divisor - 1)
        case ops.IntDiv() if b[0] > 0 or b[1] < 0:
            low, high = _hull(x // y for x, y in corners)
            return low, high + (op.kind == "trunc" and low < 0)
        case ops.IntDiv():
            return (0 if min(a[0], b[0]) >= 0 else -largest), largest
        case ops.Bitwise(kind="left_shift") if b[0] >= 0 and b[1] < 64:
            return _hull(x << y for x, y in corners)
        case ops.Bitwise(kind="right_shift"):
            return _hull(x >> y for x, y in corners) if b[0] >= 0 else _hull([*a, 0])
        case ops.Bitwise(kind="and") if max(a[0], b[0]) >= 0:
            return 0, min(high for low, high in (a, b) if low >= 0)
        case ops.Bitwise(kind="and" | "or" | "xor"):
            span = 1 << max((end if end >= 0 else ~end).bit_length() for end in (*a, *b))
            return (0 if min(a[0], b[0]) >= 0 else -span), span - 1
    return None
