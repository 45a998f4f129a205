"""Makes a failing graph smaller for as long as it fails in the same way."""

import re
from dataclasses import replace

import torch

from random_graphs.checks import failure_of
from random_graphs.graph import Graph, is_input


def _smaller(graph):
    values = graph.values(graph.sample(0))
    computed = [name for name, line in graph.lines.items() if not is_input(line)]
    yield graph.pruned()
    for name in computed:
        yield Graph(graph.lines, (name,)).pruned()
    for name in graph.outputs if len(graph.outputs) > 1 else ():
        yield Graph(graph.lines, tuple(other for other in graph.outputs if other != name)).pruned()
    for name in reversed([name for name in computed if name not in graph.outputs]):
        x = values[name]
        low, high = (float(f"{end:.3g}") if x.is_floating_point() else int(end) for end in (x.min(), x.max()))
        dtype = "" if x.dtype == torch.float32 else f", {x.dtype}"
        yield Graph(graph.lines | {name: f"given(1, {tuple(x.shape)}, {low}, {high}{dtype})"}, graph.outputs).pruned()
        for operand in graph.operands(name)[:1]:
            lines = {key: re.sub(rf"\b{name}\b", operand, line) for key, line in graph.lines.items()}
            yield Graph(lines, graph.outputs).pruned()


def _renamed(graph):
    names = {name: f"v{number}" for number, name in enumerate(graph.lines)}
    return Graph.parse(re.sub(r"\w+", lambda word: names.get(word[0], word[0]), str(graph)))


def shrink(case, failure, most_compiles=25):
    tried = {str(case.graph)}
    pending = _smaller(case.graph)
    while len(tried) <= most_compiles and (graph := next(pending, None)):
        if str(graph) not in tried and graph.is_tame([graph.sample(number) for number in range(case.samples)]):
            tried.add(str(graph))
            found, _ = failure_of(replace(case, graph=graph))
            if found and found.kind == failure.kind:
                case, failure, pending = replace(case, graph=graph), found, _smaller(graph)
    return replace(case, graph=_renamed(case.graph)), failure
