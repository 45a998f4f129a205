"""Which tensors must share a type, and which only a width."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, Generic, TypeVar

import numpy as np

from torch_ethos.quantize.observe import MASKED, Observations
from torch_ethos_dialect import ops
from torch_ethos_dialect.bounds import bounds, fits
from torch_ethos_dialect.fixed_point import as_scale, centred_int16, quant_for
from torch_ethos_dialect.graph import has_one_user, is_constant, producer, scalar, users
from torch_ethos_dialect.interpreter import sample_map
from torch_ethos_dialect.rewrite import building_before
from torch_ethos_dialect.types import Quant, Value, is_float, is_integer

Item = TypeVar("Item", bound=Hashable)
_FAR_WIDER = 8  # a type this much wider than its values loses three bits


class Sets(Generic[Item]):
    """Disjoint sets. Each is a list, which all its members share."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._sets = {item: [item] for item in items}

    def __getitem__(self, item: Item) -> list[Item]:
        return self._sets[item]

    def join(self, first: Item, second: Item) -> None:
        small, large = sorted((self._sets[first], self._sets[second]), key=len)
        if small is not large:
            large += small
            self._sets.update(dict.fromkeys(small, large))

    def all(self) -> list[list[Item]]:
        return list({id(members): members for members in self._sets.values()}.values())


@dataclass(eq=False)
class Group:
    """Tensors of one type."""

    values: list[Value]
    fixed: Quant | None = None
    scaled_from: tuple[Group, float] | None = None  # it is another group times a positive number
    bits: int = 8
    peers: list[Group] = field(default_factory=list, repr=False)  # the groups of the same width, itself included


def covering(group: Group, low: float, high: float, bits: int) -> Quant:
    """A table has 512 steps over all of int16, so a lopsided input is centred on them where that is free."""
    readers = {type(user) for value in group.values for user in users(value)} - {ops.Reshape}
    writers = {type(producer(value)) for value in group.values} - {ops.Reshape}
    is_free = bits == 16 and (writers, readers) == ({ops.Conv}, {ops.Map})
    return centred_int16(low, high) if is_free else quant_for(low, high, bits)


def pinned_type(op: ops.Pin) -> Quant:
    return Quant(op.bits, as_scale(op.scale), op.zero_point)


def is_integer_cast(op: Any) -> bool:
    return isinstance(op, ops.Cast) and is_integer(op.x) and is_float(op.result)


def makes_a_mask(op: Any, seen: Observations) -> bool:
    """Such as `(1 - keep) * -1e9`, where the least error in a flag would hide a score."""
    if not isinstance(op, ops.Map) or not 0 <= seen[op.x].low <= seen[op.x].high <= 1:
        return False
    results = sample_map(op, np.array([0, 1]))
    return bool(-inf < results.min() < MASKED and results.max() == 0)


def integer_type(op: ops.Cast, seen: Observations, is_looked_up: bool) -> Quant:
    """Integers stand for themselves wherever 16 bits hold them, with room to spare if that is not proven."""
    for kind, holder in (("i8", Quant(8, 1.0)), ("ui8", Quant(8, 1.0, -128)), ("i16", Quant(16, 1.0))):
        if fits(op.x, kind) and not (is_looked_up and kind == "i16"):
            return holder
    reach = min(4 * max(-seen[op.result].low, seen[op.result].high), max(map(abs, bounds(op.x))))
    if is_looked_up and reach < 32767:  # a table's knots are 128 steps apart, so spread the integers over them
        return Quant(16, 2.0 ** (int(max(reach, 255)).bit_length() - 15))
    return Quant(16, as_scale(max(reach / 32767, 1)))


def same_type_operands(op: Any) -> list[Value]:
    is_bound = isinstance(op, ops.Clamp | ops.Maximum | ops.Minimum | ops.Interpolate)
    return [x for x in (op.operands if is_bound else ops.moved_operands(op)) if is_float(x)]


def scaling_factor(op: Any) -> float | None:
    factor = scalar(op.b) if isinstance(op, ops.Mul) and op.a.type == op.result.type else None
    return factor if factor and factor > 0 else None


def separate_unlike_operands(values: list[Value], seen: Observations) -> list[Value]:
    """Lets a concat's operand keep a finer type for its other readers. Returns `values` with the casts for that."""
    result, widest = [], _widest_spans(values, seen)
    for value in values:
        op = producer(value)
        span = max(_span(value, seen) / 2, widest[value] / _FAR_WIDER)
        brings_a_number = isinstance(op, ops.Pad | ops.Clamp) and not seen[value].low < MASKED
        mixes = len(same_type_operands(op)) > 1 or (
            brings_a_number and 0 < _FAR_WIDER * _span(op.x, seen) < _span(value, seen)
        )
        for index, operand in enumerate(op.operands if mixes else ()):
            if is_float(operand) and not is_constant(operand) and _wants_its_own_type(operand, span, seen):
                with building_before(op):
                    op.operands[index] = copy = ops.Cast.of(operand)
                seen[copy] = seen[operand]
                result.append(copy)
        result.append(value)
    return result


def _span(value: Value, seen: Observations) -> float:
    return max(seen[value].high, 0) - min(seen[value].low, 0)


def _widest_spans(values: list[Value], seen: Observations) -> dict[Value, float]:
    """What each value's type may have to cover: a choice's other operand, and whatever it is joined to later."""
    widest = {value: _span(value, seen) for value in values}
    for value in reversed(values):
        operands = [x for x in same_type_operands(producer(value)) if x in widest]
        if isinstance(producer(value), ops.Select | ops.Maximum | ops.Minimum):
            widest[value] = max(widest[value], *(_span(x, seen) for x in operands))
        widest.update({x: max(widest[x], widest[value]) for x in operands if has_one_user(x)})
    return widest


def _wants_its_own_type(operand: Value, least_span: float, seen: Observations) -> bool:
    is_narrow = _span(operand, seen) < least_span
    while has_one_user(operand) and len(sources := same_type_operands(producer(operand))) == 1:
        operand = sources[0]
    if isinstance(producer(operand), ops.Pin):
        return True
    return is_narrow and (not has_one_user(operand) or isinstance(producer(operand), ops.Map))


def find_groups(
    values: Sequence[Value], also_alike: Sequence[tuple[Value, Value]], seen: Observations
) -> dict[Value, Group]:
    types, inside = Sets(values), set(values)
    for value in values:
        for operand in same_type_operands(producer(value)):
            types.join(operand, value)
        for user in (user for user in users(value) if isinstance(user, ops.Compare)):
            types.join(user.a, user.b)  # so that equal numbers are equal integers
    for pair in also_alike:
        types.join(*pair)
    pins = [op for op in map(producer, values) if isinstance(op, ops.Pin)]
    pinned = {id(types[pin.result]) for pin in pins}
    for pin in pins:  # what is only computed to be pinned is computed in that type
        if has_one_user(pin.x) and id(types[pin.x]) not in pinned and _leads_only_to(types[pin.x], pin.x):
            types.join(pin.x, pin.result)
            pinned.add(id(types[pin.x]))

    groups = {value: group for group in map(Group, types.all()) for value in group.values}
    for pin in pins:
        groups[pin.result].fixed = pinned_type(pin)
    for group in dict.fromkeys(groups.values()):
        makers = [op for op in map(producer, group.values) if not same_type_operands(op)]
        widened = any(isinstance(producer(value), ops.Pad) and producer(value).value for value in group.values)
        if len(makers) == 1 and not widened and (factor := scaling_factor(makers[0])) and makers[0].a in inside:
            group.scaled_from = groups[makers[0].a], factor
        bounded = any(isinstance(producer(value), ops.Clamp) for value in group.values)
        if len(makers) == 1 and is_integer_cast(makers[0]) and not (widened or bounded or group.fixed):
            is_looked_up = any(isinstance(user, ops.Map) for value in group.values for user in users(value))
            group.fixed = integer_type(makers[0], seen, is_looked_up)
        if not group.fixed and any(makes_a_mask(user, seen) for value in group.values for user in users(value)):
            group.fixed = Quant(16, 2.0**-14)  # 0 and 1 fall on the table's knots
    _find_peers(values, groups)
    return groups


def _leads_only_to(members: list[Value], last: Value) -> bool:
    inside = set(members)
    return all(
        len(use.owner.results) == 1 and use.owner.result in inside for v in members if v != last for use in v.uses
    )


def _find_peers(values: Sequence[Value], groups: dict[Value, Group]) -> None:
    """A table keeps the width, and Vela fuses the rescales of two operands only if they are equally wide."""
    widths = Sets(dict.fromkeys(groups.values()))
    for op in dict.fromkeys(use.owner for value in values for use in value.uses):
        if isinstance(op, ops.Map) or scaling_factor(op):
            widths.join(groups[op.operands[0]], groups[op.result])
        if isinstance(op, ops.Binary | ops.MatMul):
            widths.join(groups[op.a], groups[op.b])
    for group in groups.values():
        group.peers = widths[group]
