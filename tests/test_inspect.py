import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from executorch.exir._serialize._program import deserialize_pte_binary, serialize_pte_binary
from executorch.exir.backend.compile_spec_schema import CompileSpec
from torch import nn

import torch_ethos
from torch_ethos.cli.inspect import describe
from torch_ethos.pte_file import read_pte


def compiled(**options):
    return torch_ethos.compile(nn.Conv2d(3, 4, 3).eval(), [torch.randn(1, 3, 8, 8)], **options)


@pytest.fixture(scope="module")
def program():
    return compiled(target="ethos-u65-256", io="integer", inputs={0: "nhwc"})


def forward(file):
    return next(plan for plan in file.program.execution_plan if plan.name == "forward")


def inspect(path):
    command = [Path(sys.executable).with_name("torch-ethos"), "inspect", path]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_file_says_what_the_compiler_knew(program):
    pte, (delegate,) = read_pte(program.pte), program.delegates
    for read, known in zip(pte.inputs + pte.outputs, program.inputs + program.outputs, strict=True):
        for fact in ("name", "shape", "layout", "scale", "zero_point"):
            assert getattr(read, fact) == getattr(known, fact)
        assert getattr(torch, read.dtype) == known.dtype
    assert (pte.scratch, pte.fast_scratch) == (delegate.blob.scratch_size, delegate.fast_scratch)
    assert pte.planned == sum(forward(deserialize_pte_binary(program.pte)).non_const_buffer_sizes)
    assert (pte.delegates[0].blob.pack(), pte.kernels) == (delegate.blob.pack(), [])


@pytest.mark.parametrize("in_segments", [False, True])
def test_a_file_in_the_form_of_executorchs_arm_backend(in_segments):
    file = deserialize_pte_binary(compiled().pte)
    file.program.execution_plan = [forward(file)]
    flags = b"--accelerator-config=ethos-u85-256 --verbose --system-config=Board --memory-mode=Dedicated_Sram"
    forward(file).delegates[0].compile_specs = [CompileSpec("compile_flags", flags)]
    text = describe(read_pte(bytes(serialize_pte_binary(file, extract_delegate_segments=in_segments))))
    assert "ethos-u85-256, Board, Dedicated_Sram" in text and "Fast scratch      not recorded" in text
    assert "input0: float32 [1, 3, 8, 8]" in text and "quantized_decomposed::quantize_per_tensor.out" in text


def test_another_backends_file_is_refused(program):
    with pytest.raises(torch_ethos.RunError, match="OtherBackend!"):
        read_pte(program.pte.replace(b"EthosUBackend", b"OtherBackend!"))


def test_a_file_cut_anywhere_is_refused(program):
    for size in [*range(64), *range(64, len(program.pte), 13), len(program.pte) - 1]:
        with pytest.raises(torch_ethos.RunError, match=r"cut short|not an ExecuTorch"):
            read_pte(program.pte[:size])


def test_damage_raises_nothing_but_a_run_error(program):
    generator, readable = random.Random(0), 0
    for _ in range(500):
        data = bytearray(program.pte)
        data[generator.randrange(len(data))] = generator.randrange(256)
        with suppress(torch_ethos.RunError):
            readable += bool(describe(read_pte(bytes(data))))
    assert 0 < readable < 500


def test_the_command(program, tmp_path):
    (path := tmp_path / "model.pte").write_bytes(program.pte)
    text = inspect(path).stdout
    assert "ethos-u65-256" in text and "[1, 8, 8, 3], nhwc, scale" in text and f"{program.report.cycles:,}" in text
    path.write_text("something else")
    result = inspect(path)
    assert result.returncode == 1 and f"{path}: this is not an ExecuTorch" in result.stderr
