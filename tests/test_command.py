"""`torch-ethos compile`, and what a fresh process prints."""

import io
import json
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import torch_ethos
from helpers import U85, draws
from models import IMAGE, classifier
from torch_ethos.cli.main import main

COMPILE = ["compile", "model.pt2", "--calibration", "data.npz", "-o", "out"]


class Difference(torch.nn.Module):
    def forward(self, pair, factor, *, offset):
        return pair[0] - factor * pair[1] + offset


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(monkeypatch, capfd):
    """Runs in this process, which saves importing torch again."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["torch-ethos", *arguments])
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        return main(), capfd.readouterr().err

    return run


def save_model(model, *args, **kwargs):
    torch.export.save(torch.export.export(model, args, kwargs), "model.pt2")


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def test_the_command_writes_what_the_function_does_and_prints_only_the_summary():
    model, samples = classifier(), draws(IMAGE)
    save_model(model, *samples[0])
    np.savez("data.npz", torch.cat([x for (x,) in samples]).numpy())
    script = Path(sysconfig.get_path("scripts"), "torch-ethos")
    done = subprocess.run([script, *COMPILE, "--target", U85, "--dump-ir", "ir"], capture_output=True, text=True)

    program = torch_ethos.compile(model, samples, U85)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == f"{program.report}\nWrote out/model.pte\n"
    assert Path("out/model.pte").read_bytes() == program.pte
    assert list(Path("ir").glob("*-insert-rescales.mlir"))


def test_the_library_prints_nothing():
    script = """
import torch, torch_ethos
x = torch.randn(1, 3, 8, 8)
program = torch_ethos.compile(torch.nn.Conv2d(3, 4, 3), [x])
program(x), program.in_runtime()(x), program.save("out")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_arrays_are_matched_to_nested_and_keyword_inputs_by_name(command):
    first, second, offset = (torch.randn(6, 2, 4) * scale for scale in (1, 5, 20))
    calls = [(([a, b], 3), {"offset": c}) for a, b, c in zip(first, second, offset, strict=True)]
    save_model(Difference(), *calls[0][0], offset=offset[0].clone())
    np.savez("data.npz", labels=np.arange(6), offset=offset.numpy(), pair_1=second.numpy(), pair_0=first.numpy())
    assert command(*COMPILE) == (0, "")
    assert Path("out/model.pte").read_bytes() == torch_ethos.compile(Difference(), calls).pte


@pytest.mark.parametrize("flag", [["--normalize", "0.5:0.25"], ["--pixels", "input=0.5:0.25"]])
def test_a_folder_of_images_calibrates_as_the_normalised_tensors_do(command, flag):
    model, pixels = torch.nn.Conv2d(3, 4, 3), torch.randint(256, (3, 8, 8, 3), dtype=torch.uint8)
    samples = [(x.movedim(-1, 0)[None] / 255 - 0.5) / 0.25 for x in pixels]
    save_model(model, samples[0].contiguous())
    Path("photos").mkdir()
    for number, x in enumerate(pixels):
        Image.fromarray(x.numpy()).save(f"photos/{number}.png")
    assert command(*COMPILE, "--calibration", "photos", "--io", "integer", *flag) == (0, "")
    report = json.loads(Path("out/report.json").read_text())
    expected = torch_ethos.compile(model, samples, io="integer").outputs[0].scale
    assert report["outputs"][0]["scale"] == pytest.approx(expected, rel=0.02)
    assert report["inputs"][0]["dtype"] == ("uint8" if "--pixels" in flag else "int8")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: Path("model.pt2").unlink(), "No such file or directory: 'model.pt2'"),
        (lambda: Path("model.pt2").write_text("text"), "no complete .pt2 file"),
        (lambda: Path("data.npz").unlink(), "No such file or directory: 'data.npz'"),
        (lambda: Path("data.npz").write_text(""), "no complete .npz file"),
        (lambda: Path("data.npz").write_bytes(Path("data.npz").read_bytes()[:-30]), "no complete .npz file"),
        (lambda: Path("data.npz").write_bytes(npy(np.ones((8, 3, 4)))[:-8]), "no complete .npz file"),
        (lambda: Path("model.pt2").write_bytes(Path("model.pt2").read_bytes()[:-30]), "no complete .pt2 file"),
        (lambda: torch.save(torch.nn.ReLU(), "model.pt2"), "no complete .pt2 file"),
        (lambda: np.savez("data.npz", np.ones((8, 4, 3))), "[8, 4, 3], but input 'input' has [1, 3, 4]"),
        (lambda: np.savez("data.npz", np.ones((0, 3, 4))), "no calibration data"),
        (lambda: np.savez("data.npz", np.full((8, 3, 4), "a")), "not numbers"),
        (lambda: np.savez("data.npz", np.full((8, 3, 4), np.nan)), "NaN"),
        (lambda: np.savez("data.npz", a=np.ones((8, 3, 4)), b=np.ones(8)), "one array for each input"),
    ],
)
def test_a_bad_file_gives_one_message_and_no_output(command, spoil, message):
    save_model(torch.nn.ReLU(), torch.ones(1, 3, 4))
    np.savez("data.npz", np.ones((8, 3, 4)))
    spoil()
    status, errors = command(*COMPILE)
    assert status == 1
    assert errors.startswith("torch-ethos: error: ") and errors.count("\n") == 1
    assert message in errors
    assert not Path("out").exists()
