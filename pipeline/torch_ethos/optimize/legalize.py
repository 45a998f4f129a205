"""Forms of convolutions, pools and reductions that the NPU lacks, or runs one pixel at a time."""

from __future__ import annotations

from math import ceil, prod

import numpy as np

from torch_ethos.optimize.views import reorder_weights_instead, shorten_chain
from torch_ethos.target import Target
from torch_ethos_dialect import build, ops, resampling
from torch_ethos_dialect.graph import array, is_constant
from torch_ethos_dialect.rewrite import Rules
from torch_ethos_dialect.types import Value, is_float, rank, shape

MAX_STRIDE = 3
MAX_KERNEL_HEIGHT = 64
MAX_KERNEL_AREA = 4096
MAX_TERMS = 65536  # of one sum, so that the accumulator cannot overflow
_BRICK = 16  # channels that the NPU works on together

rules = Rules()
rules(shorten_chain)
rules(reorder_weights_instead)


def explicit_padding(op: ops.Conv | ops.MaxPool) -> Value:
    """The operator's input, with the padding in it."""
    return build.pad(op.x, {1: op.padding[:2], 2: op.padding[2:]}, 0.0 if isinstance(op, ops.Conv) else -np.inf)


@rules
def no_stride_for_a_single_window(op: ops.Conv | ops.MaxPool) -> Value | None:
    for axis in (0, 1):
        if op.stride[axis] > 1 and shape(op.result)[1 + axis] == 1:
            reach = (op.kernel[axis] - 1) * (op.dilation[axis] if isinstance(op, ops.Conv) else 1) + 1
            inside = min(reach - op.padding[2 * axis], shape(op.x)[1 + axis])
            padding = ops.resized(op.padding, 2 * axis + 1, reach - op.padding[2 * axis] - inside)
            x = build.cut(op.x, 1 + axis, 0, inside)
            return op.like(x, *list(op.operands)[1:], stride=ops.resized(op.stride, axis, 1), padding=padding)
    return None


@rules
def split_groups(op: ops.Conv) -> Value | None:
    """Narrow groups join into block-diagonal ones: zeros cost little, and a narrow convolution idles the NPU."""
    if op.groups == 1 or op.is_depthwise:
        return None
    weight, bias = array(op.weight), array(op.bias)
    inputs, outputs = weight.shape[3], len(weight) // op.groups
    together, parts = max(_BRICK // inputs, 1), []
    for first in range(0, op.groups, together):
        count = min(together, op.groups - first)
        rows = slice(first * outputs, (first + count) * outputs)
        own_group = np.kron(np.eye(count), np.ones((outputs, inputs)))[:, None, None, :]
        x = build.cut(op.x, 3, first * inputs, (first + count) * inputs)
        block = build.const(np.tile(weight[rows], count) * own_group, "f32")
        parts.append(op.like(x, block, build.const(bias[rows]), groups=1))
    return build.concat(parts, 3)


def fold_into_channels(op: ops.Conv, axis: int, factor: int) -> Value:
    """The same convolution on an input in which `factor` rows (axis 1) or columns (axis 2) are side by side."""
    weight, (before, _) = array(op.weight), op.padding[2 * axis - 2 : 2 * axis]
    lead, dilation = -before % factor, op.dilation[axis - 1]  # zeros in front, so that the padding is whole steps
    taps = ceil((lead + (weight.shape[axis] - 1) * dilation + 1) / factor)
    spread = np.zeros(ops.resized(weight.shape, axis, taps * factor), np.float32)
    spread.swapaxes(0, axis)[lead::dilation][: weight.shape[axis]] = weight.swapaxes(0, axis)
    stride, before = op.stride[axis - 1] // factor, (before + lead) // factor
    needed = (shape(op.result)[axis] - 1) * stride + taps - before
    steps = min(ceil(shape(op.x)[axis] / factor), needed)

    def folded(x: Value) -> Value:
        x = build.reshape(x, (*shape(x)[:axis], -1, factor, *shape(x)[axis + 1 :]))
        x = build.move_axis(x, axis + 1, 3)
        return build.reshape(x, (*shape(x)[:3], -1))

    x = folded(build.pad(op.x, {axis: (0, steps * factor - shape(op.x)[axis])}))
    x = build.pad(x, {axis: (before, needed - steps)})
    padding = [0 if side // 2 == axis - 1 else amount for side, amount in enumerate(op.padding)]
    strides, dilations = ops.resized(op.stride, axis - 1, stride), ops.resized(op.dilation, axis - 1, 1)
    return op.like(x, folded(build.const(spread)), op.bias, padding=tuple(padding), stride=strides, dilation=dilations)


@rules
def reshape_a_large_stride_away(op: ops.Conv) -> Value | None:
    for axis in (2, 1):
        if op.stride[axis - 1] > MAX_STRIDE:
            return fold_into_channels(op, axis, op.stride[axis - 1]) if op.groups == 1 else _in_two_steps(op, axis)
    return None


@rules
def pool_with_a_large_stride(op: ops.MaxPool) -> Value | None:
    return next((_in_two_steps(op, axis) for axis in (2, 1) if op.stride[axis - 1] > MAX_STRIDE), None)


def _in_two_steps(op: ops.Conv | ops.MaxPool, axis: int) -> Value:
    """Pools a few entries and then the rest where the windows allow that, and otherwise keeps every n-th result."""
    index, stride = axis - 1, op.stride[axis - 1]
    step = next(step for step in (3, 2, 1) if stride % step == 0)
    is_even = isinstance(op, ops.MaxPool) or (op.dilation[index] == 1 and np.ptp(array(op.weight), axis).max() == 0)
    if step > 1 and is_even and op.kernel[index] % step == 0 and not any(op.padding):
        small, rest = ops.resized((1, 1), index, step), ops.resized(op.stride, index, stride // step)
        if isinstance(op, ops.MaxPool):
            kernel = ops.resized(op.kernel, index, op.kernel[index] // step)
            return op.like(op.like(op.x, kernel=small, stride=small), kernel=kernel, stride=rest)
        x = build.conv(op.x, np.full((op.groups, *small, 1), 1 / step), stride=small)
        weight = array(op.weight).take(range(0, op.kernel[index], step), axis) * step
        return op.like(x, build.const(weight), op.bias, stride=rest)
    dense = op.like(*op.operands, stride=ops.resized(op.stride, index, step))
    return build.strided(dense, axis, range(0, shape(dense)[axis], stride // step)[: shape(op.result)[axis]])


@rules
def halve_a_large_kernel(op: ops.Conv) -> Value | None:
    weight = array(op.weight)
    reach = [(k - 1) * d + 1 for k, d in zip(op.kernel, op.dilation, strict=True)]
    if reach[0] > MAX_KERNEL_HEIGHT or prod(reach) > MAX_KERNEL_AREA:
        axis = 1 if reach[0] > 1 else 2
    elif weight[0].size > MAX_TERMS:
        axis = 3
    else:
        return None
    x, half = explicit_padding(op), weight.shape[axis] // 2
    dilation = (*op.dilation, 1)[axis - 1]
    first = build.cut(x, axis, 0, shape(x)[axis] - (weight.shape[axis] - half) * dilation)
    second = build.cut(x, axis, half * dilation, shape(x)[axis])
    halves = zip((first, second), np.split(weight, [half], axis), (1, 0), strict=True)
    return ops.Add.of(
        *(op.like(x, build.const(w), build.const(array(op.bias) * n), padding=(0,) * 4) for x, w, n in halves)
    )


@rules
def halve_a_large_pool(op: ops.MaxPool) -> Value | None:
    axis = 0 if op.kernel[0] > 256 else 1 if op.kernel[1] > 256 and prod(op.kernel) > MAX_KERNEL_AREA else None
    if axis is None:
        return None
    half = op.kernel[axis] // 2
    x = op.like(explicit_padding(op), kernel=ops.resized((1, 1), axis, half), stride=(1, 1), padding=(0,) * 4)
    return op.like(x, kernel=ops.resized(op.kernel, axis, op.kernel[axis] - half + 1), padding=(0,) * 4)


@rules
def reduce_in_stages(op: ops.Reduce) -> Value | None:
    count = shape(op.x)[op.axis]
    most = MAX_TERMS if op.axis == rank(op.x) - 1 and op.kind in ("sum", "mean") else MAX_KERNEL_AREA
    if count <= most:
        return None
    rows = next((rows for rows in range(ceil(count / most), min(count // 8, most)) if count % rows == 0), None)
    if rows:
        x = build.reshape(op.x, (*shape(op.x)[: op.axis], rows, -1, *shape(op.x)[op.axis + 1 :]))
        return build.reshape(op.like(op.like(x, axis=op.axis + 1)), shape(op.result))
    kind = "sum" if op.kind == "mean" else op.kind
    parts = [op.like(build.cut(op.x, op.axis, at, min(at + most, count)), kind=kind) for at in range(0, count, most)]
    total = op.like(build.concat(parts, op.axis), kind=kind)
    return ops.Mul.of(total, build.filled(1 / count, total)) if op.kind == "mean" else total


@rules
def sum_across_pixels_by_convolution(op: ops.Reduce) -> Value | None:
    """REDUCE_SUM works along the last axis, and Vela would transpose 32-bit integers to get there."""
    before, count, after = prod(shape(op.x)[: op.axis]), shape(op.x)[op.axis], prod(shape(op.x)[op.axis + 1 :])
    if op.kind not in ("sum", "mean") or not is_float(op.x) or op.axis == rank(op.x) - 1:
        return None
    x = build.unreshaped(op.x)
    if after == 1:
        return build.reshape(op.like(build.reshape(x, (before, count)), axis=1), shape(op.result))
    if rank(x) == 4 and (shape(x)[0], shape(x)[3]) == (before, after) and shape(x)[1] <= MAX_KERNEL_HEIGHT:
        kernel = shape(x)[1:3]
    elif before == 1 and count <= MAX_KERNEL_HEIGHT and after > 64:
        channels = max(range(1, 65), key=lambda n: (after % n == 0, n % _BRICK == 0, n))
        x, kernel = build.reshape(x, (1, count, -1, channels)), (count, 1)
    else:
        x, kernel = build.reshape(x, (1, before, count, after)), (1, count)
    weight = np.full((shape(x)[3], *kernel, 1), 1 / count if op.kind == "mean" else 1)
    return build.reshape(build.conv(x, weight), shape(op.result))


@rules
def search_in_halves(op: ops.ArgMax) -> Value | None:
    count = shape(op.x)[op.axis]
    if count <= MAX_KERNEL_AREA * 4:
        return None
    first, second = build.cut(op.x, op.axis, 0, count // 2), build.cut(op.x, op.axis, count // 2, count)
    peaks = (ops.Reduce.of(half, axis=op.axis, kind="max") for half in (first, second))
    later = ops.Add.of(op.like(second), build.filled(count // 2, op.result))
    is_later = build.cast(op.like(build.concat(list(peaks), op.axis)), "i1")
    return ops.Select.of(is_later, later, op.like(first), to="i32")


@rules
def gather_at_constant_positions(op: ops.Gather) -> Value | None:
    """A matrix of ones and zeros, or else slices."""
    if not is_constant(op.index) or len(np.unique(array(op.index), axis=0)) > 1:
        return None
    positions, rows = array(op.index)[0], shape(op.table)[1]
    if is_float(op.table) and len(positions) * rows <= 2**16:
        matrix = positions[:, None] == np.arange(rows)
        return build.move_axis(build.linear(build.move_axis(op.table, 1, 2), matrix), 2, 1)
    return build.pick(op.table, 1, positions.tolist()) if len(build.runs_of(positions.tolist())) <= 512 else None


@rules
def interpolate_by_blurring(op: ops.Interpolate, target: Target) -> Value | None:
    is_native = target.is_u85 and min(shape(op.x)[1:3]) > 1 and max(shape(op.result)) < 16384
    return None if is_native else resampling.repeated_and_blurred(op.x, [op.factor] * 2)
