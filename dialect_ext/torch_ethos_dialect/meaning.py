"""What each `npu` operator computes, stated once, in PyTorch, on real numbers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from torch_ethos_dialect import ops
from torch_ethos_dialect.aten import parse_call, torch_dtype
from torch_ethos_dialect.types import element, is_integer, is_quantized, shape


def conv(x: Tensor, weight: Tensor, bias: Tensor, *, padding: Any, **window: Any) -> Tensor:
    top, bottom, left, right = padding
    if weight.shape[1:3] == window["stride"] == (1, 1) and not any(padding) and window["groups"] == 1:
        return F.linear(x, weight.flatten(1), bias)
    if (top, left) != (bottom, right):
        x, top, left = F.pad(x, (0, 0, left, right, top, bottom)), 0, 0
    y = F.conv2d(x.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2), bias, padding=(top, left), **window)
    return y.permute(0, 2, 3, 1)


def max_pool(x: Tensor, *, kernel: Any, stride: Any, padding: Any) -> Tensor:
    top, bottom, left, right = padding
    if any(padding):
        x = F.pad(x, (0, 0, left, right, top, bottom), value=-inf)
    return F.max_pool2d(x.permute(0, 3, 1, 2), kernel, stride).permute(0, 2, 3, 1)


def norm(x: Tensor, *, axis: int, epsilon: float, centered: bool) -> Tensor:
    x = x - x.mean(axis, True) if centered else x
    return x * ((x * x).mean(axis, True) + epsilon).rsqrt()


def int_div(a: Tensor, b: Tensor, *, kind: str) -> Tensor:
    # ExecuTorch's trunc, remainder and fmod kernels go through floats, or keep the sign of the dividend.
    # Its floor kernel traps on the smallest integer over -1, so there both operands change sign.
    signs = torch.where(b == -1, b, torch.ones_like(b)) if b.dtype.itemsize >= 4 else torch.ones_like(b)
    quotient = torch.div(a * signs, b * signs, rounding_mode="floor")
    if kind in ("trunc", "fmod"):
        quotient = quotient + ((quotient < 0) & (quotient * b != a)).to(a.dtype)
    return quotient if kind in ("floor", "trunc") else a - b * quotient


def bitwise(a: Tensor, b: Tensor, *, kind: str) -> Tensor:
    compute = getattr(torch, f"bitwise_{kind}")
    if not kind.endswith("shift"):
        return compute(a, b)
    # PyTorch shifts every bit out if the amount is negative or too large. ExecuTorch leaves that undefined.
    amount = b.clamp(0, 8 * a.dtype.itemsize - 1)
    emptied = (a < 0).to(a.dtype) * -1 if kind == "right_shift" and a.dtype.is_signed else torch.zeros_like(a)
    return torch.where(amount == b, compute(a, amount), emptied)


def pin(x: Tensor, *, bits: int, scale: float, zero_point: int, low: int, high: int) -> Tensor:
    exact = x.clamp((low - zero_point) * scale, (high - zero_point) * scale)
    return exact + ((exact * (1 / scale)).round() * scale - exact).detach()  # gradients pass the rounding


def pad(x: Tensor, *, before: Any, after: Any, value: float) -> Tensor:
    pairs = list(zip(before, after, strict=True))
    amounts = [max(amount, 0) for pair in reversed(pairs) for amount in pair]
    x = F.pad(x, amounts, value=value if x.is_floating_point() else int(value))
    # ExecuTorch's kernel cannot crop.
    return x[tuple(slice(-first if first < 0 else None, last if last < 0 else None) for first, last in pairs)]


def upsample(x: Tensor, *, factor: int) -> Tensor:
    return x.repeat_interleave(factor, 1).repeat_interleave(factor, 2)


def interpolate(x: Tensor, *, factor: int) -> Tensor:
    return F.interpolate(x.permute(0, 3, 1, 2), scale_factor=factor, mode="bilinear").permute(0, 2, 3, 1)


def gather(table: Tensor, index: Tensor) -> Tensor:
    if len(table) == 1:
        return table[0].index_select(0, index[0])[None]
    return table.gather(1, index.long()[..., None].expand(-1, -1, table.shape[2]))


def reduce(x: Tensor, *, axis: int, kind: str) -> Tensor:
    if kind == "sum" and not x.is_floating_point():  # ExecuTorch's sum kernel adds integers as floats
        return x.cumsum(axis, dtype=x.dtype).narrow(axis, x.shape[axis] - 1, 1)
    if kind == "sum":
        return x.sum(axis, True, dtype=x.dtype)
    return {"mean": torch.mean, "max": torch.amax, "min": torch.amin}[kind](x, axis, True)  # type: ignore[operator]


_FUNCTIONS: dict[type, Callable[..., Tensor]] = {
    ops.Add: torch.add,
    ops.Sub: torch.sub,
    ops.Mul: torch.mul,
    ops.Maximum: torch.maximum,
    ops.Minimum: torch.minimum,
    ops.Compare: lambda a, b, kind: getattr(torch, kind)(a, b),
    ops.Bitwise: bitwise,
    ops.IntDiv: int_div,
    ops.Abs: torch.abs,
    ops.Clamp: lambda x, low, high: x.clamp(low, high),
    ops.Pin: pin,
    ops.Select: torch.where,
    ops.Conv: conv,
    ops.MaxPool: max_pool,
    ops.MatMul: torch.bmm,
    ops.Attend: lambda scores, values: scores.softmax(-1) @ values,
    ops.Softmax: lambda x, axis: x.softmax(axis),
    ops.Norm: norm,
    ops.Reverse: lambda x, axis: x.flip(axis),
    ops.Reduce: reduce,
    ops.Slice: lambda x, axis, start, stop: x.narrow(axis, start, stop - start),
    ops.Concat: lambda *parts, axis: torch.cat(parts, axis),
    ops.Transpose: lambda x, order: x.permute(order),
    ops.Pad: pad,
    ops.Upsample: upsample,
    ops.Interpolate: interpolate,
    ops.Gather: gather,
}


def meaning(op: Any) -> Callable[..., Any]:
    """`op` as a function of tensors."""
    if isinstance(op, ops.Aten):
        return parse_call(op.call)
    if type(op) in _FUNCTIONS:
        return partial(_FUNCTIONS[type(op)], **op.settings)
    dims = shape(op.result)
    dtype = torch.float32 if is_quantized(op.result) else torch_dtype(element(op.result))

    def converted(x: Tensor) -> Tensor:
        return x if x.dtype == dtype else x.to(dtype)

    match op:
        case ops.Reshape():
            return lambda x: x.reshape(dims)
        case ops.Broadcast():
            return lambda x: x.expand(dims)
        case ops.Cast():
            return converted
        case ops.Round(kind=kind):
            return converted if kind == "trunc" else lambda x: converted(getattr(torch, kind)(x))
        case ops.ArgMax(axis=axis):
            exact = is_integer(op.x) and element(op.x) == "i1"
            return lambda x: converted((x.to(torch.uint8) if exact else x).argmax(axis, True))
    raise NotImplementedError(f"'{op.name}' cannot be run by the interpreter")
