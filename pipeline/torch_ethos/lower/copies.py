"""Where Vela would run a table or a copy as a pooling, an elementwise operator does it in half the cycles or less."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

from torch_ethos.lower import tosa
from torch_ethos.target import Target
from torch_ethos_dialect.graph import has_one_user, producer, users
from torch_ethos_dialect.rewrite import Rules
from torch_ethos_dialect.types import Value, element, shape, size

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


@rules
def keep_a_narrowing_layer_in_its_cascade(op: ir.OpView, target: Target) -> Value | None:
    """Ethos-U85 would chain a residual addition onto the layer, which Vela then cannot run in stripes."""
    if not target.is_u85 or not tosa.is_a(op, "rescale") or element(op.result) != "i32":
        return None
    narrow = producer(op.operands[0])
    layer = producer(narrow.operands[0]) if tosa.is_a(narrow, "rescale") else None
    if layer is None or not tosa.is_a(layer, "conv2d") or not all(tosa.is_a(user, "add") for user in users(op.result)):
        return None
    if size(layer.operands[0]) < max(2**18, 3 * size(op.result)) or shape(op.result)[1] < 8:
        return None
    copy, clone = tosa.copy(op.operands[0]), op.clone()
    clone.operands[0] = copy
    return clone.result
