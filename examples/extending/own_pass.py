"""A pass of your own, which gives every ReLU a ceiling. Run it, or give it to `--plugin`."""

from dataclasses import dataclass
from math import inf

import torch

import torch_ethos
from torch_ethos.extend import Pass, Rules, Value, ops

rules = Rules()


@rules
def cap(op: ops.Clamp, ceiling: float) -> Value | None:
    return op.like(op.x, high=ceiling) if (op.low, op.high) == (0, inf) else None


@dataclass
class CapRelu(Pass):
    """Gives every ReLU a ceiling, so that rare peaks do not widen its range."""

    ceiling: float = 6.0

    def run(self, module):
        rules.apply(module, self.ceiling)


if __name__ == "__main__":
    model = torch.nn.Sequential(torch.nn.Linear(16, 8), torch.nn.ReLU())
    samples = [torch.randn(1, 16) for _ in range(32)]
    program = torch_ethos.compile(model, samples, passes={"convert-to-npu": CapRelu(ceiling=1.0)})
    print(f"The largest output is {max(program(x).max() for x in samples):.2f}")
