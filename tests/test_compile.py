"""What `compile` takes and refuses, and what it leaves behind."""

import copy
from pathlib import Path

import pytest
import torch

import torch_ethos
from helpers import draws
from models import IMAGE, classifier
from torch_ethos import CompileError

X = torch.ones(2, 4)


@pytest.mark.parametrize(
    ("calibration", "options", "message"),
    [
        ([], {}, "no calibration data; give some"),
        (None, {}, "iterable of samples"),
        (X, {}, r"such as \[x\]"),
        ([X, torch.ones(2, 5)], {}, r"sample 1.*\[2, 5\] where \[2, 4\].*resize"),
        ([X, X * torch.nan], {}, "sample 1.*NaN.*Drop or mend"),
        ([X] * 40 + [X * torch.inf], {}, "sample 40.*infinity"),
        ([X, X.int()], {}, "sample 1.*int32"),
        ([X], {"target": "ethos-u99"}, "unknown target 'ethos-u99'.*ethos-u55-128"),
        ([X], {"memory_mode": "Roomy"}, "'Roomy'.*Shared_Sram"),
        ([X], {"vela_config": "missing.ini"}, "cannot read.*missing.ini"),
        ([X], {"precision": "int3"}, "int3.*int8"),
    ],
)
def test_bad_input_is_refused_with_its_cause(calibration, options, message):
    with pytest.raises(CompileError, match=message) as refusal:
        torch_ethos.compile(torch.nn.Linear(4, 3), calibration, **options)
    assert not isinstance(refusal.value, torch_ethos.InternalError)


def test_a_function_is_no_model():
    with pytest.raises(CompileError, match="Module or an ExportedProgram, not function"):
        torch_ethos.compile(lambda x: x, [X])


def test_a_dynamic_input_is_refused():
    exported = torch.export.export(torch.nn.Linear(4, 3), (X,), dynamic_shapes=[{0: torch.export.Dim("batch")}])
    with pytest.raises(CompileError, match=r"dynamic shape.*without dynamic_shapes"):
        torch_ethos.compile(exported, [X])


class Masks(torch.nn.Module):
    def forward(self, x):
        return x[x > 0]


class Chooses(torch.nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


@pytest.mark.parametrize("model", [Masks, Chooses])
def test_dependence_on_the_data_is_refused_at_its_line(model):
    with pytest.raises(CompileError, match=f"test_compile.py:{model.forward.__code__.co_firstlineno + 1}"):
        torch_ethos.compile(model(), [X])


def test_a_model_in_training_mode_compiles_as_in_eval_mode_and_is_left_as_it_was():
    model, samples = classifier(), draws(IMAGE)
    expected = torch_ethos.compile(model, samples).pte
    model.train()
    model[0].eval()
    modes, state = [module.training for module in model.modules()], copy.deepcopy(model.state_dict())
    assert torch_ethos.compile(model, samples).pte == expected
    assert [module.training for module in model.modules()] == modes
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)


def test_an_exported_program_compiles_like_its_module_and_is_left_as_it_was():
    model, samples = classifier(), draws(IMAGE)
    exported = torch.export.export(model, samples[0])
    before = str(exported)
    assert torch_ethos.compile(exported, iter(samples)).pte == torch_ethos.compile(model, samples).pte
    assert str(exported) == before


@pytest.fixture(scope="module")
def program():
    return torch_ethos.compile(torch.nn.Linear(4, 3), [X])


def contents(folder):
    return {path.name: path.read_bytes() if path.is_file() else None for path in folder.iterdir()}


def test_save_replaces_its_own_files_and_keeps_others(program, tmp_path):
    (tmp_path / "model.pte").write_bytes(b"old")
    (tmp_path / "notes.txt").write_bytes(b"mine")
    program.save(tmp_path)
    expected = {"model.pte": program.pte, "delegate_0.tosa": program.delegates[0].tosa, "notes.txt": b"mine"}
    assert contents(tmp_path).items() >= expected.items()
    assert None not in contents(tmp_path).values()


@pytest.mark.parametrize("step", ["write_bytes", "replace"])
@pytest.mark.parametrize("name", ["model.pte", "delegate_0.tosa"])
def test_a_failed_save_changes_nothing(program, tmp_path, monkeypatch, step, name):
    (tmp_path / "model.pte").write_bytes(b"old")
    works = getattr(Path, step)

    def fails(path, argument):
        if path.parts[-2:] == ("new", name):
            raise OSError("disk full")
        return works(path, argument)

    monkeypatch.setattr(Path, step, fails)
    for folder in (tmp_path, tmp_path / "not" / "there"):
        with pytest.raises(OSError, match="disk full"):
            program.save(folder)
        assert contents(tmp_path) == {"model.pte": b"old"}
