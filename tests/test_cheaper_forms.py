"""Each cheaper form is taken, and computes what the float model does."""

import sys

import pytest
import torch
from torch import nn
from torch.nn import functional

from helpers import U55, U85, Net, check, draws
from torch_ethos.lower import composites, copies, movement, tosa
from torch_ethos.optimize import cheaper, reshapes, slices
from torch_ethos.quantize import keys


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
    case(
        slices.transpose_the_parts,
        lambda x, attention: attention(x, x, x, need_weights=False)[0],
        lambda: [nn.MultiheadAttention(24, 3, batch_first=True)],
        (1, 13, 24),
    ),
    case(
        keys._key_layer,
        lambda x, q, k: functional.scaled_dot_product_attention(q(x), k(x + 3), x),
        lambda: [nn.Linear(8, 8), nn.Linear(8, 8)],
        (1, 131, 8),
    ),
    case(
        cheaper.scale_a_shortcut_last,
        lambda x, norm, linear: linear(y := norm(x) * torch.linspace(0.5, 2, 19)) + y,
        lambda: [nn.LayerNorm(19), nn.Linear(19, 19)],
        (1, 7, 19),
    ),
    case(
        reshapes.adopt_the_shape_of_the_input,
        lambda x, first, second: second(first(x).relu()).relu(),
        lambda: [nn.Conv2d(3, 16, 3), nn.Conv2d(16, 5, 1)],
        (1, 3, 9, 7),
    ),
    case(tosa.extreme, lambda x: (x.amax(-1), x.amin(-1)), list, (5, 37)),
    case(movement._interleave_planes, lambda x: x.t().relu(), list, (3, 1031), target=U85),
    case(copies.copy_by_element, lambda x: torch.cat([x, x.sigmoid(), x], 1), list, (17, 19), target=U85),
    case(
        copies.keep_a_narrowing_layer_in_its_cascade,
        lambda x, stem, up, down: (y := stem(x)) + down(up(y).relu()),
        lambda: [nn.Conv2d(1, 8, 1), nn.Conv2d(8, 96, 1), nn.Conv2d(96, 8, 1)],
        (1, 1, 54, 56),
        target=U85,
    ),
    case(
        movement.lower_interpolate,
        lambda x, up: up(x),
        lambda: [nn.Upsample(None, 4, "bilinear")],
        (1, 3, 5, 7),
        target=U85,
    ),
]


@pytest.mark.parametrize(("rule", "body", "layers", "shapes", "target"), CASES)
def test_the_form_is_taken_and_right(rule, body, layers, shapes, target):
    check_taken(rule, Net(body, *layers()), draws(*shapes, count=12), target)


def test_int16_matrices_are_multiplied_by_bytes():
    samples = draws((2, 7, 33), (2, 33, 5))
    check_taken(composites.multiply_by_bytes, Net(torch.matmul), samples, U55, min_db=65, precision="int16")


def test_an_argmax_over_pixels_is_taken_along_the_last_axis():
    samples = [(torch.randperm(3 * 41).reshape(41, 3).float(),) for _ in range(12)]
    check_taken(cheaper.search_along_the_last_axis, Net(lambda x: x.argmax(0)), samples, U55)


def check_taken(rule, *arguments, **options):
    taken = []

    def note(frame, event, result):
        if event == "return" and result is not None:
            taken.append(rule)
        return note

    before = sys.gettrace()
    sys.settrace(lambda frame, *_: note if frame.f_code is rule.__code__ else None)
    try:
        check(*arguments, **options)
    finally:
        sys.settrace(before)
    assert taken
