"""A seeded slice of the survey, the faults that it has found, and proof that it can find one."""

import random
import re
from pathlib import Path

import pytest
import torch

from helpers import BOTH, U55, U85, Net, check, draws
from survey import verdicts
from survey.cases import entries
from survey.page import OUTCOMES, outcome_of
from survey.verdicts import FAULTS, TARGETS, agreement_db, survey

PAGE = (Path(__file__).parents[1] / "docs/operators.md").read_text()
ROWS = {name: cells for name, *cells in re.findall(r"^\| `(\S+)` \| (.+?) \| (.+?) \|.*\|.*\|$", PAGE, re.MULTILINE)}
ONCE_FAULTY = ["ldexp", "combinations", "addbmm", "diagonal_scatter"]


@pytest.mark.parametrize("name", [*random.Random(0).sample(sorted(entries().keys() & ROWS), 10), *ONCE_FAULTY])
def test_an_operator_does_what_the_page_says(name):
    found = survey(name)
    assert not [verdict for target in TARGETS for verdict in found[target] if verdict["outcome"] in FAULTS]
    assert [OUTCOMES[outcome_of(found[target])][0] for target in TARGETS] == ROWS[name]


def test_a_wrong_program_is_found(monkeypatch):
    monkeypatch.setattr(verdicts.torch_ethos.Program, "__call__", lambda _, *inputs: [1.2 * x.abs() for x in inputs])
    assert outcome_of(survey("abs", [U55])[U55]) == "wrong"


def test_a_later_check_sees_the_program_and_can_fail_it():
    def has_no_delegate(program, inputs):
        assert not program.delegates, f"{len(inputs)} draws"

    (verdict,) = survey("abs", [U55], [has_no_delegate])[U55]
    assert verdict["outcome"] == "wrong" and "6 draws" in verdict["why"]


@pytest.mark.parametrize(
    ("expected", "actual"),
    [([10**6, 1], [10**6, 2]), ([1e3, torch.inf], [1e3, 1e9]), ([1e3, 1.0], [1e3, torch.nan]), ([0.0], [0.1])],
)
def test_integers_infinities_and_zero_results_must_be_exact(expected, actual):
    assert agreement_db(torch.tensor(expected), torch.tensor(actual)) == -torch.inf


@pytest.mark.parametrize("target", BOTH)
def test_a_function_of_small_integers_is_not_interpolated(target):
    check(Net(torch.sin), [((10 * x).int(),) for (x,) in draws((40,))], target, min_db=35)


def test_a_choice_that_waits_for_the_cpu_keeps_its_condition():
    model = Net(lambda flag, x: torch.where(flag, torch.atan2(x + 3, x) * x, x))
    assert check(model, [(x > 0, y) for x, y in draws((40,), (40,))], U85, whole=False).cpu_ops
