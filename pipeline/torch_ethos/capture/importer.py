"""torch-mlir's FxImporter, made quick on weights and exact on locations."""

from __future__ import annotations

from typing import Any

import torch
from torch import fx
from torch_mlir import ir
from torch_mlir.extras.fx_importer import FxImporter, FxImporterHooks, GraphNodeImporter

from torch_ethos.capture.graph import Captured
from torch_ethos.capture.sources import source_of
from torch_ethos.errors import CompileError
from torch_ethos_dialect.aten import ELEMENTS
from torch_ethos_dialect.build import dense
from torch_ethos_dialect.state import set_initial_state


def _numpy(tensor: torch.Tensor) -> Any:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).resolve_conj().resolve_neg().numpy()


class _DenseLiterals(FxImporterHooks):
    def resolve_literal(self, importer: GraphNodeImporter, literal: Any, info: Any = None) -> ir.Value | None:
        """The stock importer goes through Python lists, and gives attributes that cannot be read back."""
        if not isinstance(literal, torch.Tensor):
            return None
        values = ir.DenseElementsAttr.get(_numpy(literal.contiguous()), signless=False)
        kind = ir.Type.parse(f"!torch.vtensor<{list(literal.shape)},{values.type.element_type}>")
        return ir.Operation.create("torch.vtensor.literal", [kind], attributes={"value": values}).result


class _LocatingImporter(GraphNodeImporter):
    def _import_argument(self, loc: ir.Location, arg: Any, expected_jit_type: Any = None) -> ir.Value:
        """The stock importer fails on a weight's second use."""
        if isinstance(arg, fx.Node) and arg.op == "get_attr":
            return self.resolve_node_value(arg)
        return super()._import_argument(loc, arg, expected_jit_type)

    def resolve_node_value(self, node: fx.Node, result_index: int = 0) -> ir.Value:
        """The stock importer fails on a weight in a list."""
        if node.op == "get_attr" and (node, 0) not in self._v:
            with ir.Location.unknown():
                self.bind_node_value(node, self._import_literal(getattr(node.graph.owning_module, str(node.target))))
        return super().resolve_node_value(node, result_index)

    def _import_torch_op_overload(self, loc: ir.Location, node: fx.Node, *others: Any) -> None:
        try:
            super()._import_torch_op_overload(source_of(node).location(), node, *others)
        except Exception as error:
            raise CompileError(f"{node.target} in {source_of(node)} cannot be imported: {error}") from error


def _is_plain(tensor: torch.Tensor) -> bool:
    return tensor.is_contiguous() and not tensor.storage_offset()


def import_graph(captured: Captured) -> ir.Module:
    """Needs a current context."""
    for node in captured.graph.graph.nodes:
        for value in torch.utils._pytree.tree_leaves(node.meta.get("val")):
            if isinstance(value, torch.Tensor) and (value.dtype not in ELEMENTS or value.layout != torch.strided):
                raise CompileError(
                    f"{node.name} in {source_of(node)} is a {value.dtype} tensor with the layout {value.layout}. "
                    "Only dense tensors of real numbers, integers and booleans can be compiled."
                )
        if node.target == torch.ops.aten.as_strided.default and not _is_plain(node.args[0].meta["val"]):
            raise CompileError(
                f"as_strided in {source_of(node)} reads the memory of a view. Call .contiguous() on its input first."
            )
        if isinstance(node.target, torch._ops.HigherOrderOperator):
            raise CompileError(
                f"{node.target} in {source_of(node)} is control flow, which an Ethos-U program cannot hold. "
                "Compute both sides and choose with torch.where, or unroll the loop."
            )
    importer = FxImporter(context=ir.Context.current, hooks=_DenseLiterals(), graph_node_importer_cls=_LocatingImporter)
    function = importer.import_stateless_graph(captured.graph.graph)
    set_initial_state(function, {name: dense(_numpy(tensor)) for name, tensor in captured.state.items()})
    return importer.module
