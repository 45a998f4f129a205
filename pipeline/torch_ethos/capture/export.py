"""`torch.export`, and the decompositions that leave only operators with a rule, or with a CPU kernel."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram

from torch_ethos.capture.decompositions import DECOMPOSITIONS
from torch_ethos.capture.sources import is_users_file, source_of
from torch_ethos.errors import CompileError

_aten = torch.ops.aten
_ASSERTIONS = (_aten._assert_scalar.default, _aten.sym_constrain_range_for_size.default)


@contextmanager
def _in_eval_mode(model: torch.nn.Module) -> Iterator[None]:
    """Sets the flags directly: `eval()` may be overridden, and PT2E's modules refuse it."""
    training = [module for module in model.modules() if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True


@contextmanager
def _without_fused_attention() -> Iterator[None]:
    """Under `no_grad`, PyTorch's transformer layers would turn into operators that have no decomposition."""
    enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(enabled)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except CompileError:
        raise
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users_file(frame.filename)]
        place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
        cause = next(iter(str(error).strip().splitlines()), "")
        raise CompileError(
            f"torch.export cannot capture the model{place}: {type(error).__name__}: {cause}\n"
            "Check that the model runs on the first sample, and that no branch or shape depends on a tensor's values."
        ) from error


def export(
    model: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], watcher: AbstractContextManager[Any]
) -> ExportedProgram:
    with _in_eval_mode(model), _without_fused_attention(), _explained(), watcher:
        return torch.export.export(model, args, kwargs)


def decompose(program: ExportedProgram, whole: Collection[str]) -> ExportedProgram:
    """A functional copy of `program` in core ATen, but for the operators named in `whole`."""
    _refuse_dynamic_shapes(program, numbers=False)
    table: dict[Any, Callable[..., Any]] = {
        operator: function
        for operator, function in torch.export.default_decompositions().items()
        if not {str(operator), str(getattr(operator, "overloadpacket", ""))} & {*whole}
    }
    with _explained():
        functional = program.run_decompositions(table | DECOMPOSITIONS)
    _index_by_tensors(functional.graph)
    _refuse_dynamic_shapes(functional, numbers=True)
    return functional


def _index_by_tensors(graph: fx.Graph) -> None:
    """`torch.export` makes an index without axes into a Python number, as in `table[x.argmax()]`. This undoes that."""
    for node in graph.find_nodes(op="call_function", target=_aten.select.int):
        x, axis, index = node.args
        if isinstance(index, fx.Node) and index.target in (_aten._local_scalar_dense.default, _aten.item.default):
            node.target, node.args = _aten.index.Tensor, (x, [*[None] * (axis % x.meta["val"].ndim), index.args[0]])
    for node in reversed(list(graph.nodes)):  # the numbers, and the assertions on their range
        is_number = isinstance(node.meta.get("val"), torch.SymInt | torch.SymBool) and node.op == "call_function"
        if not node.users and (is_number or node.target in _ASSERTIONS):
            graph.erase_node(node)


def _refuse_dynamic_shapes(program: ExportedProgram, numbers: bool) -> None:
    for node in program.graph.nodes:
        for value in torch.utils._pytree.tree_leaves(node.meta.get("val")):
            is_number = isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool)
            if (is_number and (numbers or node.op == "placeholder")) or (
                isinstance(value, torch.Tensor) and not all(isinstance(n, int) for n in value.shape)
            ):
                if node.op == "placeholder":
                    raise CompileError(
                        f"input {node.name!r} has a dynamic shape, and an Ethos-U program has fixed ones. "
                        "Export the model without dynamic_shapes."
                    )
                raise CompileError(
                    f"{node.target} in {source_of(node)} gives a dynamic shape or number, which depends on the data. "
                    "Use a form with fixed shapes, such as torch.where or topk, or do this step outside the model."
                )
