"""Functions of one quantized tensor: tables, clamps and changes of scale."""

from __future__ import annotations

from collections.abc import Callable
from math import floor, log2

import numpy as np

from torch_ethos.lower import tosa
from torch_ethos.lower.int32 import Int32
from torch_ethos_dialect import ops
from torch_ethos_dialect.rewrite import Rules
from torch_ethos_dialect.types import Quant, Value, is_quantized, quant_of, storage

rules = Rules()
_KNOTS = np.arange(-32768, 32769, 128)  # an int16 table interpolates between these


def table(x: Value, entries: np.ndarray) -> Value:
    """Looks a TOSA value up in 256 int8 entries, or between 513 int16 ones."""
    if len(entries) == 256:
        return tosa.emit("table", x, tosa.const(entries, "i8"))
    entries = entries.astype(np.int64)
    # A slope must fit in int16, so a larger jump is spread over the next knots, away from zero, which is often met.
    for side in (entries[256:], entries[256::-1]) if np.abs(np.diff(entries)).max() > 32767 else ():
        for index in range(256):
            side[index + 1] = np.clip(side[index + 1], side[index] - 32767, side[index] + 32767)
    return tosa.rescale(tosa.emit("table", x, tosa.const(entries, "i16"), to="i32"), 2**-7, "i16")


def lookup(x: Value, function: Callable[[np.ndarray], np.ndarray], result: Quant) -> Value:
    """A function of a quantized tensor, as a quantized tensor of the same width."""
    kind = quant_of(x)
    points = kind.dequantize(np.arange(-128, 128) if kind.bits == 8 else _KNOTS)
    with np.errstate(all="ignore"):
        return tosa.typed(table(tosa.bits_of(x), result.quantize(function(points))), result)


def inverse_root(x: Int32, degree: int, gain: float) -> Int32:
    """`gain / x ** (1 / degree)` for positive x, to 14 bits over all of int32: a table serves the leading bits."""
    zeros = Int32(tosa.emit("clz", x.value))
    steps = zeros - 1 if degree == 1 else (zeros - 2).rounded_shift(1)
    leading = x << (steps if degree == 1 else steps + steps)  # at least 2**(31 - degree)
    least = 2.0 ** (31 - degree)
    shift = floor(log2(32767 * least ** (1 / degree) / gain))  # what makes the table's entries fill int16
    knots = np.maximum(np.arange(-256, 257) * 2.0**23, least)
    entries = np.rint(gain * 2.0**shift / knots ** (1 / degree))
    root = Int32(tosa.emit("cast", table(tosa.rescale(leading.value, 2**-16, "i16"), entries), to="i32"))
    return (root << 15).rounded_shift((shift + 15 - steps).clamp(0, 31))


@rules
def lower_map(op: ops.Map) -> Value:
    from torch_ethos_dialect.interpreter import tabulate_map

    tosa.bits_of(op.x)
    return lookup(op.x, lambda points: tabulate_map(op, points), quant_of(op.result))


@rules
def lower_clamp(op: ops.Clamp) -> Value:
    x, kind = tosa.bits_of(op.x), quant_of(op.result)
    low, high = int(kind.quantize(op.low)), int(kind.quantize(op.high))
    return tosa.as_result(tosa.emit("identity", x) if (low, high) == kind.limits else tosa.clamp(x, low, high), op)


@rules
def requantize(op: ops.Cast) -> Value | None:
    if not is_quantized(op.x) or not is_quantized(op.result):
        return None
    old, new = quant_of(op.x), quant_of(op.result)
    x = tosa.rescale(tosa.bits_of(op.x), old.scale / new.scale, storage(new), old.zero_point, new.zero_point)
    return tosa.as_result(x, op)
