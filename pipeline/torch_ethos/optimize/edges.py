"""Changes the function's signature to the forms in which firmware has its data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch_mlir import ir

from torch_ethos.formats import Format
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import body, cpu_reason, producer, terminator, update_signature, users
from torch_ethos_dialect.rewrite import erase_unused
from torch_ethos_dialect.types import Value, element, rank, shape, tensor_type


def adapt(function: Any, inputs: Sequence[Format], outputs: Sequence[Format]) -> None:
    """The conversions become part of the float program, where they cancel against or fold into its layers."""
    block = body(function)
    for argument, form in zip(list(block.arguments), inputs, strict=False):
        uses, dims, kind = (
            [(use.owner, use.operand_number) for use in argument.uses],
            shape(argument),
            element(argument),
        )
        native = (dims[0], *dims[2:], dims[1]) if form.layout == "nhwc" else dims
        argument.set_type(tensor_type(native, "ui8" if form.pixels else kind))
        with ir.InsertionPoint.at_block_begin(block):
            x = build.cast(argument, "f32") if form.pixels else argument
            x = build.move_axis(x, -1, 1) if form.layout == "nhwc" else x
            if form.pixels:
                gain, offset = map(build.const, form.pixels.terms(len(dims)))
                x = build.cast(ops.Add.of(ops.Mul.of(x, gain), offset), kind)
        for user, index in uses:
            user.operands[index] = x
    end = terminator(block)
    for index, form in enumerate(outputs):
        with ir.InsertionPoint(end):
            y = end.operands[index]
            if form.pixels:
                gain, offset = form.pixels.terms(rank(y))
                y = ops.Add.of(ops.Mul.of(build.cast(y, "f32"), build.const(1 / gain)), build.const(-offset / gain))
            y = build.move_axis(y, 1, -1) if form.layout == "nhwc" else y
            end.operands[index] = (
                ops.Round.of(ops.Clamp.of(y, low=0, high=255), kind="round", to="ui8") if form.pixels else y
            )
    erase_unused(block)
    update_signature(function)


def _is_conversion(op: Any) -> bool:
    return isinstance(op, ops.Cast) and not cpu_reason(op)


def strip_conversions(function: Any, inputs: Sequence[Format], outputs: Sequence[Format]) -> None:
    """Once the program is partitioned, a cast at its edge is the CPU's work, which the caller can do instead."""
    block = body(function)
    end = terminator(block)
    for index, form in enumerate(outputs):
        while form.integer and _is_conversion(cast := producer(end.operands[index])) and not _is_argument(cast.x):
            end.operands[index] = cast.x
    erase_unused(block)
    for argument, form in zip(block.arguments, inputs, strict=False):
        while form.integer and (cast := _only_conversion(argument)) is not None:
            argument.set_type(cast.result.type)
            for twin in users(argument):
                twin.result.replace_all_uses_with(argument)
                twin.erase()
    update_signature(function)


def _is_argument(x: Value) -> bool:
    return producer(x) is None


def _only_conversion(x: Value) -> ops.Cast | None:
    readers = users(x)
    alike = all(_is_conversion(op) and op.result.type == readers[0].result.type for op in readers)
    return readers[0] if readers and alike else None
