"""A slice of what `scripts/fuzz` runs, the graphs on which it found faults, and proof that its checks can fail."""

import pytest

from helpers import U85
from random_graphs.batches import GRAPHS, run_batch
from random_graphs.checks import Case, check, failure_of
from random_graphs.found import FOUND
from random_graphs.generator import generate
from random_graphs.graph import Graph
from random_graphs.shrinker import shrink
from torch_ethos.lower import rescales
from torch_ethos.optimize.affine import Affine


@pytest.mark.parametrize("seed", range(8))
def test_random_graphs_are_right(seed):
    counts, failures = run_batch(seed)
    assert [f"{failure}\n{case.graph}" for case, failure in failures] == []
    assert counts["graphs right"] == GRAPHS


@pytest.mark.parametrize("name", FOUND)
def test_a_fault_that_was_found_stays_fixed(name):
    text, *settings = FOUND[name]
    assert check(Case(Graph.parse(text), *settings))["outputs"]


def test_a_seed_gives_one_graph_whose_text_can_be_read_back():
    graph = generate(7, samples=1)
    assert Graph.parse(str(graph)) == graph == generate(7, samples=1) != generate(8, samples=1)


def test_a_slightly_wrong_rewrite_is_found_and_shrunk(monkeypatch):
    by_channel = Affine.by_channel
    monkeypatch.setattr(Affine, "by_channel", lambda self, n: by_channel(self._replace(scale=self.scale * 1.001), n))
    text = "x = given(1, (9, 8), -2, 2); y = x * w(1, (8,)); z = y.tanh(); return z"
    case = Case(Graph.parse(text), U85)
    case, failure = shrink(case, failure_of(case)[0])
    assert failure.kind == "after fold-affine"
    assert str(case.graph) == "v0 = given(1, (9, 8), -2, 2); v1 = v0 * w(1, (8,)); return v1"


def test_a_wrong_lowering_is_found(monkeypatch):
    narrow = rescales._narrow
    monkeypatch.setattr(rescales, "_narrow", lambda wide, reach, scale, op: narrow(wide, reach, scale * 1.1, op))
    case = Case(Graph.parse("x = given(1, (9, 8), -2, 2); y = given(2, (9, 8), -2, 2); z = x - y; return z"), U85)
    assert failure_of(case)[0].kind in ("reference model", "lowering")
