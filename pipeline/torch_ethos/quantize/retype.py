"""Writes the chosen types into the IR."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

from torch_ethos_dialect import build, ops
from torch_ethos_dialect.fixed_point import quant_for
from torch_ethos_dialect.graph import array, body, producer, terminator, update_signature, users
from torch_ethos_dialect.rewrite import Rules
from torch_ethos_dialect.state import initial_state, set_initial_state
from torch_ethos_dialect.types import Quant, Value, element, is_quantized, quant_of, shape, tensor_type

rules = Rules()


def set_type(value: Value, kind: Quant) -> None:
    if isinstance(op := producer(value), ops.Const):
        op.attributes["value"] = build.dense(kind.quantize(array(value)))
    value.set_type(tensor_type(shape(value), kind))


def state_pairs(function: Any) -> dict[str, tuple[Value, Value]]:
    """For each piece of state that only the NPU touches, its value there before and after a call."""
    names, block, pairs = list(initial_state(function)), body(function), {}
    for back, name in enumerate(reversed(names), 1):
        argument, returned = list(block.arguments)[-back], list(terminator(block).operands)[-back]
        readers, writer = users(argument), producer(returned)
        if len(readers) == 1 and all(_is_float_edge(op) for op in (readers[0], writer)):
            pairs[name] = readers[0].result, writer.x
    return pairs


def _is_float_edge(op: Any) -> bool:
    return isinstance(op, ops.Cast) and element(op.x) == element(op.result) == "f32"


def store_state_as_integers(function: Any, pairs: dict[str, tuple[Value, Value]]) -> None:
    state, returned = initial_state(function), terminator(body(function))
    for name, (before, after) in pairs.items():
        argument = producer(before).x
        argument.set_type(before.type)
        returned.operands[len(returned.operands) - len(state) + list(state).index(name)] = after
        state[name] = quant_of(before).quantize(state[name])
    set_initial_state(function, {name: build.dense(values) for name, values in state.items()})
    update_signature(function)


def _with_width(x: Value, bits: int) -> Value:
    """The same range in another width."""
    kind = quant_of(x)
    return x if kind.bits == bits else build.cast(x, quant_for(*kind.range, bits))


@rules
def drop_an_idle_cast(op: ops.Cast) -> Value | None:
    return op.x if op.x.type == op.result.type else None


@rules
def apply_a_pin(op: ops.Pin) -> Value | None:
    if not is_quantized(op.result):
        return None
    kind = quant_of(op.result)
    x = build.cast(op.x, kind)
    low, high = (float(kind.dequantize(end)) for end in (op.low, op.high))
    return x if (op.low, op.high) == kind.limits else ops.Clamp.of(x, low=low, high=high)


@rules
def keep_the_width_through_a_table(op: ops.Map) -> Value | None:
    if not is_quantized(op.x) or quant_of(op.x).bits == quant_of(op.result).bits:
        return None
    if quant_of(op.x).bits == 8:
        return op.like(_with_width(op.x, 16))
    kind = quant_of(op.result)
    return build.cast(op.like(op.x, to=quant_for(*kind.range, 16)), kind)


@rules
def match_the_widths_of_operands(op: ops.Binary | ops.MatMul) -> Value | None:
    if not is_quantized(op.a) or quant_of(op.a).bits == quant_of(op.b).bits:
        return None
    return op.like(_with_width(op.a, 16), _with_width(op.b, 16))


def conform(function: ir.OpView) -> None:
    """Casts operands that ended up in a width that their operator cannot take."""
    rules.apply(function.operation.parent)
