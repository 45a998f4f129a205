"""The `.pte` in the real ExecuTorch runtime, through the host backend."""

import dataclasses

import pytest
import torch
from torch.utils._pytree import tree_leaves

import torch_ethos
from helpers import Net, check, draws
from models import IMAGE, classifier
from torch_ethos import RunError
from torch_ethos.runtime.host import HostRuntime
from torch_ethos.target import ACCELERATORS


def assert_same_in_runtime(program, samples):
    runtime = program.in_runtime()
    for sample in samples:
        torch.testing.assert_close(runtime(*sample), tree_leaves(program(*sample)), rtol=0, atol=0)


@pytest.fixture(scope="module")
def program():
    return torch_ethos.compile(classifier(), draws(IMAGE))


@pytest.mark.parametrize("target", ACCELERATORS)
def test_every_accelerator(target):
    samples = draws(IMAGE)
    program = check(classifier(), samples, target)
    assert min(program.report.cycles, program.report.flash) > 0
    assert_same_in_runtime(program, samples[:2])


@pytest.mark.parametrize("precision", ["int8", "int16"])
def test_several_inputs_and_outputs(precision):
    samples = draws((2, 3, 8), (8,))
    program = check(Net(lambda x, y: {"sum": x + y, "rest": (y.tanh(), x * y)}), samples, precision=precision)
    assert_same_in_runtime(program, samples)


def test_an_unused_input_and_one_returned_as_it_is():
    samples = draws((4, 8), (3,), (4, 8))
    assert_same_in_runtime(check(Net(lambda x, unused, y: (x + y, y)), samples), samples)


class Largest(torch.nn.Module):
    def forward(self, x, y):
        return (x + y).topk(4)[0] * y[:, :4]


def test_an_operator_on_the_cpu_between_two_delegates():
    samples = draws((4, 8), (4, 8))
    program = check(Largest(), samples, whole=False)
    assert len(program.delegates) == 2
    assert any("topk" in op.name and op.source.file == __file__ for op in program.cpu_ops)
    assert_same_in_runtime(program, samples)


def test_inputs_with_other_strides(program):
    x = torch.randn(IMAGE)
    assert_same_in_runtime(program, [(x.contiguous(memory_format=torch.channels_last),), (x.transpose(2, 3),)])


def test_two_programs_take_turns(program):
    other, x = torch_ethos.compile(Net(torch.tanh), draws(IMAGE)), torch.randn(IMAGE)
    first, second = program.in_runtime(), other.in_runtime()
    assert torch.equal(first(x)[0], program(x))
    assert torch.equal(second(x)[0], other(x))


@pytest.mark.parametrize("inputs", [(), (torch.zeros(1, 3, 4, 4),), (torch.zeros(IMAGE, dtype=torch.int32),)])
def test_wrong_inputs_are_refused(program, inputs):
    for run in (program, program.in_runtime()):
        with pytest.raises(RunError):
            run(*inputs)


def test_an_unknown_block_fails_the_load(program):
    with pytest.raises(RunError, match="cannot run this"):
        dataclasses.replace(program, pte=program.pte.replace(b"weight_data", b"weight_date")).in_runtime()


def test_a_port_that_differs_from_its_tensor_is_refused(program):
    blob = program.delegates[0].blob
    smaller = dataclasses.replace(blob, outputs=[blob.outputs[0]._replace(shape=(9,))])
    runtime = dataclasses.replace(program, pte=program.pte.replace(blob.pack(), smaller.pack())).in_runtime()
    with pytest.raises(RunError, match="cannot run this"):
        runtime(torch.zeros(IMAGE))


def test_an_error_in_the_computation_reaches_the_caller(program):
    with pytest.raises(ZeroDivisionError):
        HostRuntime(program.pte, lambda blob, inputs: 1 / 0)(torch.zeros(IMAGE))
