"""Convolutions, resizing and pools, with the forms that the NPU lacks, each in one delegate."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from helpers import BOTH, Net, check, draws

pytestmark = pytest.mark.parametrize("target", BOTH)


def check_each(layers, shape, target, min_db=30):
    """The layers side by side, on one input."""
    modules = [layer if isinstance(layer, nn.Module) else Net(layer) for layer in layers]
    check(Net(lambda x, *each: [layer(x) for layer in each], *modules), draws(shape, count=16), target, min_db)


def resizing(mode, corners=None, **size):
    return lambda x: F.interpolate(x, mode=mode, align_corners=corners, **size)


def test_transposed_convolutions(target):
    layers = [
        nn.ConvTranspose2d(4, 3, 3),
        nn.ConvTranspose2d(4, 3, 4, 2, 1),
        nn.ConvTranspose2d(4, 3, 3, (3, 2), 1, (2, 1)),
        nn.ConvTranspose2d(4, 2, 2, 5),
        nn.ConvTranspose2d(4, 4, 8, 4, 2, groups=4),
        nn.ConvTranspose2d(4, 6, 3, 2, 2, groups=2, dilation=2),
        nn.Sequential(nn.Flatten(2), nn.ConvTranspose1d(4, 3, 16, 8, 4)),
    ]
    check_each(layers, (2, 4, 4, 5), target)


def test_nearest_resizing(target):
    layers = [resizing("nearest", scale_factor=factor) for factor in (2, 3, (1, 4), 0.5, 1.7)]
    layers += [resizing("nearest-exact", size=(7, 4)), nn.PixelShuffle(2), nn.PixelUnshuffle(2)]
    check_each(layers, (2, 4, 4, 6), target, min_db=40)


def test_bilinear_resizing(target):
    layers = [resizing("bilinear", corners, scale_factor=factor) for corners in (False, True) for factor in (2, 1.7)]
    layers += [resizing("bilinear", scale_factor=factor) for factor in (3, (4, 1), 0.5)]
    layers += [resizing("bilinear", True, size=(7, 1)), resizing("bicubic", size=(9, 8))]
    layers += [nn.Sequential(nn.Flatten(2), nn.Upsample(scale_factor=2, mode="linear"))]
    layers += [nn.Sequential(nn.MaxPool2d((4, 6)), nn.Upsample((3, 5), mode="bilinear"))]
    check_each(layers, (2, 3, 4, 6), target)


def test_pools(target):
    layers = [
        *(nn.AdaptiveAvgPool2d(size) for size in (1, (5, 3), (3, 4), (12, None))),
        *(nn.AdaptiveMaxPool2d(size) for size in (1, (3, 4))),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        nn.MaxPool2d(2, 2, 1, dilation=2),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
        nn.AvgPool2d(9, 1, 4, count_include_pad=False),
        nn.AvgPool2d(2, divisor_override=3),
    ]
    check_each(layers, (2, 3, 10, 9), target)


def test_prelu(target):
    each_channel = nn.PReLU(6)
    nn.init.uniform_(each_channel.weight, -1, 1.5)
    check_each([nn.PReLU(), each_channel, nn.Sequential(nn.Conv2d(6, 6, 1), each_channel)], (3, 6, 4, 4), target)


def test_three_spatial_axes(target):
    layers = [
        nn.Conv3d(4, 3, 3, padding=1),
        nn.Conv3d(4, 4, (2, 3, 1), (2, 1, 2), groups=4),
        nn.Conv3d(4, 6, 2, dilation=2, groups=2),
        nn.ConvTranspose3d(4, 2, 3, 2, 1),
        nn.MaxPool3d(2, ceil_mode=True),
        nn.AvgPool3d(3, 2, 1),
        resizing("trilinear", False, scale_factor=2),
    ]
    check_each(layers, (2, 4, 5, 4, 4), target)


def test_large_strides_and_kernels(target):
    layers = [
        nn.Conv2d(3, 4, 7, 4, 3),
        nn.Conv2d(3, 4, 3, (5, 7), 1),
        nn.Conv2d(3, 3, 5, 4, 2, groups=3),
        nn.Conv2d(3, 2, (67, 1)),
        nn.Conv2d(3, 2, 3, padding=(36, 5), dilation=(36, 5)),
        nn.MaxPool2d(5, 5),
        nn.MaxPool2d(8, 4),
        nn.AvgPool2d(6),
        nn.Sequential(nn.Flatten(2), nn.Conv1d(3, 4, 400, 160)),
    ]
    check_each(layers, (1, 3, 70, 16), target)


def test_long_reductions(target):
    def body(x, linear):
        squares, flat = x * x, x.flatten(1)
        return squares.mean((2, 3)), squares.sum(), x.amax((2, 3)), x.mT.amin(1), linear(flat)

    check(Net(body, nn.Linear(3 * 151 * 149, 4)), draws((1, 3, 151, 149), count=10, seed=1), target, precision="int16")


def test_choices(target):
    def body(x, y):
        return torch.where(x > 0, x, 0.1 * y * x), torch.where(x > y, x - y, 0.0), x.permute(3, 1, 0, 2) + 1

    check(Net(body), draws((2, 3, 5, 7), (1, 3, 1, 7)), target, min_db=30)
