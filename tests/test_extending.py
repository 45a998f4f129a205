"""Rules and passes from outside the package."""

import runpy
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

import torch_ethos
from helpers import Net, check, draws, outputs, sqnr_db
from torch_ethos import CompileError, InternalError
from torch_ethos.cli import main, opt
from torch_ethos.extend import Pass, converts, require

EXAMPLES = Path(__file__).parents[1] / "examples" / "extending"
OPERATOR, PASS = str(EXAMPLES / "own_operator.py"), str(EXAMPLES / "own_pass.py")
SAMPLES = draws((1, 16))


@pytest.fixture(autouse=True)
def only_our_passes_afterwards(monkeypatch):
    monkeypatch.setattr(Pass, "registry", dict(Pass.registry))


def test_a_users_operator_runs_on_the_npu(capsys):
    example = runpy.run_path(OPERATOR, run_name="__main__")
    assert "ethos-u55-128" in capsys.readouterr().out
    check(example["Gated"](), SAMPLES, min_db=30)


def test_a_users_pass_runs_where_it_was_put(tmp_path, capsys):
    example = runpy.run_path(PASS, run_name="__main__")
    assert capsys.readouterr().out == "The largest output is 1.00\n"

    passes = {"fold-affine": [example["CapRelu"](ceiling=0.5), "cse"]}
    program = torch_ethos.compile(torch.nn.ReLU(), SAMPLES, passes=passes, dump_dir=tmp_path)
    assert sqnr_db(*outputs(lambda x: x.clamp(0, 0.5), SAMPLES), *outputs(program, SAMPLES)) > 30
    assert "fold-affine cap-relu cse " in " ".join(path.stem[3:] for path in sorted(tmp_path.glob("*.mlir")))


def test_both_commands_take_plugins(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model = torch.nn.Sequential(runpy.run_path(OPERATOR)["Gated"](), torch.nn.ReLU())
    torch.export.save(exported := torch.export.export(model, SAMPLES[0]), "model.pt2")
    np.savez("data.npz", torch.cat([x for (x,) in SAMPLES]).numpy())
    command = ["compile", "model.pt2", "--calibration", "data.npz", "-o", "out", "--dump-ir", "dump"]
    plugins = ["--plugin", OPERATOR, "--plugin", PASS, "--after", "convert-to-npu=cap-relu{ceiling=0.25}"]
    script = Path(sysconfig.get_path("scripts"), "torch-ethos")  # a fresh process does not know the operator
    done = subprocess.run([script, *command, *plugins], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    passes = {"convert-to-npu": runpy.run_path(PASS)["CapRelu"](0.25)}
    assert Path("out/model.pte").read_bytes() == torch_ethos.compile(exported, SAMPLES, passes=passes).pte

    assert opt.run(["dump/01-convert-to-npu.mlir", "--plugin", PASS, "--cap-relu=ceiling=4"]) == 0
    assert "high = 4.0" in capsys.readouterr().out

    for flags, message in [
        (["--plugin", "missing.py"], "the plugin missing.py failed"),
        (["--after", "cap-relu"], "should be like"),
        (["--after", "legalize=cap-rellu"], "'cap-rellu' is no pass"),
        (["--after", "legalize=cap-relu{roof=1}"], "no option 'roof'"),
    ]:
        monkeypatch.setattr(sys, "argv", ["torch-ethos", *command, *flags])
        assert main.main() == 1
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("passes", "message"),
    [
        (["cse"], "after which pass"),
        ({"fold": "cse"}, "after 'fold'.*fold-affine"),
        ({"verify-target": "cse"}, "after 'verify-target'"),
        ({"legalize": Pass}, "no instance of a Pass"),
        ({"legalize": "no-such-pass"}, "'no-such-pass' is no pass"),
    ],
)
def test_a_misplaced_pass_is_refused(passes, message):
    with pytest.raises(CompileError, match=message):
        torch_ethos.compile(torch.nn.ReLU(), SAMPLES, passes=passes)


def test_a_fault_in_a_users_pass_is_not_called_ours():
    @dataclass
    class Broken(Pass):
        def run(self, module):
            raise KeyError("typo")

    with pytest.raises(CompileError, match="your pass broken failed: KeyError: 'typo'") as failure:
        torch_ethos.compile(torch.nn.ReLU(), SAMPLES, passes={"legalize": Broken()})
    assert isinstance(failure.value.__cause__, KeyError) and not isinstance(failure.value, InternalError)


@pytest.mark.parametrize(
    ("name", "rule", "message"),
    [
        ("ruleless", None, "no rule converts it.*no CPU kernel"),
        ("refused", lambda x: require(False, "too odd"), "too odd.*no CPU kernel"),
        ("mistaken", lambda x, y: x, "your rule for tests.mistaken.default failed: TypeError"),
    ],
)
def test_an_operator_without_a_working_rule_is_refused_at_its_line(name, rule, message):
    operator = torch.library.custom_op(f"tests::{name}", torch.clone, mutates_args=(), schema="(Tensor x) -> Tensor")
    operator.register_fake(torch.empty_like)
    if rule:
        converts(f"tests::{name}")(rule)
    with pytest.raises(CompileError, match=rf"\.py:\d+.*{message}") as failure:
        torch_ethos.compile(Net(lambda x: operator(x)), SAMPLES)
    assert not isinstance(failure.value, InternalError)
