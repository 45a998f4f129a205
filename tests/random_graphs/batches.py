"""A compile has a fixed cost, so a few independent graphs share one, side by side in a model."""

from dataclasses import replace
from unittest import mock

from helpers import U55, U85
from random_graphs.checks import Case, failure_of
from random_graphs.generator import generate
from random_graphs.graph import Graph
from torch_ethos.emulator.check import SelfCheck

GRAPHS = 6  # in a batch
TARGETS = (U85, U55)  # the seeds take them in turn
_PRECISIONS = ("int8", "int16", "int8", "auto", "int8")


def run_batch(seed):
    """The counts, and each case that fails, with its failure."""
    empty = Case(None, TARGETS[seed % 2], _PRECISIONS[seed // 2 % len(_PRECISIONS)])
    graphs = [generate(GRAPHS * seed + index, empty.samples) for index in range(GRAPHS)]
    counts, failures = {"graphs": GRAPHS, f"graphs for {empty.target}": GRAPHS, "models": 0}, []

    def attempt(graphs):
        case = replace(empty, graph=Graph.side_by_side(graphs))
        with mock.patch.object(SelfCheck, "culprit", return_value=("an operator", "the graph")):  # a slow search
            failure, checked = failure_of(case)
        checked["graphs emulated"] = len(graphs) * checked.pop("emulated", 0)
        for name, count in {"models": 1, **checked, "graphs right": 0 if failure else len(graphs)}.items():
            counts[name] = counts.get(name, 0) + count
        if failure:
            known = len(failures)
            if len(graphs) > 1:
                blamed = [graph for graph in graphs if failure.output in graph.outputs] or graphs[: len(graphs) // 2]
                attempt(blamed)
                attempt([graph for graph in graphs if graph not in blamed])
            if len(failures) == known:
                failures.append((case, failure))

    attempt(graphs)
    return counts, failures
