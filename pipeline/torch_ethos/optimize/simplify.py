"""Small rewrites that always pay."""

from __future__ import annotations

from math import inf, prod

import numpy as np

from torch_ethos.optimize.reshapes import in_shape, matching_axis, merge_reshapes
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import array, has_one_user, is_constant, producer, scalar
from torch_ethos_dialect.rewrite import Rules
from torch_ethos_dialect.types import Value, is_float, rank, shape

rules = Rules()
rules(merge_reshapes)


@rules
def drop_what_changes_nothing(op: ops.Add | ops.Sub | ops.Mul) -> Value | None:
    if is_constant(op.a) and not is_constant(op.b) and not isinstance(op, ops.Sub):
        return op.like(op.b, op.a)  # so that other rules find constants on the right
    neutral = 1 if isinstance(op, ops.Mul) else 0
    return build.broadcast(op.a, shape(op.result)) if scalar(op.b) == neutral else None


@rules
def broadcast_inside_the_operator(op: ops.Binary | ops.Select) -> Value | None:
    """The NPU broadcasts operands itself, which saves a copy or, for a constant, flash."""
    operands = [_before_broadcasting(operand) for operand in op.operands]
    if operands == list(op.operands):
        return None
    small = op.infer(*map(shape, operands))
    if small not in map(shape, operands) and shape(op.result) in map(shape, op.operands):
        return None  # both would be broadcast, which takes a copy after all
    return build.broadcast(op.like(*operands), shape(op.result))


def _before_broadcasting(x: Value) -> Value:
    if isinstance(source := producer(x), ops.Broadcast):
        return source.x
    for axis in range(rank(x)) if is_constant(x) else ():
        if shape(x)[axis] > 1 and (array(x) == array(x).take([0], axis)).all():
            x = build.cut(x, axis, 0, 1)
    return x


@rules
def bound_by_a_number(op: ops.Maximum | ops.Minimum) -> Value | None:
    for x, bound in ((op.a, scalar(op.b)), (op.b, scalar(op.a))):
        if bound is not None and not np.isnan(bound) and is_float(x) and shape(x) == shape(op.result):
            low, high = (bound, inf) if isinstance(op, ops.Maximum) else (-inf, bound)
            return ops.Clamp.of(x, low=low, high=high)
    return None


@rules
def merge_clamps(op: ops.Clamp) -> Value | None:
    if not isinstance(first := producer(op.x), ops.Clamp):
        return None
    low, high = (min(max(bound, op.low), op.high) for bound in (first.low, first.high))
    return op.like(first.x, low=low, high=high)


@rules
def skip_a_narrower_float(op: ops.Cast) -> Value | None:
    """Half precision between two layers is far finer than the integers that replace it."""
    first = producer(op.x)
    if isinstance(first, ops.Cast) and is_float(op.x) and is_float(op.result):
        return build.cast(first.x, str(op.result.type.element_type))
    return None


@rules
def crop_by_slicing(op: ops.Pad) -> Value | None:
    x = op.x
    for axis, (before, after) in enumerate(zip(op.before, op.after, strict=True)):
        x = build.cut(x, axis, max(-before, 0), shape(x)[axis] + min(after, 0))
    amounts = {axis: (max(op.before[axis], 0), max(op.after[axis], 0)) for axis in range(rank(x))}
    return build.pad(x, amounts, op.value) if x != op.x else None


@rules
def slice_before_transposing(op: ops.Slice) -> Value | None:
    if not isinstance(source := producer(op.x), ops.Transpose):
        return None
    return build.transpose(build.cut(source.x, source.order[op.axis], op.start, op.stop), source.order)


@rules
def pad_after_transposing(op: ops.Transpose) -> Value | None:
    """Less to transpose, and the padding can become an attribute of the convolution that follows."""
    pad = producer(build.unreshaped(op.x))
    if not isinstance(pad, ops.Pad) or not has_one_user(pad.result):
        return None
    padded = in_shape(pad, shape(pad.result), shape(op.x))
    if padded is None:
        return None
    pad = padded.owner
    amounts = {new: (pad.before[old], pad.after[old]) for new, old in enumerate(op.order)}
    return build.pad(build.transpose(pad.x, op.order), amounts, pad.value)


@rules
def padding_as_an_attribute(op: ops.Conv | ops.MaxPool) -> Value | None:
    pad = producer(build.unreshaped(op.x))
    if not isinstance(pad, ops.Pad) or pad.value != (0 if isinstance(op, ops.Conv) else -inf):
        return None
    if (padded := in_shape(pad, shape(pad.result), shape(op.x))) is None:
        return None
    pad = padded.owner
    dilation = op.dilation if isinstance(op, ops.Conv) else (1, 1)
    padding, rest = list(op.padding), {axis: [pad.before[axis], pad.after[axis]] for axis in range(4)}
    for side in range(4):
        axis, end = divmod(side, 2)
        room = min((op.kernel[axis] - 1) * dilation[axis], 127) - padding[side]  # every window must meet the image
        taken = min(max(rest[1 + axis][end], 0), room)
        padding[side] += taken
        rest[1 + axis][end] -= taken
    if tuple(padding) == op.padding:
        return None
    return op.like(build.pad(pad.x, dict(rest), pad.value), *list(op.operands)[1:], padding=tuple(padding))


@rules
def attend(op: ops.MatMul) -> Value | None:
    softmax = producer(build.unreshaped(op.a))
    if not isinstance(softmax, ops.Softmax) or not has_one_user(softmax.result) or not has_one_user(op.a):
        return None
    if shape(softmax.x)[softmax.axis :] != shape(op.a)[2:]:
        return None
    return ops.Attend.of(build.reshape(softmax.x, shape(op.a)), op.b)


@rules
def drop_a_repeated_pin(op: ops.Pin) -> Value | None:
    source = producer(op.x)
    while not isinstance(source, ops.Pad) and len(moved := ops.moved_operands(source)) == 1:
        source = producer(moved[0])
    return op.x if isinstance(source, ops.Pin) and source.settings == op.settings else None


@rules
def slice_a_concatenation(op: ops.Slice) -> Value | None:
    """Where that leaves one of its parts, as for the last step of a recurrent layer."""
    concat = producer(build.unreshaped(op.x))
    if not isinstance(concat, ops.Concat):
        return None
    found = matching_axis(shape(op.x), op.axis, shape(concat.result), op.start, op.stop)
    if not found or prod(shape(concat.result)[: concat.axis]) != prod(shape(op.x)[: op.axis]):
        return None
    inner, start = prod(shape(op.x)[op.axis + 1 :]), 0
    for part in concat.inputs:
        first, end, own = op.start * inner - start, op.stop * inner - start, prod(shape(part)[concat.axis + 1 :])
        if first >= 0 and end <= shape(part)[concat.axis] * own and first % own == end % own == 0:
            return build.reshape(build.cut(part, concat.axis, first // own, end // own), shape(op.result))
        start += shape(part)[concat.axis] * own
    return None
