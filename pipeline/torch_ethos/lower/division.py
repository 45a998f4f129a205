"""Integer division, exactly as PyTorch's.

Each path finds a quotient that is off by less than one, and whose product with the divisor cannot overflow. The sign
of what is left over then corrects it.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from torch_ethos.lower.int32 import INT32_MAX, INT32_MIN, Int32
from torch_ethos.lower.tables import inverse_root
from torch_ethos.target import Target
from torch_ethos_dialect import ops
from torch_ethos_dialect.bounds import bounds
from torch_ethos_dialect.graph import is_constant, scalar, stored
from torch_ethos_dialect.rewrite import Rules, require
from torch_ethos_dialect.types import Value

rules = Rules()
_RECIPROCAL_REACH = 2**16


@rules
def lower_int_div(op: ops.IntDiv, target: Target) -> Value:
    a, b = Int32.of(op.a), Int32.of(op.b)
    (low, high), divisor = bounds(op.a), scalar(op.b)
    is_natural = low >= 0 and bounds(op.b)[0] >= 0  # so that floor and trunc agree
    wants_floor = op.kind in ("floor", "remainder")
    negates_the_lowest = low == INT32_MIN and is_constant(op.b) and -1 in stored(op.b)
    times = Int32.wrapping_mul if negates_the_lowest and not target.is_u85 else Int32.__mul__
    if target.is_u85 and not (is_constant(op.b) and _may_be_undefined(op)):
        quotient = _guarded_intdiv(a, b) if _may_be_undefined(op) else a.binary("intdiv", b)
        is_final = is_natural or not wants_floor
    elif is_natural and divisor and high + divisor < 2**28:
        places = (divisor - 1).bit_length()  # with these, neighbouring fractions lie at least 1 apart
        fraction = a.scaled(round(2 ** (30 + places) / divisor), 30)  # off by at most 1/8 before it rounds
        quotient, is_final = (fraction - (1 << places >> 1)).rounded_shift(places), True
    elif is_constant(op.b):
        quotient, is_final = _by_constant(a, stored(op.b).astype(np.int64), times), False
    else:
        reason = f"{target.name} has no divider, and its operands are not proven to lie within ±{_RECIPROCAL_REACH}"
        require(max(map(abs, (low, high, *bounds(op.b)))) <= _RECIPROCAL_REACH, reason)
        quotient, is_final = _by_reciprocal(a, b), False

    if is_final:
        return (quotient if op.kind in ("floor", "trunc") else a - quotient * b).as_result(op)
    rest = a - times(quotient, b)
    overshot = 0 - (rest.sign() * (b if wants_floor else a).sign()).at_most(0)
    if wants_floor:
        return (quotient - overshot if op.kind == "floor" else rest + overshot * b).as_result(op)
    quotient = quotient - overshot * a.sign() * b.sign()
    return (quotient if op.kind == "trunc" else a - times(quotient, b)).as_result(op)


def _may_be_undefined(op: ops.IntDiv) -> bool:
    """TOSA defines neither a zero divisor nor INT32_MIN / -1, and its reference model crashes on them."""
    troubles = (0, -1) if bounds(op.a)[0] == INT32_MIN else (0,)
    low, high = bounds(op.b)
    return any(n in stored(op.b) if is_constant(op.b) else low <= n <= high for n in troubles)


def _guarded_intdiv(a: Int32, b: Int32) -> Int32:
    """Multiplies by a divisor of -1, 0 or 1, and divides by any other."""
    sign = b.sign()
    is_small = 1 - (b.clamp(-2, 2) - sign) * sign
    excess = (sign - 1) * is_small
    return a.binary("intdiv", b - excess) * (excess + 1)


def _by_constant(a: Int32, divisor: np.ndarray, times: Callable[[Int32, Int32], Int32]) -> Int32:
    """A 31-bit multiplier is off by at most a quarter, over all of int32."""
    is_unit = np.abs(divisor) == 1
    places = np.maximum(np.frexp(np.abs(divisor) - 1)[1], 1)
    multiplier = np.where(is_unit, 0, np.rint(np.ldexp(1 / divisor, 30 + places))).clip(-INT32_MAX, INT32_MAX)
    quotient = a.scaled(multiplier, 31).rounded_shift(places - 1)
    ends = np.trunc([INT32_MIN / divisor, INT32_MAX / divisor]).clip(INT32_MIN, INT32_MAX)
    quotient = quotient.clamp(ends.min(0), ends.max(0))
    return quotient + times(a, a.lift(divisor * is_unit)) if is_unit.any() else quotient


def _by_reciprocal(a: Int32, b: Int32) -> Int32:
    """The float path. The reciprocal has 13 good bits, so dividing once more what is left over leaves under 2**-9."""
    sign = b.sign()
    reciprocal = inverse_root((b * sign).at_least(1), 1, 2.0**29) * sign
    quotient = a.scaled(reciprocal, 29)
    return quotient + (a - quotient * b).scaled(reciprocal, 29)
