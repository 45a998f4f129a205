"""Runs a function of the `npu` dialect in PyTorch.

It serves constant folding, calibration, tables and, traced, the CPU side of a program. A quantized value is
held as its stored integers: an operator dequantizes its operands, computes in floats and quantizes its result.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.ao.quantization.fx._decomposed  # registers quantized_decomposed
from torch import Tensor
from torch_mlir import ir

from torch_ethos_dialect import ops
from torch_ethos_dialect.aten import torch_dtype
from torch_ethos_dialect.graph import stored
from torch_ethos_dialect.meaning import meaning
from torch_ethos_dialect.types import Element, Quant, element

Observer = Callable[[int, Tensor], Tensor]


def quantize(real: Tensor, kind: Element) -> Tensor:
    if not isinstance(kind, Quant):
        return real
    if kind.bits > 16:
        return torch.from_numpy(kind.quantize(real.double().numpy()))
    grid = (kind.scale, kind.zero_point, *kind.limits, torch_dtype(kind))
    return torch.ops.quantized_decomposed.quantize_per_tensor.default(real, *grid)


def dequantize(integers: Tensor, kind: Element) -> Tensor:
    if not isinstance(kind, Quant):
        return integers
    if kind.channel_scales or kind.bits > 16:
        return torch.from_numpy(np.asarray(kind.dequantize(integers.numpy()), np.float32))
    grid = (kind.scale, kind.zero_point, *kind.limits, torch_dtype(kind))
    return torch.ops.quantized_decomposed.dequantize_per_tensor.default(integers, *grid)


def as_function(op: Any) -> Callable[..., Any]:
    """`op` as a function of stored tensors."""
    if isinstance(op, ops.Bitcast):
        dtype = torch_dtype(element(op.result))
        return lambda x: x if x.dtype == dtype else x.to(dtype)
    compute = map_function(op) if isinstance(op, ops.Map) else meaning(op)
    kinds, results = [element(operand) for operand in op.operands], [element(result) for result in op.results]
    only_moves = ops.moved_operands(op) and not isinstance(op, ops.Pad | ops.MaxPool)
    if not any(isinstance(kind, Quant) for kind in kinds + results) or (
        only_moves and all(element(operand) == results[0] for operand in ops.moved_operands(op))
    ):
        return compute
    return lambda *operands: quantize(compute(*map(dequantize, operands, kinds)), results[0])


def map_function(op: ops.Map) -> Callable[[Tensor], Tensor]:
    """What a map does to real numbers."""
    interpreter = Interpreter(op.body.blocks[0])
    return lambda x: interpreter(x)[0]


def sample_map(op: ops.Map, points: np.ndarray) -> np.ndarray:
    return map_function(op)(torch.tensor(points, dtype=torch.float32)).double().numpy()


def tabulate_map(op: ops.Map, knots: np.ndarray) -> np.ndarray:
    """A knot outside the function's domain takes its neighbours' value, as the NPU interpolates towards it."""
    results = sample_map(op, knots)
    known = ~np.isnan(results)
    return np.where(known, results, np.interp(knots, knots[known], results[known])) if known.any() else results


class _Step(NamedTuple):
    compute: Callable[..., Any]
    operands: list[int]
    results: list[int]
    last_uses: list[int]


class Interpreter:
    """A block, ready to run many times. It holds no reference to the IR."""

    def __init__(self, block: ir.Block, delegates: Mapping[str, Callable[..., Any]] | None = None) -> None:
        """`delegates` computes each `npux.delegate`, by its callee."""
        numbers = number_values(block)
        *body, returned = list(block)
        self.constants: dict[int, Tensor] = {}
        for outer in {v for op in block for v in op.operands} - numbers.keys():  # CSE shares a map's scalars
            self.constants[numbers.setdefault(outer, len(numbers))] = torch.from_numpy(stored(outer).copy())
        self._returned = [numbers[operand] for operand in returned.operands]
        self._steps: list[_Step] = []
        needed = set(self._returned)
        for op in reversed(body):
            operands, results = [numbers[v] for v in op.operands], [numbers[v] for v in op.results]
            if isinstance(op, ops.Const):
                values = torch.from_numpy(stored(op.result).copy())
                # NumPy gives an empty array strides of 0, which ExecuTorch refuses.
                self.constants[results[0]] = values if values.numel() else values.new_zeros(values.shape)
                continue
            compute = (delegates or {})[op.callee] if isinstance(op, ops.Delegate) else as_function(op)
            self._steps.append(_Step(compute, operands, results, list(set(operands) - needed)))
            needed.update(operands)
        self._steps.reverse()

    def __call__(self, *inputs: Tensor, observe: Observer = lambda number, tensor: tensor) -> list[Tensor]:
        """`observe` sees each computed value with its number from `number_values`, and may replace it."""
        values = self.constants | {number: observe(number, tensor) for number, tensor in enumerate(inputs)}
        for step in self._steps:
            results = step.compute(*(values[number] for number in step.operands))
            for number, tensor in zip(step.results, [results] if isinstance(results, Tensor) else results, strict=True):
                values[number] = observe(number, tensor)
            for number in step.last_uses:
                del values[number]
        return [values[number] for number in self._returned]


def number_values(block: ir.Block) -> dict[ir.Value, int]:
    values: Sequence[ir.Value] = [*block.arguments, *(result for op in block for result in op.results)]
    return {value: number for number, value in enumerate(values)}
