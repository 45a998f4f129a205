"""The captured model as a flat function: tensors and state in, tensors and state out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree

from torch_ethos.interface import Interface, Slot


@dataclass(frozen=True)
class Captured:
    graph: fx.GraphModule  # takes the input tensors and then the state, returns the outputs and then the state
    interface: Interface
    state: dict[str, Tensor]  # the first value of each buffer that the model updates


def flatten(program: ExportedProgram) -> Captured:
    """Makes weights into attributes, and buffers that the model updates into inputs and outputs."""
    signature, stored = program.graph_signature, program.state_dict | program.constants
    placeholders = dict(zip(program.graph.find_nodes(op="placeholder"), signature.input_specs, strict=True))
    results = list(zip(program.graph.output_node().args[0], signature.output_specs, strict=True))
    outputs = [node for node, spec in results if spec.kind == OutputKind.USER_OUTPUT]
    updates = {spec.target: node for node, spec in results if spec.kind == OutputKind.BUFFER_MUTATION}
    updates_by_node = {node: updates[spec.target] for node, spec in placeholders.items() if spec.target in updates}
    live = _needed_for([node for node in outputs if isinstance(node, fx.Node)], updates_by_node)

    inputs = [node for node, spec in placeholders.items() if spec.kind == InputKind.USER_INPUT]
    states = [node for node in updates_by_node if node in live]
    graph, weights, copies = fx.Graph(), {}, {}
    for node in [*filter(_is_tensor, inputs), *states]:
        copies[node] = graph.node_copy(node)
    for node in (node for node in program.graph.nodes if node in live and node not in copies):
        if node.op == "placeholder":
            weights[node.name] = stored[placeholders[node].target].detach().cpu()
            copies[node] = graph.get_attr(node.name)
            copies[node].meta = node.meta
        else:
            if node.op == "get_attr":
                weights[node.target] = getattr(program.graph_module, node.target)
            copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output([copies[node] for node in [*filter(_is_tensor, outputs), *map(updates_by_node.__getitem__, states)]])

    interface = Interface(
        [_slot(node.name, node) for node in inputs],
        [_slot(name, node) for name, node in zip(_leaf_names(program.call_spec.out_spec), outputs, strict=True)],
        program.call_spec.in_spec,
        program.call_spec.out_spec,
    )
    names = [str(placeholders[node].target) for node in states]
    return Captured(fx.GraphModule(weights, graph), interface, {name: stored[name].detach().clone() for name in names})


def _is_tensor(node: Any) -> bool:
    return isinstance(node, fx.Node) and isinstance(node.meta.get("val"), Tensor)


def _needed_for(outputs: list[fx.Node], updates: dict[fx.Node, fx.Node]) -> set[fx.Node]:
    """What the outputs depend on, in this call or, through the state, in earlier ones."""
    live, pending = set(), list(outputs)
    while pending:
        if (node := pending.pop()) not in live:
            live.add(node)
            pending += [*node.all_input_nodes, *([updates[node]] if node in updates else [])]
    return live


def _slot(name: str, node: Any) -> Slot:
    value = node.meta.get("val") if isinstance(node, fx.Node) else node
    if isinstance(value, torch.Tensor) and node.target == torch.ops.aten.cat.default:
        axis = [*node.args, 0][1] % value.ndim
        sizes = tuple(part.meta["val"].shape[axis] for part in node.args[0] if part.meta["val"].numel())
        return Slot(name, tuple(value.shape), value.dtype, part_axis=axis, part_sizes=sizes)
    if isinstance(value, torch.Tensor):
        return Slot(name, tuple(value.shape), value.dtype)
    return Slot(name, constant=value)


def _leaf_names(spec: pytree.TreeSpec) -> list[str]:
    tree = pytree.tree_unflatten(range(spec.num_leaves), spec)
    return [f"output{pytree.keystr(path)}" for path, _ in pytree.tree_flatten_with_path(tree)[0]]
