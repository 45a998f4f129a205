"""An operator of your own, and the rule that puts it on the NPU. Run it, or give it to `--plugin`."""

import torch

import torch_ethos
from torch_ethos.extend import Value, apply, converts, ops, require, shape


@torch.library.custom_op("example::gate", mutates_args=())
def gate(x: torch.Tensor, control: torch.Tensor) -> torch.Tensor:
    return x * torch.sigmoid(control)


@gate.register_fake
def _(x, control):
    return torch.empty_like(x)


@converts("example::gate")
def convert_gate(x: Value, control: Value) -> Value:
    require(shape(x) == shape(control), "its rule takes tensors of one shape")
    return ops.Mul.of(x, apply("sigmoid", control))


class Gated(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.value, self.control = torch.nn.Linear(16, 8), torch.nn.Linear(16, 8)

    def forward(self, x):
        return gate(self.value(x), self.control(x))


if __name__ == "__main__":
    print(torch_ethos.compile(Gated(), [torch.randn(1, 16) for _ in range(32)], require_npu=True).report)
