"""The one rewrite engine. A rule builds a replacement, declines with None, or refuses with a reason."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, get_type_hints

from torch_mlir import ir

from torch_ethos_dialect.base import OpError as OpError
from torch_ethos_dialect.base import built
from torch_ethos_dialect.graph import Source, body, cpu_reason, functions, is_unused, keep_on_cpu, producer

Rule = TypeVar("Rule", bound=Callable[..., Any])


class Refusal(Exception):
    """Why a rule cannot take an operator. If no other rule does, the operator stays on the CPU with this reason."""


def require(holds: object, reason: str) -> None:
    if not holds:
        raise Refusal(reason)


@contextmanager
def building_before(op: ir.OpView) -> Iterator[None]:
    """Builds in front of `op` with its location, and adds that location to any exception."""
    with ir.InsertionPoint(op), op.location:
        try:
            yield
        except (Refusal, OpError):
            raise
        except Exception as error:
            error.add_note(f"at '{op.name}' from {Source.at(op.location)}")
            raise


def erase_unused(block: ir.Block) -> None:
    for op in reversed(list(block)):
        if is_unused(op):
            op.erase()


class Rules:
    """A set of rules, and the decorator that adds one.

    A rule's first annotation says which operators it looks at. A second parameter receives the pass's context.
    """

    def __init__(self, *included: Rules) -> None:
        self._included = included
        self._own: list[tuple[Any, bool, Callable[..., Any]]] = []

    def __call__(self, rule: Rule) -> Rule:
        first, *others = inspect.signature(rule).parameters
        self._own.append((get_type_hints(rule)[first], bool(others), rule))
        return rule

    def _all(self) -> list[tuple[Any, bool, Callable[..., Any]]]:
        return [entry for rules in self._included for entry in rules._all()] + self._own

    def apply(self, module: ir.Operation, context: object = None) -> None:
        """Rewrites every function until no rule applies."""
        for function in functions(module):
            driver = _Driver(self._all(), context)
            erase_unused(body(function))
            while driver.sweep(body(function)):
                pass


class _Driver:
    def __init__(self, rules: list[tuple[Any, bool, Callable[..., Any]]], context: object) -> None:
        self.rules, self.context = rules, context
        self.by_type: dict[type, list[tuple[bool, Callable[..., Any]]]] = {}
        self.pending: dict[ir.OpView, None] = {}  # a stack with quick removal

    def sweep(self, block: ir.Block) -> bool:
        """Visits each operator in order, and what a rule builds straight away."""
        changed = False
        self.pending = dict.fromkeys(reversed(list(block)))
        while self.pending:
            changed |= self._visit(self.pending.popitem()[0])
        return changed

    def _visit(self, op: ir.OpView) -> bool:
        kind = type(op)
        if kind not in self.by_type:
            self.by_type[kind] = [(flag, rule) for wanted, flag, rule in self.rules if issubclass(kind, wanted)]
        if not self.by_type[kind] or cpu_reason(op):
            return False
        reason = None
        for wants_context, rule in self.by_type[kind]:
            new: list[ir.OpView] = []
            token = built.set(new)
            try:
                with building_before(op):
                    replacement = rule(op, self.context) if wants_context else rule(op)
            except Refusal as refusal:
                replacement, reason = None, reason or str(refusal)
            finally:
                built.reset(token)
            if replacement is not None and replacement != op.result:
                assert replacement.type == op.result.type, f"{rule.__name__}: {replacement.type} for {op.result.type}"
                op.result.replace_all_uses_with(replacement)
                self.pending.update(dict.fromkeys(reversed(new)))
                self._erase_if_unused([*new, op])
                return True
            self._erase_if_unused(new)
        if reason:
            keep_on_cpu(op, reason)
        return False

    def _erase_if_unused(self, ops: list[ir.OpView]) -> None:
        candidates = dict.fromkeys(ops)
        while candidates:
            op = candidates.popitem()[0]
            if is_unused(op):
                candidates.update(dict.fromkeys(source for source in map(producer, op.operands) if source is not None))
                self.pending.pop(op, None)
                op.erase()
