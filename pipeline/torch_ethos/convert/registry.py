"""Which rule converts which ATen operator."""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from torch_ethos_dialect.types import Ints

Function = TypeVar("Function", bound=Callable[..., Any])


class Call(NamedTuple):
    """What a rule may ask to know, by a keyword parameter `call`: its operator, and its first result's type."""

    operator: Any
    shape: Ints
    element: str

    @property
    def name(self) -> str:
        return str(self.operator).split(".")[1]


class Conversion(NamedTuple):
    rule: Callable[..., Any]
    wants_call: bool


_CONVERSIONS: dict[str, Conversion] = {}


def converts(*operators: Any) -> Callable[[Function], Function]:
    """Registers a rule for operators named like `relu`, `add.Tensor` or `my_library::my_op`, or given as objects.

    A rule has the operator's signature, with `Value`s for tensors. It builds npu operators and returns the
    result, or raises `Refusal`. Of several results, it may give None for those that it cannot compute.
    """

    def register(rule: Function) -> Function:
        for operator in operators:
            name = f"aten::{operator}" if isinstance(operator, str) and "::" not in operator else str(operator)
            _CONVERSIONS[name.replace("::", ".")] = Conversion(rule, "call" in inspect.signature(rule).parameters)
        return rule

    return register


@cache
def conversions() -> dict[str, Conversion]:
    """Every rule, by its operator's name. A user's rule goes before ours."""
    users = dict(_CONVERSIONS)
    for module in pkgutil.iter_modules(import_module("torch_ethos.convert").__path__):
        import_module(f"torch_ethos.convert.{module.name}")
    _CONVERSIONS.update(users)
    return _CONVERSIONS


def conversion_for(operator: Any) -> Conversion | None:
    return conversions().get(str(operator)) or conversions().get(str(operator.overloadpacket))
