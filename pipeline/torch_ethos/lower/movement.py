"""Operators that move data."""

from __future__ import annotations

from math import prod

from torch_mlir import ir

from torch_ethos.lower import tosa
from torch_ethos.target import Target
from torch_ethos_dialect import ops
from torch_ethos_dialect.rewrite import Rules, require
from torch_ethos_dialect.types import Ints, Value, element, rank, shape

rules = Rules()
MAX_EXTENT = 65536


@rules
def lower_reshape(op: ops.Reshape) -> Value:
    require(rank(op.x) <= tosa.MAX_RANK, f"TOSA has tensors of at most {tosa.MAX_RANK} axes")
    return tosa.as_result(tosa.bits_of(op.x), op)


@rules
def lower_slice(op: ops.Slice) -> Value:
    return tosa.as_result(tosa.cut(tosa.bits_of(op.x), op.axis, op.start, op.stop), op)


@rules
def lower_concat(op: ops.Concat) -> Value:
    return tosa.as_result(tosa.concat([tosa.bits_of(x) for x in op.inputs], op.axis), op)


@rules
def lower_broadcast(op: ops.Broadcast) -> Value:
    counts = [wanted // extent for wanted, extent in zip(shape(op.result), shape(op.x), strict=True)]
    return tosa.as_result(tosa.emit("tile", tosa.bits_of(op.x), tosa.const_shape(counts), dims=shape(op.result)), op)


@rules
def lower_reverse(op: ops.Reverse, target: Target) -> Value:
    x = tosa.around(tosa.bits_of(op.x), op.axis)
    if target.is_u85 or (element(x) != "i32" and max(shape(x)) <= MAX_EXTENT):
        return tosa.as_result(tosa.emit("reverse", x, axis=1), op)
    require(shape(x)[1] <= 64, f"{target.name} reverses at most 64 entries of this type and size")
    return tosa.as_result(tosa.concat([tosa.cut(x, 1, i, i + 1) for i in reversed(range(shape(x)[1]))], 1), op)


def _resized(op: ops.Upsample | ops.Interpolate, mode: str, to: str | None = None) -> Value:
    geometry = [2 * op.factor, 2, 2 * op.factor, 2], [1 - op.factor] * 2, [op.factor - 1] * 2
    operands = tosa.bits_of(op.x), *map(tosa.const_shape, geometry)
    return tosa.emit(
        "resize", *operands, dims=shape(op.result), to=to, mode=ir.Attribute.parse(f"#tosa.resize_mode<{mode}>")
    )


@rules
def lower_upsample(op: ops.Upsample) -> Value:
    return tosa.as_result(_resized(op, "NEAREST_NEIGHBOR"), op)


@rules
def lower_interpolate(op: ops.Interpolate, target: Target) -> Value:
    """The weights of each pixel's four neighbours add up to (2 * factor) ** 2."""
    require(target.is_u85, f"{target.name} has no bilinear RESIZE")
    kind = str(element(tosa.bits_of(op.x)))
    sums = _resized(op, "BILINEAR", "i32" if kind == "i8" else "i48")
    return tosa.as_result(tosa.rescale(sums, (2 * op.factor) ** -2, kind), op)


@rules
def lower_transpose(op: ops.Transpose, target: Target) -> Value:
    x = tosa.bits_of(op.x)
    dims, order = _fewest_axes(shape(x), op.order)
    if target.is_u85 and order == (1, 0) and dims[0] < 32 and dims[1] > 256 and element(x) != "i32":
        return tosa.as_result(_interleave_planes(x, *dims), op)
    if target.is_u85 or (len(dims) <= 3 and element(x) != "i32" and max(dims, default=1) <= MAX_EXTENT):
        return tosa.as_result(tosa.transpose(tosa.reshape(x, dims), order) if len(dims) > 1 else x, op)
    # Moves one axis at a time to its place, which is a swap of two neighbouring groups of axes.
    current = list(range(len(dims)))
    for place, axis in enumerate(order):
        if (at := current.index(axis)) != place:
            extents = [dims[a] for a in current]
            groups = (prod(extents[:place]), prod(extents[place:at]), extents[at], prod(extents[at + 1 :]))
            x = _swap_middle(tosa.reshape(x, groups))
            current.insert(place, current.pop(at))
    return tosa.as_result(x, op)


def _interleave_planes(x: Value, planes: int, length: int) -> Value:
    """Ethos-U85 would read all the planes for each block that it writes, so they are first cut into short rows."""
    width = max(n for n in range(1, 257) if length % n == 0)
    if width < 16:
        whole = length // 256 * 256
        x = tosa.reshape(x, (planes, length))
        rest = tosa.transpose(tosa.cut(x, 1, whole, length), (1, 0))
        return tosa.concat(
            [tosa.reshape(_interleave_planes(tosa.cut(x, 1, 0, whole), planes, whole), (whole, planes)), rest], 0
        )
    rows = tosa.transpose(tosa.reshape(x, (planes, length // width, width)), (1, 0, 2))
    return tosa.transpose(tosa.copy(rows), (0, 2, 1))  # without the copy, Vela would merge the two again


def _fewest_axes(dims: Ints, order: Ints) -> tuple[Ints, Ints]:
    """Drops axes of size 1 and joins those that stay neighbours."""
    moving = [axis for axis in range(len(dims)) if dims[axis] > 1]
    runs: list[list[int]] = []
    for axis in (moving.index(axis) for axis in order if dims[axis] > 1):
        if runs and runs[-1][-1] == axis - 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    stored = sorted(runs)
    return tuple(prod(dims[moving[axis]] for axis in run) for run in stored), tuple(map(stored.index, runs))


def _swap_middle(x: Value) -> Value:
    """[a, b, c, d] to [a, c, b, d], in pieces where an axis is too long for Ethos-U55."""
    a, b, c, d = shape(x)
    most = MAX_EXTENT // 4 if element(x) == "i32" else MAX_EXTENT
    for axis, place in ((0, 0), (1, 2), (2, 1), (3, 3)):
        if (extent := shape(x)[axis]) > most:
            halves = tosa.cut(x, axis, 0, extent // 2), tosa.cut(x, axis, extent // 2, extent)
            return tosa.concat([_swap_middle(half) for half in halves], place)
    if d == 1:
        return tosa.reshape(tosa.transpose(tosa.reshape(x, (a, b, c)), (0, 2, 1)), (a, c, b, d))
    return tosa.transpose(x, (0, 2, 1, 3))
