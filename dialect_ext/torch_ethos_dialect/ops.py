"""The operators of the `npu` dialect. `meaning` says what each computes.

Elementwise operands have equal ranks and broadcast. Images are NHWC. Reductions keep their axis, with size 1.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch_mlir import ir

from torch_ethos_dialect.base import Op
from torch_ethos_dialect.types import Element, Ints, Value, element, shape


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise ValueError(message)


def resized(dims: Ints, axis: int, extent: int) -> Ints:
    _require(0 <= axis < len(dims), f"there is no axis {axis}")
    return (*dims[:axis], extent, *dims[axis + 1 :])


def _windows(x: Ints, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints = (1, 1)) -> Ints:
    padded = (x[1] + padding[0] + padding[1], x[2] + padding[2] + padding[3])
    return tuple((n - d * (k - 1) - 1) // s + 1 for n, k, s, d in zip(padded, kernel, stride, dilation, strict=True))


class Const(Op, name="const"):
    """`value` holds the stored integers where the type is quantized."""

    value: ir.Attribute


class Aten(Op, name="aten"):
    """An ATen operator that no rule converts. `call` names the operands v0, v1 and so on."""

    result_count = None
    inputs: Sequence[Value]
    call: str


class Delegate(Op, name="delegate"):
    """Runs a TOSA function on the NPU."""

    result_count = None
    inputs: Sequence[Value]
    callee: str


class Bitcast(Op, name="bitcast"):
    """The same bits as another type: the bridge between TOSA's signless integers and quantized, bool and uint8."""

    x: Value


# Element by element


class Elementwise(Op):
    @staticmethod
    def infer(*shapes: Ints, **_: Any) -> Ints:
        _require(len(set(map(len, shapes))) == 1, "its operands differ in rank")
        return shapes[0] if len(set(shapes)) == 1 else tuple(np.broadcast_shapes(*shapes))


class Unary(Elementwise):
    x: Value


class Binary(Elementwise):
    a: Value
    b: Value


class Add(Binary, name="add"): ...


class Sub(Binary, name="sub"): ...


class Mul(Binary, name="mul"): ...


class Maximum(Binary, name="maximum"): ...


class Minimum(Binary, name="minimum"): ...


class Compare(Binary, name="compare"):
    """`kind` is eq, gt or ge."""

    kind: str


class Bitwise(Binary, name="bitwise"):
    """`kind` is and, or, xor, left_shift or right_shift."""

    kind: str


class IntDiv(Binary, name="int_div"):
    """`kind` is floor or trunc for the quotient, and remainder or fmod for what each leaves over."""

    kind: str


class Abs(Unary, name="abs"): ...


class Clamp(Unary, name="clamp"):
    low: float
    high: float


class Cast(Unary, name="cast"):
    """The same number in another type: this quantizes, dequantizes and requantizes too. Integers wrap."""


class Round(Unary, name="round"):
    """A real number as an integer. `kind` is trunc, floor, ceil or round."""

    kind: str


class Pin(Unary, name="pin"):
    """A quantization that came with the model. `low` and `high` limit the stored integers."""

    bits: int
    scale: float
    zero_point: int
    low: int
    high: int


class Select(Elementwise, name="select"):
    condition: Value
    a: Value
    b: Value


class Map(Unary, name="map"):
    """Any function of one tensor. The body computes it for a single element, in floats."""

    body: ir.Region

    def like(self, *operands: Value, to: Element | None = None, **changes: Any) -> Value:
        from torch_ethos_dialect.graph import copy_ops

        result = Map.of(*operands, to=to or element(self.result))
        source = self.body.blocks[0]
        body = result.owner.body.blocks.append(source.arguments[0].type)
        with ir.InsertionPoint(body):
            copy_ops(source.operations, {source.arguments[0]: body.arguments[0]})
        return result


class Yield(Op, name="yield"):
    result_count = 0
    x: Value


# Windows and products


class Conv(Op, name="conv"):
    """`weight` is [out, height, width, in / groups], `padding` is top, bottom, left, right."""

    x: Value
    weight: Value
    bias: Value
    stride: Ints
    padding: Ints
    dilation: Ints
    groups: int

    @staticmethod
    def infer(x: Ints, weight: Ints, bias: Ints, *, groups: int, **window: Ints) -> Ints:
        _require(len(x) == len(weight) == 4 and x[3] == weight[3] * groups, "its weights do not fit its input")
        _require(bias == weight[:1], "it needs one bias for each output channel")
        return (x[0], *_windows(x, weight[1:3], **window), weight[0])

    @property
    def kernel(self) -> Ints:
        return shape(self.weight)[1:3]

    @property
    def is_depthwise(self) -> bool:
        return self.groups == shape(self.x)[3] == shape(self.weight)[0]

    @property
    def is_pointwise(self) -> bool:
        """Whether each pixel of the result depends on the same pixel alone."""
        return self.kernel == self.stride == (1, 1) and not any(self.padding)


class MaxPool(Op, name="max_pool"):
    x: Value
    kernel: Ints
    stride: Ints
    padding: Ints

    @staticmethod
    def infer(x: Ints, **window: Ints) -> Ints:
        return (x[0], *_windows(x, **window), x[3])


class MatMul(Op, name="matmul"):
    """[batch, rows, inner] times [batch, inner, columns]."""

    a: Value
    b: Value

    @staticmethod
    def infer(a: Ints, b: Ints) -> Ints:
        _require(len(a) == len(b) == 3 and (a[0], a[2]) == b[:2], "its operands cannot be multiplied")
        return (a[0], a[1], b[2])


class Attend(Op, name="attend"):
    """softmax(scores) times values. As one operator, it can divide by the sum after the product."""

    scores: Value
    values: Value
    infer = staticmethod(MatMul.infer)


# Along one axis


class AlongAxis(Op):
    x: Value
    axis: int

    @staticmethod
    def infer(x: Ints, *, axis: int, **_: Any) -> Ints:
        return resized(x, axis, x[axis])


class Softmax(AlongAxis, name="softmax"): ...


class Norm(AlongAxis, name="norm"):
    """Divides by the root mean square, after subtracting the mean if `centered`."""

    epsilon: float
    centered: bool


class Reverse(AlongAxis, name="reverse"): ...


class Reduce(AlongAxis, name="reduce"):
    """`kind` is sum, mean, max or min."""

    kind: str

    @staticmethod
    def infer(x: Ints, *, axis: int, **_: Any) -> Ints:
        return resized(x, axis, 1)


class ArgMax(AlongAxis, name="argmax"):
    """The position of the first maximum."""

    infer = staticmethod(Reduce.infer)


class Slice(AlongAxis, name="slice"):
    start: int
    stop: int

    @staticmethod
    def infer(x: Ints, *, axis: int, start: int, stop: int) -> Ints:  # type: ignore[override]
        _require(0 <= start < stop <= x[axis], "it reaches outside its operand")
        return resized(x, axis, stop - start)


class Concat(Op, name="concat"):
    inputs: Sequence[Value]
    axis: int

    @staticmethod
    def infer(*parts: Ints, axis: int) -> Ints:
        _require(len({resized(part, axis, 0) for part in parts}) == 1, "its operands differ on another axis")
        return resized(parts[0], axis, sum(part[axis] for part in parts))


# Moving data


class Reshape(Op, name="reshape"):
    x: Value


class Broadcast(Op, name="broadcast"):
    """Repeats axes of size 1."""

    x: Value


class Transpose(Op, name="transpose"):
    x: Value
    order: Ints

    @staticmethod
    def infer(x: Ints, *, order: Ints) -> Ints:
        _require(sorted(order) == list(range(len(x))), "its order is no permutation of the axes")
        return tuple(x[axis] for axis in order)


class Pad(Op, name="pad"):
    """Adds `before` and `after` entries of `value` on each axis. A negative amount crops."""

    x: Value
    before: Ints
    after: Ints
    value: float

    @staticmethod
    def infer(x: Ints, *, before: Ints, after: Ints, value: float) -> Ints:
        return tuple(map(sum, zip(x, before, after, strict=True)))


class Upsample(Op, name="upsample"):
    """Repeats each pixel `factor` times along height and width."""

    x: Value
    factor: int

    @staticmethod
    def infer(x: Ints, *, factor: int) -> Ints:
        return (x[0], x[1] * factor, x[2] * factor, x[3])


class Interpolate(Op, name="interpolate"):
    """Enlarges height and width bilinearly, with pixels as areas: PyTorch's `align_corners=False`."""

    x: Value
    factor: int
    infer = staticmethod(Upsample.infer)


class Gather(Op, name="gather"):
    """Picks rows: [batch, rows, width] and [batch, count] give [batch, count, width]."""

    table: Value
    index: Value

    @staticmethod
    def infer(table: Ints, index: Ints) -> Ints:
        _require((len(table), len(index)) == (3, 2) and table[0] == index[0], "its index does not fit its table")
        return (*index, table[2])


def moved_operands(op: ir.OpView) -> list[Value]:
    """The operands whose entries `op` only moves or picks from, so that its result can keep their type."""
    match op:
        case Reshape() | Broadcast() | Transpose() | Pad() | Upsample() | Slice() | Reverse() | MaxPool() | Gather():
            return [op.operands[0]]
        case Concat() | Reduce(kind="max" | "min"):
            return list(op.operands)
        case Select():
            return [op.a, op.b]
    return []
