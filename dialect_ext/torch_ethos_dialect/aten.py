"""ATen calls as text, such as `aten.topk.default(v0, 32, -1, True, True)`. The text is parsed, never executed."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import torch

from torch_ethos_dialect.types import DTYPE_NAMES, Element, Value, dtype_name

ELEMENTS = {getattr(torch, name): kind for kind, name in DTYPE_NAMES.items()}
_NAMED = (torch.dtype, torch.memory_format, torch.layout)


def torch_dtype(kind: Element) -> torch.dtype:
    return getattr(torch, dtype_name(kind))


def find_operator(name: str) -> Any:
    """`aten.add.Tensor` as PyTorch's object. Without an overload, the default one."""
    return reduce(getattr, [*name.split("."), "default"][:3], torch.ops)


def spell_call(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[str, list[Value]]:
    """The call's text, and the values that it names v0, v1 and so on."""
    operands: list[Value] = []

    def spell(argument: Any) -> str:
        if isinstance(argument, Value):
            operands.append(argument)
            return f"v{len(operands) - 1}"
        if isinstance(argument, list | tuple):
            return f"[{', '.join(map(spell, argument))}]"
        return repr(str(argument) if isinstance(argument, torch.device) else argument)

    arguments = [*map(spell, args), *(f"{key}={spell(argument)}" for key, argument in kwargs.items())]
    return f"{operator}({', '.join(arguments)})", operands


def parse_call(text: str) -> Callable[..., Any]:
    """The call as a function of its operands."""
    call = ast.parse(text, mode="eval").body
    if not isinstance(call, ast.Call):
        raise ValueError(f"not an ATen call: {text}")
    operator = find_operator(ast.unparse(call.func))

    def read(node: ast.expr, operands: Sequence[torch.Tensor]) -> Any:
        match node:
            case ast.Name(id=name):
                return operands[int(name[1:])] if name.startswith("v") else float(name)
            case ast.UnaryOp(op=ast.USub(), operand=inner):
                return -read(inner, operands)
            case ast.List(elts=items):
                return [read(item, operands) for item in items]
            case ast.Attribute(attr=name) if isinstance(getattr(torch, name), _NAMED):
                return getattr(torch, name)
        return ast.literal_eval(node)

    def run(*operands: torch.Tensor) -> Any:
        keywords = {str(keyword.arg): read(keyword.value, operands) for keyword in call.keywords}
        return operator(*(read(argument, operands) for argument in call.args), **keywords)

    return run
