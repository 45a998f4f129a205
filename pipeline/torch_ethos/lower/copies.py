"""Where Vela would run a table or a copy as a pooling, an elementwise operator does it in half the cycles or less."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

from torch_ethos.lower import tosa
from torch_ethos.target import Target
from torch_ethos_dialect.graph import has_one_user, producer
from torch_ethos_dialect.rewrite import Rules
from torch_ethos_dialect.types import Value, size

rules = Rules()


def _is_fresh(x: Value, *kinds: str) -> bool:
    """Whether the operator that computes `x` can take more work, or write it elsewhere."""
    return has_one_user(x) and tosa.is_a(producer(x), *kinds)


def _wants_a_copy(op: Any, x: Value, target: Target) -> bool:
    if size(x) < 256 or str(x.type.element_type) not in ("i8", "i16") or tosa.is_a(producer(x), "const"):
        return False
    if tosa.is_a(op, "table"):
        return target.is_u85 and not _is_fresh(x, "rescale", "max_pool2d")
    return not _is_fresh(x, "rescale", "clamp", "table", "max_pool2d", "resize", "reshape", "identity")


@rules
def copy_by_element(op: ir.OpView, target: Target) -> Value | None:
    if not tosa.is_a(op, "table", "concat"):
        return None
    copies = {index: tosa.copy(x) for index, x in enumerate(op.operands) if _wants_a_copy(op, x, target)}
    if not copies:
        return None
    clone = op.clone()
    for index, copy in copies.items():
        clone.operands[index] = copy
    return clone.result
