"""The cost of each layer, and the trade between cycles and SRAM."""

import pytest
from torch import nn

from helpers import check, draws


def test_layers_add_up_and_goals_are_in_order():
    model = nn.Sequential(nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.ReLU(), nn.Conv2d(32, 4, 3, 2))
    samples = draws((1, 3, 48, 48), count=8)
    fast, balanced, small = (check(model, samples, optimize=goal).report for goal in ("speed", "balanced", "memory"))
    assert fast.cycles <= balanced.cycles <= small.cycles
    assert fast.sram >= balanced.sram >= small.sram
    assert fast.sram > small.sram
    assert sum(layer.cycles for layer in fast.layers) == pytest.approx(fast.cycles, rel=0.01)
    assert max(fast.layers, key=lambda layer: layer.cycles).source.module == "2"
    assert {layer.source.module for layer in fast.layers if layer.weight_bytes} == {"0", "2", "4"}
