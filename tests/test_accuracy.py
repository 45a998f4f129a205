"""Calibration data, precision, and the measure of accuracy."""

import os
import subprocess
import sys
import weakref

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import torch_ethos
from helpers import Net, check, draws, outputs, sqnr_db
from torch_ethos.errors import CompileError
from torch_ethos.quantize.rounding import Inputs
from torch_ethos.samples import KEPT


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(16, 24), nn.Linear(24, 5)

    def forward(self, x, gain=1.0):
        return self.last(self.first(x).relu()) * gain


def test_a_loader_calibrates_and_every_row_is_evaluated():
    model, x = Classifier().eval(), torch.randn(23, 16)
    labels = model(x).argmax(1)
    labels[-1] = (labels[-1] + 1) % 5
    program = torch_ethos.compile(model, DataLoader(TensorDataset(x, labels), batch_size=4))
    assert sqnr_db(model(x[:4]), program(x[:4])) > 25
    for batch in (3, 4, 10):
        found = program.evaluate(DataLoader(TensorDataset(x, labels), batch_size=batch))
        assert (found.labels, found.outputs[0].entries, found.float_top1) == (23, 23 * 5, 22 / 23)
    unlabelled = program.evaluate([x[:4]])
    assert unlabelled.compiled_top1 is None
    assert unlabelled.sqnr_db == pytest.approx(sqnr_db(model(x[:4]), program(x[:4])), abs=0.01)


@pytest.mark.parametrize("rows", [1, 4])
def test_calibration_samples_have_one_shape(rows):
    with pytest.raises(CompileError, match="calibration sample 1"):
        torch_ethos.compile(Classifier().eval(), [torch.randn(2, 16), torch.randn(rows, 16)])


def test_keywords_for_an_exported_program_with_a_constant():
    model, x = Classifier().eval(), torch.randn(8, 16)
    program = torch_ethos.compile(torch.export.export(model, (x, 2.0)), [{"x": x, "gain": 2.0}])
    assert sqnr_db(model(x, 2.0), program(x, 2.0)) > 25


def test_precision_is_the_users_choice_and_the_result_repeats():
    model, samples = Classifier().eval(), draws((4, 16))
    narrow, again, wide = (check(model, samples, precision=bits) for bits in ("int8", "int8", "int16"))
    overridden = check(model, samples, precision="int8", overrides={"first": "int16"})
    expected, coarse, fine = (outputs(run, samples[-4:])[0] for run in (model, narrow, wide))
    assert sqnr_db(expected, fine) > sqnr_db(expected, coarse) + 2
    assert narrow.pte == again.pte != overridden.pte


def test_an_override_must_name_a_module():
    with pytest.raises(CompileError, match=r"'frist' names no module.*first"):
        torch_ethos.compile(Classifier().eval(), draws((4, 16)), overrides={"frist": "int16"})


def test_boxes_do_not_drown_scores():
    model = Net(lambda x, a, b: torch.cat([a(x) * 300, b(x).sigmoid()], 1), nn.Linear(16, 4), nn.Linear(16, 6))
    samples = draws((8, 16))
    program = check(model, samples)
    (expected,), (actual,) = outputs(model, samples[-4:]), outputs(program, samples[-4:])
    assert sqnr_db(expected[..., 4:], actual[..., 4:]) > 25
    assert [part.name[-8:] for part in program.report.accuracy.outputs[1:]] == ["[:, 0:4]", ":, 4:10]"]


def test_rounding_with_feedback_beats_rounding_to_nearest(monkeypatch):
    model, mix = nn.Linear(64, 16), torch.randn(4, 64)
    samples = [(torch.randn(32, 4) @ mix,) for _ in range(24)]
    careful = check(model, samples, precision="int16")
    monkeypatch.setattr(Inputs, "rounded", lambda self, steps: steps.round())
    plain = check(model, samples, precision="int16")
    expected, better, worse = (outputs(run, samples[-4:])[0] for run in (model, careful, plain))
    assert sqnr_db(expected, better) > sqnr_db(expected, worse) + 6


def test_a_failing_backward_pass_does_not_stop_the_compile(monkeypatch):
    calls = []

    def fail(*args, **kwargs):
        calls.append(args)
        raise RuntimeError("no derivative")

    monkeypatch.setattr(torch.autograd, "grad", fail)
    check(Classifier(), draws((4, 16)), min_db=30)
    assert calls


def test_calibration_is_streamed():
    made, alive = [], []

    def stream():
        for _ in range(10 * KEPT):
            x = torch.randn(4, 16)
            made.append(weakref.ref(x.untyped_storage()))
            alive.append(sum(reference() is not None for reference in made))
            yield x

    torch_ethos.compile(Classifier().eval(), stream())
    assert len(made) == 10 * KEPT
    assert max(alive) < 2 * KEPT


def test_the_summary_says_when_the_target_is_missed():
    met, missed = (check(Classifier(), draws((4, 16)), accuracy_target=db).report for db in (30, 100))
    assert met.accuracy.sqnr_db >= 30
    assert "Warning" not in str(met)
    assert "below the target of 100 dB" in str(missed)
    assert "Loses most" in str(missed)


def test_quiet_channels_keep_their_accuracy_in_int8():
    first, second = nn.Conv2d(4, 8, 1), nn.Conv2d(8, 8, 3, groups=8)
    gains = torch.logspace(0, -1.7, 8)
    with torch.no_grad():
        first.weight *= gains[:, None, None, None]
        first.bias *= gains
        second.weight /= gains[:, None, None, None]
    # With one scale for all channels, the quietest would have five levels.
    check(nn.Sequential(first, nn.ReLU(), second), draws((1, 4, 24, 24)), min_db=33, precision="int8")


def test_a_large_offset_in_the_keys_costs_nothing():
    query, key = nn.Linear(8, 8), nn.Linear(8, 8)
    nn.init.constant_(key.bias, 300)
    model = Net(lambda x, q, k: nn.functional.scaled_dot_product_attention(q(x), k(x), x), query, key)
    check(model, draws((1, 12, 8)), min_db=28, precision="int8")


def test_the_file_is_the_same_in_another_process():
    script = """
import hashlib, torch, torch_ethos
torch.manual_seed(0)
layers = torch.nn.Conv1d(4, 24, 3), torch.nn.ReLU(), torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
program = torch_ethos.compile(torch.nn.Sequential(*layers), list(torch.randn(16, 1, 4, 18)))
print(hashlib.sha256(program.pte).hexdigest())
"""
    settings = [{"PYTHONHASHSEED": str(n), "OMP_NUM_THREADS": str(n)} for n in (1, 2)]
    digests = {subprocess.check_output([sys.executable, "-c", script], env=os.environ | each) for each in settings}
    assert len(digests) == 1
