import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from helpers import BOTH, U55, Net, check, draws
from models import Branches


@st.composite
def paddings(draw):
    """A shape, and amounts for its last axes, of which the negative ones leave something."""
    shape = draw(st.lists(st.integers(2, 5), min_size=1, max_size=5))
    amounts = []
    for extent in shape[::-1][: draw(st.integers(1, len(shape)))]:
        before = draw(st.integers(1 - extent, 3))
        amounts += [before, draw(st.integers(1 - extent - min(before, 0), 3))]
    assume(any(amounts))
    return tuple(shape), amounts


@settings(max_examples=12)
@given(paddings(), st.sampled_from([0.0, 1.5, -7.0, 20.0]), st.sampled_from(BOTH))
def test_constant_padding_is_within_a_step_of_the_float_result(padding, value, target):
    shape, amounts = padding
    model, samples = Net(lambda x: F.pad(x, amounts, value=value)), draws(shape)
    program = check(model, samples, target, min_db=15)
    step = (max(value, 2) - min(value, -2)) / 255
    torch.testing.assert_close(program(*samples[0]), model(*samples[0]), atol=step, rtol=0)


@pytest.mark.parametrize("target", BOTH)
def test_reflect_replicate_and_circular(target):
    def body(x):
        modes = ("reflect", "replicate", "circular")
        return [F.pad(*case, mode) for mode in modes for case in ((x, (1, 2, 3, 0)), (x[0], (2, 1)))]

    check(Net(body), draws((1, 3, 5, 6)), target)


@pytest.mark.parametrize("target", BOTH)
def test_padding_before_a_window(target):
    model = Branches(
        nn.Sequential(nn.ConstantPad2d(1, 2.0), nn.Conv2d(3, 4, 3)),
        nn.Sequential(nn.ZeroPad2d((4, 0, 0, 1)), nn.Conv2d(3, 4, 3, stride=2)),
        nn.Sequential(nn.ZeroPad2d(1), nn.MaxPool2d(2)),  # the zeros beat negative entries
        nn.Sequential(nn.ZeroPad2d(1), nn.AvgPool2d(3, 1)),  # the zeros count
        nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect"),
    )
    check(model, draws((1, 3, 6, 6)), target)


def test_zero_padding_becomes_the_convolutions_own():
    convolution, samples = nn.Conv2d(3, 4, 3), draws((1, 3, 6, 6))
    padded = nn.Conv2d(3, 4, 3, padding=1)
    padded.load_state_dict(convolution.state_dict())
    apart = check(nn.Sequential(nn.ZeroPad2d(1), convolution), samples, U55)
    assert apart.delegates[0].blob == check(padded, samples, U55).delegates[0].blob
