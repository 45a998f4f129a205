"""Moves slices toward the inputs.

What no slice reads is then never computed, and a layer whose channels are sliced apart becomes several, into each of
which an activation can fuse. Attention is sliced by head, which removes its transposes and most of its SRAM.
"""

from __future__ import annotations

from typing import Any

from torch_ethos.optimize.reshapes import in_shape, matching_axis
from torch_ethos.optimize.views import is_only_a_reshape
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import cpu_reason, has_one_user, producer, users
from torch_ethos_dialect.rewrite import Rules
from torch_ethos_dialect.types import Value, element, is_float, shape, size

rules = Rules()
_MOST_PARTS = 16
_MOST_SCORES = 2**16  # held at once
_FEWEST_ROWS = 64


@rules
def attend_in_parts(op: ops.Attend) -> Value | None:
    heads, queries, keys = shape(op.scores)
    if 1 < heads <= _MOST_PARTS:
        return build.concat([op.like(*(build.cut(x, 0, n, n + 1) for x in op.operands)) for n in range(heads)], 0)
    rows = max(_MOST_SCORES // keys, _FEWEST_ROWS)
    if heads > 1 or queries <= rows:
        return None
    parts = [build.cut(op.scores, 1, at, min(at + rows, queries)) for at in range(0, queries, rows)]
    return build.concat([op.like(part, op.values) for part in parts], 1) if len(parts) > 1 else None


@rules
def transpose_the_parts(op: ops.Transpose) -> Value | None:
    """Where that moves no data."""
    concat = producer(build.unreshaped(op.x))
    if not isinstance(concat, ops.Concat) or not has_one_user(concat.result) or cpu_reason(concat):
        return None
    if (joined := in_shape(concat, shape(concat.result), shape(op.x))) is None:
        return None
    concat = joined.owner
    if not all(is_only_a_reshape(shape(part), op.order) for part in concat.inputs):
        return None
    return build.concat([build.transpose(part, op.order) for part in concat.inputs], op.order.index(concat.axis))


def _twins(op: ops.Slice) -> list[ops.Slice]:
    return [
        other for other in users(op.x) if isinstance(other, ops.Slice) and other != op and other.settings == op.settings
    ]


@rules
def slice_earlier(op: ops.Slice) -> Value | None:
    source = producer(op.x)
    if source is None or cpu_reason(source) or not is_float(op.x):
        return None
    if isinstance(source, ops.Reshape):
        found = matching_axis(shape(op.x), op.axis, shape(source.x), op.start, op.stop)
        return build.reshape(build.cut(source.x, found[0], *found[1]), shape(op.result)) if found else None
    readers = users(op.x)
    if len(readers) > 3 * _MOST_PARTS or not all(isinstance(reader, ops.Slice) for reader in readers):
        return None
    if twins := _twins(op):  # or each residual connection would double the work
        return next((twin.result for twin in twins if twin.is_before_in_block(op)), None)
    if sum(size(reader.result) for reader in readers) > size(op.x):
        return None
    with source.location:
        return _sliced(source, op.axis, op.start, op.stop, is_alone=len(readers) == 1)


def _sliced(source: Any, axis: int, start: int, stop: int, is_alone: bool) -> Value | None:
    def cut(x: Value, along: int = axis) -> Value:
        return build.cut(x, along, start, stop) if shape(x)[along] > 1 else x

    match source:
        case ops.Conv(groups=1) if axis == 3 and (is_alone or not (start % 8 or stop % 8)):
            return source.like(source.x, cut(source.weight, 0), cut(source.bias, 0))
        case ops.Conv() if axis < 3 and is_alone and source.is_pointwise:
            return source.like(cut(source.x), source.weight, source.bias)
        case ops.MatMul() | ops.Attend() if axis < 2 and (is_alone or isinstance(source, ops.MatMul)):
            first, second = source.operands
            return source.like(cut(first), second if axis else cut(second))
        case ops.Binary() | ops.Select() | ops.Pin():
            return source.like(*map(cut, source.operands))
        case ops.Elementwise() if is_alone and element(source.operands[0]) == "f32":
            return source.like(*map(cut, source.operands))
        case ops.Slice() if axis < source.axis and (is_alone or _is_elementwise_or_view(producer(source.x))):
            return source.like(cut(source.x))
        case ops.Concat() if axis != source.axis:
            return source.like(*map(cut, source.inputs))
        case ops.Norm() | ops.Softmax() | ops.Reduce() if axis != source.axis and is_alone:
            return source.like(cut(source.x))
        case ops.Broadcast():
            return build.broadcast(cut(source.x), ops.resized(shape(source.result), axis, stop - start))
    return None


def _is_elementwise_or_view(op: Any) -> bool:
    return isinstance(op, ops.Binary | ops.Reshape | ops.Transpose)
