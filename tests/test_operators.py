"""Each operator runs on the NPU and stays close to the float model."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from helpers import BOTH, Net, check, draws
from models import Branches, trained

pytestmark = pytest.mark.parametrize("target", BOTH)


def test_conv2d(target):
    model = Branches(
        nn.Conv2d(4, 8, 1, bias=False),
        nn.Conv2d(4, 8, 3, padding=1),
        nn.Conv2d(4, 8, 3, stride=2, padding=1),
        nn.Conv2d(4, 8, (1, 3), stride=(3, 2)),
        nn.Conv2d(4, 8, 4, stride=4),
        nn.Conv2d(4, 8, 3, dilation=2, padding=2),
        nn.Conv2d(4, 8, 2, padding="same"),
        nn.Conv2d(4, 6, 3, groups=2),
        nn.Conv2d(4, 4, 3, groups=4, stride=2, padding=1),
        nn.Conv2d(4, 8, 3, groups=4),
    )
    check(model, draws((1, 4, 12, 13)), target)


def test_conv1d(target):
    model = Branches(
        nn.Conv1d(4, 8, 3, padding=1),
        nn.Conv1d(4, 8, 5, stride=2),
        nn.Conv1d(4, 8, 3, dilation=4),
        nn.Conv1d(4, 6, 3, groups=2),
        nn.Conv1d(4, 4, 3, groups=4),
    )
    check(model, draws((2, 4, 20)), target)


def test_linear(target):
    model = Branches(nn.Linear(16, 8), nn.Linear(16, 5, bias=False), nn.Sequential(nn.Flatten(), nn.Linear(48, 7)))
    check(model, draws((2, 3, 16)), target)


def test_batch_norm(target):
    model = Branches(
        trained(nn.BatchNorm2d(4)),
        nn.Sequential(nn.Conv2d(4, 8, 3), trained(nn.BatchNorm2d(8)), nn.ReLU()),
        nn.Sequential(trained(nn.BatchNorm2d(4)), nn.Conv2d(4, 8, 3, padding=1)),
        nn.Sequential(nn.Flatten(), nn.Linear(144, 8), trained(nn.BatchNorm1d(8))),
    )
    check(model, draws((1, 4, 6, 6)), target)


def test_activations(target):
    clamps = nn.ReLU(), nn.ReLU6(), nn.Hardtanh(), nn.LeakyReLU(0.1), nn.PReLU(4)
    curves = nn.Sigmoid(), nn.Tanh(), nn.Hardswish(), nn.Hardsigmoid(), nn.SiLU(), nn.GELU(), nn.ELU()
    check(Branches(*clamps, *curves), draws((1, 4, 6, 6)), target)


def test_arithmetic(target):
    def body(x, y, row):
        return x + y, x - y, x * y, x + row, row - x, x * row, torch.add(x, y, alpha=3), 2 - x, x * 0.3 + 1

    check(Net(body), draws((1, 4, 6, 6), (1, 4, 6, 6), (6,)), target)


def test_pools(target):
    model = Branches(
        nn.MaxPool2d(2),
        nn.MaxPool2d(3, stride=2, padding=1),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.AvgPool2d(2),
        nn.AvgPool2d(3, stride=1, padding=1),
        nn.AvgPool2d(3, stride=2, padding=1, count_include_pad=False),
        nn.AdaptiveAvgPool2d(3),
        nn.Sequential(nn.Flatten(2), nn.MaxPool1d(3)),
        nn.Sequential(nn.Flatten(2), nn.AvgPool1d(2)),
    )
    check(model, draws((1, 4, 9, 9)), target)


def test_mean(target):
    def body(x):
        return x.mean((2, 3)), x.mean(1, keepdim=True), x.mean(-1), F.adaptive_avg_pool2d(x, 1)

    check(Net(body), draws((1, 16, 4, 5)), target)


def test_softmax(target):
    check(Net(lambda x: (x.softmax(-1), x.softmax(1))), draws((2, 6, 10)), target)


def test_concat(target):
    def body(x, y):
        return torch.cat([x, 3 * y], 1), torch.cat([y, x, y], 1), torch.cat([x, x.relu()], -1), torch.stack([x, x])

    check(Net(body), draws((1, 4, 5, 6), (1, 3, 5, 6)), target)


def test_data_movement(target):
    def body(x):
        slices = x[:, 1:3], x[..., ::2], x[:, :, -1], *x.split([1, 3], 1), *x.chunk(2, -1)
        return *slices, x.reshape(2, -1), x.permute(0, 3, 1, 2), x.transpose(1, 2).flatten(1)

    check(Net(body), draws((1, 4, 5, 6)), target)
