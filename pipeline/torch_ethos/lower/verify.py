"""The last check before Vela: the target's limits, of which Vela enforces only some, and Vela's known faults."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np
from torch_mlir import ir

from torch_ethos.lower import tosa
from torch_ethos.lower.faults import faults_at
from torch_ethos.target import Target
from torch_ethos_dialect.fixed_point import MAX_SHIFT, MIN_SHIFT
from torch_ethos_dialect.graph import body, producer, stored, users
from torch_ethos_dialect.rewrite import OpError
from torch_ethos_dialect.types import element, is_float, rank, shape

_U85_ONLY = (
    *("intdiv", "gather", "scatter", "select", "equal", "greater", "greater_equal", "reduce_all", "reduce_any"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not"),
    *("logical_and", "logical_or", "logical_xor", "logical_not", "logical_right_shift"),
)


def verify(function: ir.OpView, target: Target) -> None:
    for op in body(function):
        if op.operation.name.startswith("tosa.") and not tosa.is_a(op, "const_shape"):
            problems = [*_general(op), *([] if target.is_u85 else _small_npu(op)), *faults_at(op, target).values()]
            if problem := next(filter(None, problems), None):
                raise OpError(f"'{op.operation.name}' cannot run on {target.name}: {problem}", op.location)


def _general(op: Any) -> Iterator[str]:
    if is_float(op.result):
        yield "the NPU has no floats"
    if rank(op.result) > tosa.MAX_RANK or min(shape(op.result), default=1) < 1:
        yield f"a tensor needs at most {tosa.MAX_RANK} axes, each of a fixed size above 0"
    if tosa.is_a(op, "rescale") and not MIN_SHIFT <= stored(op.operands[2]).min() <= stored(op.operands[2]).max() <= 62:
        yield f"a shift must be from {MIN_SHIFT} to {MAX_SHIFT}"
    if tosa.is_a(op, "mul") and stored(op.operands[2]).max() > 31:
        yield "Vela rounds a product twice if it is shifted by more than 31"
    is_accumulator = element(op.result) == "i48" and not tosa.is_a(op, "const")
    if is_accumulator and not all(tosa.is_a(user, "rescale") for user in users(op.result)):
        yield "an int48 result must go straight into a RESCALE"


def _small_npu(op: Any) -> Iterator[str]:
    """The limits of Ethos-U55 and U65, from Vela's SUPPORTED_OPS.md."""
    if tosa.is_a(op, *_U85_ONLY) or element(op.result) == "i1":
        yield "only Ethos-U85 has it"
    if tosa.is_a(op, "conv2d", "depthwise_conv2d"):
        if not tosa.is_a(producer(op.operands[1]), "const"):
            yield "its weights must be constant"
            return
        weight = stored(op.operands[1]).astype(np.int32)
        weight = weight if tosa.is_a(op, "conv2d") else weight.reshape(*weight.shape[:2], -1, 1).transpose(2, 0, 1, 3)
        if weight.shape[1] > 64 or prod(weight.shape[1:3]) > 4096:
            yield "a kernel may be 64 high and hold 4096 entries"
        if np.abs(weight).sum((1, 2, 3)).max() > 127 * 65536:
            yield "the weights of one channel may sum to 127 * 65536"
    if tosa.is_a(op, "max_pool2d", "avg_pool2d"):
        kernel = tuple(op.attributes["kernel"])
        if kernel[0] > 256 or prod(kernel) > 65536:
            yield "a pool may be 256 high and cover 65536 entries"
    if tosa.is_a(op, "arithmetic_right_shift") and not op.attributes["round"].value:
        yield "a right shift must round"
    if tosa.is_a(op, "arithmetic_right_shift", "logical_left_shift") and element(op.result) != "i32":
        yield "only int32 can be shifted"
    if tosa.is_a(op, "matmul") and element(op.operands[0]) != "i8":
        yield "only int8 matrices can be multiplied"
    if tosa.is_a(op, "reduce_min"):
        yield "Vela's stand-in for it takes the wrong shape next to a RESHAPE"
    if tosa.is_a(op, "reduce_max", "reverse", "cast") and element(op.operands[0]) == "i32":
        yield "it does not take int32"
