"""Each cheaper form is taken, and computes what the float model does."""

import sys

import pytest
import torch
from torch import nn
from torch.nn import functional

from helpers import U55, U85, Net, check, draws
from torch_ethos.optimize import cheaper, slices


def case(rule, body, layers, *shapes, target=U55):
    return pytest.param(rule, body, layers, shapes, target, id=rule.__name__)


CASES = [
    case(
        cheaper.fold_a_stride_into_few_channels,
        lambda x, conv: conv(functional.pad(x, (1, 2, 0, 1))),
        lambda: [nn.Conv2d(3, 32, 7, 2)],
        (1, 3, 37, 46),
    ),
    case(
        cheaper.dilate_by_reshaping,
        lambda x, conv: conv(functional.pad(x, (7, 2))),
        lambda: [nn.Conv1d(5, 7, 3, dilation=5)],
        (2, 5, 37),
    ),
    case(cheaper.average_in_two_steps, lambda x: functional.avg_pool2d(x + 1, (13, 11)), list, (2, 5, 13, 11)),
    case(
        cheaper.convolve_the_parts_of_a_concatenation,
        lambda x, a, b, conv: conv(torch.cat([a(x).relu(), b(x).relu()], 1)),
        lambda: [nn.Conv2d(3, 8, 1), nn.Conv2d(3, 16, 3, padding=1), nn.Conv2d(24, 3, 3, padding=1)],
        (1, 3, 53, 59),
    ),
    case(
        cheaper.expand_a_few_channels_at_a_time,
        lambda x, up, down: down(functional.gelu(up(x))),
        lambda: [nn.Linear(13, 251), nn.Linear(251, 11)],
        (1, 211, 13),
    ),
    case(
        cheaper.scale_channels_by_element,
        lambda x, norm: norm(x) * torch.linspace(0.5, 2, 19) + 0.25,
        lambda: [nn.LayerNorm(19)],
        (2, 7, 19),
        target=U85,
    ),
    case(slices.attend_in_parts, functional.scaled_dot_product_attention, list, *[(1, 3, 11, 7)] * 3),
    case(slices.slice_earlier, lambda x, linear: linear(x).tanh()[..., 3:10], lambda: [nn.Linear(9, 17)], (3, 5, 9)),
]


@pytest.mark.parametrize(("rule", "body", "layers", "shapes", "target"), CASES)
def test_the_form_is_taken_and_right(rule, body, layers, shapes, target):
    taken = []

    def note(frame, event, result):
        if event == "return" and result is not None:
            taken.append(rule)
        return note

    before = sys.gettrace()
    sys.settrace(lambda frame, *_: note if frame.f_code is rule.__code__ else None)
    try:
        check(Net(body, *layers()), draws(*shapes, count=12), target)
    finally:
        sys.settrace(before)
    assert taken
