"""What stays on the CPU: how it is reported, refused and run."""

import inspect
import sys

import numpy as np
import pytest
import torch

import torch_ethos
from exact import assert_same_in_runtime
from helpers import BOTH, Net, check, draws
from torch_ethos import CompileError
from torch_ethos.cli.main import main


class TwoOnTheCpu(torch.nn.Module):
    def forward(self, x):
        largest = (x + x.tanh()).topk(4).values
        running = x.cumsum(1)
        return largest * running[:, :4]


def line_of(word):
    lines, first = inspect.getsourcelines(TwoOnTheCpu)
    return first + next(number for number, line in enumerate(lines) if word in line)


class Mixed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Conv2d(3, 8, 3), torch.nn.Conv2d(8, 4, 1)

    def forward(self, image, n):
        features = self.second(self.first(image).topk(4, dim=2).values)
        positive, small = n > 0, n.to(torch.uint8)
        counts = positive.cumsum(0).int() + small.cumsum(0, dtype=torch.uint8)
        return features, positive, small + 1, counts * 2


class TwoBranches(torch.nn.Module):
    def forward(self, x, y):
        return torch.atan2(x + y, y) + (x * y).topk(8).values


def test_each_cpu_operator_has_its_line_and_reason():
    samples = draws((4, 8))
    program = torch_ethos.compile(TwoOnTheCpu(), samples)
    (op,) = (op for op in program.cpu_ops if "topk" in op.name)
    assert (op.source.file, op.source.line) == (__file__, line_of("topk"))
    assert op.reason
    assert all(text in str(program.report) for text in (op.name, op.reason, f"test_fallback.py:{op.source.line}"))


def test_require_npu_lists_every_operator():
    with pytest.raises(CompileError, match="NPU is required") as error:
        torch_ethos.compile(TwoBranches(), draws((4, 8), (4, 8)), require_npu=True)
    assert all(word in str(error.value) for word in ("atan2", "topk", "test_fallback.py"))


def test_require_npu_from_the_command(tmp_path, monkeypatch, capsys):
    torch.export.save(torch.export.export(TwoOnTheCpu(), draws((4, 8))[0]), tmp_path / "model.pt2")
    np.savez(tmp_path / "data.npz", x=np.stack([x.numpy() for (x,) in draws((4, 8))]))
    monkeypatch.chdir(tmp_path)
    command = "torch-ethos compile model.pt2 --calibration data.npz -o out --require-npu"
    monkeypatch.setattr(sys, "argv", command.split())
    assert main() == 1
    assert "topk" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_an_operator_with_no_cpu_kernel_is_an_error():
    with pytest.raises(CompileError, match=r"kthvalue.*no CPU kernel"):
        torch_ethos.compile(Net(lambda x: x.topk(6).values.kthvalue(2).values + 1), draws((4, 8)))


@pytest.mark.parametrize("target", BOTH)
def test_layouts_and_types_at_the_edges(target):
    samples = [(x, torch.randint(-500, 500, (40,), dtype=torch.int32)) for (x,) in draws((1, 3, 8, 8))]
    program = check(Mixed(), samples, target, whole=False)
    assert len(program.delegates) == 2
    assert_same_in_runtime(program, *samples[-1])


def test_parallel_branches_share_their_delegates():
    samples = [(x, y.abs() + 1) for x, y in draws((4, 8), (4, 8))]
    program = check(TwoBranches(), samples, whole=False)
    assert (len(program.delegates), len(program.cpu_ops)) == (2, 2)
    assert_same_in_runtime(program, *samples[-1])


def test_a_program_with_nothing_for_the_npu():
    samples = draws((4, 8))
    program = check(Net(lambda x: x.topk(3)), samples, min_db=100, whole=False)
    assert not program.delegates
    assert_same_in_runtime(program, *samples[-1])
