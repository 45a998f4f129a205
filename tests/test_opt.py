"""torch-ethos-opt on what a compile leaves behind. lit_tests/cli covers its flags."""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
import torch
from torch import nn

import torch_ethos
from torch_ethos import pipeline
from torch_ethos.cli import opt
from torch_ethos.quantize import Quantize
from torch_ethos_dialect.passes import Pass, step_name


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.Hardswish())
        self.conv = nn.Conv2d(8, 8, 3, groups=2)
        self.head = nn.Linear(16, 4)

    def forward(self, x):
        x = self.stem(x)
        x = torch.cat([x + self.conv(nn.functional.pad(x, (1, 1, 1, 1), value=0.5)), x], 1)
        return self.head(x.mean((2, 3))).softmax(-1)


def compile_net(**options):
    torch.manual_seed(0)
    return torch_ethos.compile(Net().eval(), [5 * torch.rand(1, 3, 8, 8) for _ in range(10)], **options)


def test_every_dump_compiles_on_to_the_same_result(tmp_path, capsys):
    compile_net(target="ethos-u85-256", memory_mode="Dedicated_Sram", dump_dir=tmp_path)
    names = [step_name(step) for step in pipeline.passes()]
    dumps = sorted(tmp_path.glob("*.mlir"))
    assert [dump.stem[3:] for dump in dumps] == ["import", *names]
    flags = [f"--quantize=samples={tmp_path / 'samples.npz'}" if name == "quantize" else f"--{name}" for name in names]

    results = []
    for done, dump in enumerate(dumps):
        capsys.readouterr()
        assert opt.run([str(dump), *flags[done:]]) == 0
        results.append(capsys.readouterr().out)
    assert "tosa.conv2d" in results[-1] and "Dedicated_Sram" in results[-1]
    assert [dump.name for dump, result in zip(dumps, results, strict=True) if result != results[-1]] == []


# The message depends on the pass's options, its samples and its IR, so a reproducer must carry all three.
FAULT = """
import zlib

from torch_ethos.quantize import Quantize
from torch_ethos.samples import Samples


def run(self, module):
    samples = Samples.load(self.samples) if isinstance(self.samples, str) else self.samples
    total = sum(float(sample[0].sum()) for sample in samples.kept)
    raise ZeroDivisionError(f"{self.precision} {total} {zlib.crc32(module.get_asm(enable_debug_info=True).encode())}")


Quantize.run = run
"""


def test_an_internal_failure_prints_a_command_that_repeats_it(tmp_path, monkeypatch):
    (folder := tmp_path / "it's a folder").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(Quantize, "run", Quantize.run)  # undoes the fault afterwards
    (plugin := tmp_path / "fault.py").write_text(FAULT)
    exec(FAULT, {})
    with pytest.raises(torch_ethos.InternalError, match="The pass quantize failed") as failure:
        compile_net(precision="int16")

    _, cause, _, command = str(failure.value).splitlines()
    assert cause.startswith("ZeroDivisionError: int16")
    repeated = subprocess.run(
        f"{command} --plugin {shlex.quote(str(plugin))}",
        shell=True,
        env=os.environ | {"PATH": os.defpath},
        capture_output=True,
        text=True,
    )
    assert repeated.returncode == 1
    assert repeated.stderr.splitlines()[-1] == cause


def test_help_lists_the_passes_without_importing_torch():
    script = Path(sysconfig.get_path("scripts"), "torch-ethos-opt")
    done = subprocess.run(
        [sys.executable, "-Ximporttime", script, "--help"], capture_output=True, text=True, check=True
    )
    for step in pipeline.passes():
        assert not isinstance(step, Pass) or f"--{step.name}" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "torch_ethos.cli.opt" in imported and "torch" not in imported


def test_a_failed_run_leaves_the_output_file_as_it_was(tmp_path, capsys):
    (source := tmp_path / "in.mlir").write_text("\nnonsense")
    (output := tmp_path / "out.mlir").write_text("earlier")
    assert opt.run([str(source), "-o", str(output)]) == 1
    assert f"{source}:2: error:" in capsys.readouterr().err
    assert output.read_text() == "earlier"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    (source := tmp_path / "in.mlir").write_text("module {}")
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert opt.run([str(source), "-o", str(pipe)]) == 0
        assert reader.read().startswith("module")
