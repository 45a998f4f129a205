"""Exact int32 arithmetic in TOSA, written with Python's operators, from what every Ethos-U has."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from torch_ethos.lower import tosa
from torch_ethos_dialect.bounds import unwrapped_bounds, within
from torch_ethos_dialect.graph import is_constant, stored
from torch_ethos_dialect.rewrite import require
from torch_ethos_dialect.types import Element, Quant, Value, element, rank, storage

INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1


@dataclass(frozen=True)
class Int32:
    """A TOSA tensor. No operator may overflow: Ethos-U55 does not wrap where TOSA does."""

    value: Value

    @staticmethod
    def of(x: Value) -> Int32:
        """An npu value of any integer type, or the integers that a quantized one stores."""
        bits = tosa.bits_of(x)
        if is_constant(x):
            return Int32(tosa.const(stored(x), "i32"))
        if element(x) == "ui8":
            bits = tosa.rescale(bits, 1, "i16", unsigned="input")
        return Int32(bits if element(bits) == "i32" else tosa.emit("cast", bits, to="i32"))

    def lift(self, other: Any) -> Int32:
        if isinstance(other, Int32):
            return other
        values = np.asarray(other)
        return Int32(tosa.const(values.reshape((1,) * (rank(self.value) - values.ndim) + values.shape), "i32"))

    def binary(self, name: str, other: Any, **settings: Any) -> Int32:
        return Int32(tosa.elementwise(name, self.value, self.lift(other).value, **settings))

    def __add__(self, other: Any) -> Int32:
        return self.binary("add", other)

    def __sub__(self, other: Any) -> Int32:
        return self.binary("sub", other)

    def __rsub__(self, other: Any) -> Int32:
        return self.lift(other) - self

    def __mul__(self, other: Any) -> Int32:
        return self.scaled(other, 0)

    def __lshift__(self, amount: Any) -> Int32:
        return self.binary("logical_left_shift", amount)

    def __rshift__(self, amount: Any) -> Int32:
        """Floors. Ethos-U55 can only round, so half a step comes off first, short of overflowing."""
        if isinstance(amount, Int32):
            half: Any = amount.at_most(1) << (amount - 1).at_least(0)
        else:
            half = (1 << np.asarray(amount, np.int64)) >> 1
        return (self.at_least(half + INT32_MIN) - half).rounded_shift(amount)

    def rounded_shift(self, amount: Any) -> Int32:
        return self.binary("arithmetic_right_shift", amount, round=True)

    def scaled(self, factor: Any, shift: int) -> Int32:
        """The 64-bit product over 2**shift, rounded. Beyond 31 places it rounds twice, as Vela would unasked."""
        if shift > 31:
            return self.scaled(factor, 31).rounded_shift(shift - 31)
        return Int32(tosa.multiply(self.value, self.lift(factor).value, shift))

    def at_least(self, other: Any) -> Int32:
        return self.binary("maximum", other)

    def at_most(self, other: Any) -> Int32:
        return self.binary("minimum", other)

    def clamp(self, low: Any, high: Any) -> Int32:
        return self.at_least(low).at_most(high)

    def exceeds(self, other: Int32) -> Int32:
        """1 where it is greater, else 0. The plain difference could overflow."""
        return self.at_least(other).at_most(other.at_most(INT32_MAX - 1) + 1) - other

    def sign(self) -> Int32:
        return self.clamp(-1, 1)

    def wrapping_add(self, other: Int32, subtract: bool = False) -> Int32:
        """TOSA leaves an overflowing ADD undefined, so the lowest bits and the others are added apart."""
        name = "sub" if subtract else "add"
        mine, theirs = self >> 1, other >> 1
        low = (self - mine * 2).binary(name, other - theirs * 2)
        carry = (low - 1).rounded_shift(1)
        return (mine.binary(name, theirs) + carry).split(31)[1] * 2 + (low - carry * 2)

    def wrapping_mul(self, other: Int32) -> Int32:
        """From halves of 16 bits, whose products fit."""
        (my_high, my_low), (their_high, their_low) = self.split(16), other.split(16)
        low = my_low * their_low
        carry = (low - 2**15).rounded_shift(16)
        high = (my_high * their_low).split(16)[1] + my_low * their_high + carry
        return high.split(16)[1] * 2**16 + (low - carry * 2**16)

    def wrapping_shift(self, amount: Int32) -> Int32:
        """To the left by 0 to 31 places. The bits that would fall out come off first."""
        half = (self.rounded_shift(32 - amount.at_least(1)) * amount.at_most(1)) << (31 - amount)
        return (self - half - half) << amount

    def split(self, bits: int) -> tuple[Int32, Int32]:
        """`high` and `low` of `high * 2**bits + low`, where `low` is a signed number of that many bits."""
        high = self.rounded_shift(bits)
        half = high * 2 ** (bits - 1)  # twice that may be 2**31
        return high, self - half - half

    def narrowed(self, kind: Element, wrap: bool = False) -> Value:
        """As the storage of an integer type. Unless told to wrap, it takes every value to fit."""
        bits = int(storage(kind)[1:])
        if bits == 32:
            return self.value
        x = self.split(bits)[1] if wrap or kind == "ui8" else self
        return tosa.rescale(x.value, 1, storage(kind))

    def as_result(self, op: Any) -> Value:
        """As the replacement of an npu operator, wrapped into its type as PyTorch would."""
        kind = element(op.result)
        require(kind != "i64", "the NPU has no int64")
        fitting = kind == "i1" or isinstance(kind, Quant) or ((found := unwrapped_bounds(op)) and within(found, kind))
        return tosa.as_result(self.narrowed(kind, wrap=not fitting), op)
