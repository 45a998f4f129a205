"""Inputs and outputs of every kind, in `program(x)` and in the `.pte`."""

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_structure

import torch_ethos
from exact import assert_same_in_runtime
from helpers import Net, check, draws
from torch_ethos import RunError


def test_inputs_that_are_unused_or_returned_as_they_are():
    samples = [(x, y, y.long() << 40, y > 0, y.to(torch.int8)) for x, y in draws((4, 8), (3,))]
    program = check(Net(lambda x, y, wide, flag, unused: (y, x.tanh(), wide, flag, x)), samples)
    returned = program(*samples[-1])
    assert torch.equal(returned[0], samples[-1][1])
    assert torch.equal(returned[4], samples[-1][0])
    assert_same_in_runtime(program, *samples[-1])


def test_constant_repeated_and_nested_outputs():
    def body(x):
        y, flag = x.tanh(), x[:, 0].argmax() > 1
        return {
            "twice": (y, [y, y.view(-1)]),
            "flags": (flag, flag),
            "fixed": {"n": torch.arange(3), "x": torch.ones(2)},
        }

    samples = draws((4, 8))
    program = check(Net(body), samples)
    assert tree_structure(program(*samples[0])) == tree_structure(body(*samples[0]))
    assert_same_in_runtime(program, *samples[-1])


@pytest.mark.parametrize("body", [lambda x: x, lambda x: torch.arange(4) * 2], ids=["identity", "constant"])
def test_a_model_that_computes_nothing(body):
    samples = draws((4,))
    assert_same_in_runtime(check(Net(body), samples, min_db=100, whole=False), *samples[-1])


class Keywords(torch.nn.Module):
    def forward(self, x, times, *, offset, extra):
        return x * times + offset - extra["y"], None, 3


def test_keyword_inputs_and_python_values():
    def call(x, y, times=2):
        return (x, times), {"offset": y + 1, "extra": {"y": y * 5}}

    x, y = torch.arange(6, dtype=torch.int32), torch.tensor(4, dtype=torch.int32)
    args, kwargs = call(x, y)
    program = torch_ethos.compile(Keywords(), [(args, kwargs)])
    args, kwargs = call(x * 7, -y)
    expected = Keywords()(*args, **kwargs)
    for actual in (program(*args, **kwargs), program(**dict(reversed(kwargs.items())), times=2, x=args[0])):
        assert torch.equal(actual[0], expected[0])
        assert actual[1:] == (None, 3)
    assert torch.equal(program.in_runtime()(*tree_leaves((args, kwargs)))[0], expected[0])
    with pytest.raises(RunError, match="fixed"):
        program(x, 3, **kwargs)
    with pytest.raises(RunError, match="takes 4 inputs"):
        program(*args)


def test_scalars():
    samples = [(x, gain, torch.randint(-99, 99, (), dtype=torch.int32)) for x, gain in draws((8,), (), count=64)]
    model = Net(lambda x, gain, n: (x * gain, gain.tanh(), x.amax(), n // 7, n > 0, n.to(torch.uint8), x[n[None] % 8]))
    assert_same_in_runtime(check(model, samples), *samples[-1])


def test_empty_tensors():
    def body(x, empty):
        return torch.cat([empty, x]).tanh(), empty + 1, x[:0], x + empty.sum(0), empty

    samples = draws((4, 8), (0, 8))
    assert_same_in_runtime(check(Net(body), samples), *samples[-1])
