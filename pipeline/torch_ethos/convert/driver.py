"""Walks a torch-dialect function, and folds, converts or keeps each ATen call."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch_mlir import ir
from torch_mlir.extras.fx_importer import TORCH_DTYPE_TO_INT

from torch_ethos.convert.operands import tensor_of, value_of
from torch_ethos.convert.pointwise import as_map
from torch_ethos.convert.registry import Call, conversion_for, conversions
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.aten import find_operator, spell_call
from torch_ethos_dialect.base import create
from torch_ethos_dialect.graph import body, functions, is_constant, keep_on_cpu, producer, terminator, update_signature
from torch_ethos_dialect.rewrite import OpError, Refusal, building_before, erase_unused, require
from torch_ethos_dialect.types import Ints, Value, dtype_name, element, is_float, shape, size, tensor_type

_DTYPES = {number: dtype for dtype, number in TORCH_DTYPE_TO_INT.items()}
_MEANINGLESS = ("layout", "device", "pin_memory", "memory_format")  # every tensor is dense, contiguous and here


def convert_module(module: ir.Operation) -> None:
    conversions()  # loading the rules registers the operators of other libraries that they convert
    for function in functions(module):
        block = body(function)
        old, returned = list(block)[:-1], terminator(block)
        if not any(_is_torch(value) for value in [*block.arguments, *returned.operands]):
            continue
        values: dict[Value, Any] = {}
        for argument in block.arguments:
            argument.set_type(tensor_type(*_type_of(argument)))
            values[argument] = argument
        for op in old:
            with building_before(op):
                values.update(zip(op.results, _convert(op, [values[operand] for operand in op.operands]), strict=True))
        with building_before(returned):
            create("func.return", [values[operand] for operand in returned.operands], [])
        for op in reversed([*old, returned]):
            op.erase()
        erase_unused(block)
        update_signature(function)


def _is_torch(value: Value) -> bool:
    return str(value.type).startswith("!torch.")


def _type_of(value: Value) -> tuple[Ints, str]:
    dims, kind = str(value.type).removeprefix("!torch.vtensor<[").removesuffix(">").split("],")
    return tuple(int(n) for n in dims.split(",") if n), kind.replace("si", "i")


def _convert(op: Any, operands: list[Any]) -> list[Any]:
    match name := op.operation.name:
        case "torch.constant.none":
            return [None]
        case "torch.constant.int" | "torch.constant.float" | "torch.constant.bool" | "torch.constant.str":
            return [op.attributes["value"].value]
        case "torch.constant.device" | "torch.prim.NumToTensor.Scalar" | "torch.aten.Int.bool":
            return operands or [None]
        case "torch.aten.Int.bool" if isinstance(operands[0], bool):
            return [int(operands[0])]
        case "torch.vtensor.literal":
            return [build.const(np.asarray(op.attributes["value"]))]
        case "torch.prim.ListConstruct" | "torch.prim.TupleConstruct":
            return [operands]
        case "torch.prim.ListUnpack":
            return list(operands[0])
        case "torch.prims.convert_element_type":
            return [build.cast(operands[0], _type_of(op.result)[1])]
    name = op.attributes["name"].value if name == "torch.operator" else name
    try:
        operator = find_operator(name.removeprefix("torch."))
    except AttributeError:
        raise OpError(f"PyTorch does not know {name}; import the library that defines it", op.location) from None
    if len(op.results) == 1 and "list" in str(op.result.type):
        unpack = next((use.owner for use in op.result.uses), None)
        return [_call(operator, operands, list(unpack.results)) if unpack is not None else []]
    return _call(operator, operands, list(op.results)) if len(op.results) else []


def _call(operator: Any, operands: list[Any], results: list[Value]) -> list[Any]:
    if not all(str(result.type).startswith("!torch.vtensor") for result in results):
        raise OpError(
            f"{operator} gives a Python value that depends on the data; keep it a tensor", results[0].location
        )
    types = [_type_of(result) for result in results]
    arguments = [_read(*pair) for pair in zip(operator._schema.arguments, operands, strict=True)]
    if torch.Tag.nondeterministic_seeded in operator.tags and not conversion_for(operator):
        raise OpError(f"{operator} draws random numbers; pass them to the model as an input", results[0].location)
    if all(0 in dims for dims, _ in types) or "empty" in str(operator):
        return [build.const(np.zeros(dims), "f32" if kind == "bf16" else kind) for dims, kind in types]
    tensors = [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, Value)]
    if all(is_constant(tensor) or size(tensor) == 0 for tensor in tensors) or str(operator).startswith(_SHAPE_ONLY):
        args, kwargs = _split(operator, tree_map_only(Value, tensor_of, arguments))
        return [value_of(tensor) for tensor in tree_leaves(operator(*args, **kwargs))]
    try:
        return _by_rule(operator, arguments, types, [next(iter(r.uses), None) is not None for r in results])
    except Refusal as refusal:
        text, inputs = spell_call(operator, *_split(operator, arguments))
        kept = ops.Aten.with_types(inputs, [tensor_type(*kind) for kind in types], call=text)
        keep_on_cpu(kept, str(refusal))
        return list(kept.results)
    except Exception as error:
        if not (conversion := conversion_for(operator)) or conversion.rule.__module__.startswith("torch_ethos."):
            raise
        message = f"your rule for {operator} failed: {type(error).__name__}: {error}"
        raise OpError(message, results[0].location) from error


_SHAPE_ONLY = ("aten.full_like", "aten.zeros_like", "aten.ones_like", "aten.new_", "aten.fill.Scalar")


def _by_rule(operator: Any, arguments: list[Any], types: list[tuple[Ints, str]], used: list[bool]) -> list[Any]:
    """Rules see every float as f32, whatever width the model gives it."""
    arguments = tree_map_only(Value, _as_float32, arguments)
    call = Call(operator, types[0][0], "f32" if "float" in dtype_name(types[0][1]) else types[0][1])
    if conversion := conversion_for(operator):
        results = conversion.rule(*arguments, call=call) if conversion.wants_call else conversion.rule(*arguments)
    else:
        results = as_map(operator, *_split(operator, arguments), call)
    results = [results] if isinstance(results, Value) else list(results)
    results += [None] * (len(types) - len(results))
    require(all(r is not None or not u for r, u in zip(results, used, strict=True)), "only its first result has a rule")
    return [None if r is None else _as_type(r, *kind) for r, kind in zip(results, types, strict=True)]


def _as_float32(x: Value) -> Value:
    if element(x) == "f64" and isinstance(widened := producer(x), ops.Cast) and element(widened.x) == "f32":
        return widened.x
    return build.cast(x, "f32") if is_float(x) else x


def _as_type(value: Value, dims: Ints, kind: str) -> Value:
    """So that rules need not mind axes of size 1, nor the result's exact dtype."""
    assert size(value) == np.prod(dims, dtype=int), f"a rule gave {shape(value)} for {dims}"
    assert isinstance(element(value), str)
    return build.cast(build.reshape(value, dims), kind)


def _read(parameter: Any, operand: Any) -> Any:
    if parameter.name in _MEANINGLESS and parameter.has_default_value():
        return None
    return _DTYPES[operand] if "ScalarType" in str(parameter.real_type) and operand is not None else operand


def _split(operator: Any, arguments: list[Any]) -> tuple[list[Any], dict[str, Any]]:
    pairs = list(zip(operator._schema.arguments, arguments, strict=True))
    keywords = {p.name: a for p, a in pairs if p.kwarg_only and (a is not None or not p.has_default_value())}
    return [a for p, a in pairs if not p.kwarg_only], keywords
