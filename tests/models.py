"""Models that several test files use."""

import torch
from torch import nn


class Branches(nn.Module):
    """Gives the same input to each layer, so that one compile tests them all."""

    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, x):
        return [layer(x) for layer in self.layers]


def trained(norm):
    """A batch norm whose statistics and parameters are not the identity."""
    with torch.no_grad():
        for values in (norm.weight, norm.running_var):
            values.uniform_(0.5, 2)
        for values in (norm.bias, norm.running_mean):
            values.uniform_(-0.5, 0.5)
    return norm.eval()


IMAGE = (1, 3, 8, 8)


def classifier():
    layers = nn.Conv2d(3, 8, 3, padding=1), trained(nn.BatchNorm2d(8)), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(), nn.Linear(128, 10)).eval()
