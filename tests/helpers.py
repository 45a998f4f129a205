"""What the tests share: models from functions, seeded inputs, and the comparison with the float model."""

import torch
from torch.utils._pytree import tree_leaves

import torch_ethos

U55, U65, U85 = "ethos-u55-128", "ethos-u65-256", "ethos-u85-256"
BOTH = (U55, U85)


class Net(torch.nn.Module):
    """`body(*inputs, *layers)` as a module."""

    def __init__(self, body, *layers):
        super().__init__()
        self.body, self.layers = body, torch.nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.body(*inputs, *self.layers)


def draws(*shapes, count=24, seed=0):
    """Samples of inputs, uniform from -2 to 2."""
    generator = torch.Generator().manual_seed(seed)
    return [tuple(4 * torch.rand(shape, generator=generator) - 2 for shape in shapes) for _ in range(count)]


def sqnr_db(expected, actual):
    noise = (expected.double() - actual.double()).square().sum()
    return float(10 * torch.log10(expected.double().square().sum() / noise)) if noise else float("inf")


def outputs(model, samples):
    """Each output, stacked over the samples."""
    with torch.no_grad():
        results = [tree_leaves(model(*(x.clone() for x in sample))) for sample in samples]
    return [torch.stack(column) for column in zip(*results, strict=True)]


def check(model, samples, target=U55, min_db=25, whole=True, **options):
    """Compiles, and compares with the float model on the last four samples, which calibration never sees."""
    program = torch_ethos.compile(model.eval(), samples[:-4], target, **options)
    if whole:
        assert (len(program.delegates), program.cpu_ops) == (1, [])
    pairs = zip(outputs(model, samples[-4:]), outputs(program, samples[-4:]), strict=True)
    for index, (expected, actual) in enumerate(pairs):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), f"output {index}"
        if expected.is_floating_point():
            assert sqnr_db(expected, actual) >= min_db, f"output {index}: {sqnr_db(expected, actual):.1f} dB"
        else:
            assert torch.equal(actual, expected), f"output {index}"
    return program
