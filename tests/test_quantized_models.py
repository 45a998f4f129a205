"""Models that PT2E has quantized: their scales are kept, and one example input is enough."""

from itertools import cycle

import pytest
import torch
from executorch.backends.arm import quantizer as arm
from executorch.backends.arm.ethosu import EthosUCompileSpec
from executorch.backends.arm.quantizer.arm_quantizer import get_symmetric_a16w8_quantization_config
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
from torch import fx, nn
from torchao.quantization.pt2e import move_exported_model_to_eval
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e, prepare_qat_pt2e

import torch_ethos
from helpers import BOTH, U55, U85, Net, draws, outputs, sqnr_db

DEQUANTIZE = torch.ops.quantized_decomposed.dequantize_per_tensor.default


def by_arm(config):
    return arm.EthosUQuantizer(EthosUCompileSpec(U85)).set_global(config)


def by_xnnpack(**options):
    return xnnpack.XNNPACKQuantizer().set_global(xnnpack.get_symmetric_quantization_config(**options))


QUANTIZERS = {
    "arm": lambda: by_arm(arm.get_symmetric_quantization_config()),
    "arm-int16": lambda: by_arm(get_symmetric_a16w8_quantization_config()),
    "arm-int4": lambda: by_arm(arm.get_symmetric_quantization_config(weight_qmin=-7, weight_qmax=7)),
    "arm-trained": lambda: by_arm(arm.get_symmetric_quantization_config(is_qat=True)),
    "xnnpack": lambda: by_xnnpack(is_per_channel=True),
    "xnnpack-trained": lambda: by_xnnpack(is_qat=True),
}


def quantized(model, name, samples):
    trained = name.endswith("trained")
    graph = torch.export.export(model.train(trained), samples[0]).module(check_guards=False)
    prepared = (prepare_qat_pt2e if trained else prepare_pt2e)(graph, QUANTIZERS[name]())
    optimizer = torch.optim.SGD(prepared.parameters(), 1e-3) if trained else None
    for sample in samples:
        results = prepared(*sample)
        if optimizer:
            optimizer.zero_grad()
            sum(result.square().mean() for result in results).backward()
            optimizer.step()
    return move_exported_model_to_eval(convert_pt2e(prepared))


def output_steps(model):
    results = model.graph.output_node().args[0]
    assert all(isinstance(node, fx.Node) and node.target == DEQUANTIZE for node in results)
    return [node.args[1] for node in results]


def compiled(model, example, target):
    program = torch_ethos.compile(model, [example], target)
    assert (len(program.delegates), program.cpu_ops) == (1, [])
    return program


def assert_within_a_step(model, samples, target):
    """Compiles from an input of zeros, which says nothing about any range."""
    program = compiled(model, tuple(map(torch.zeros_like, samples[0])), target)
    columns = zip(outputs(model, samples), outputs(program, samples), output_steps(model), strict=True)
    for index, (expected, actual, step) in enumerate(columns):
        steps = (actual.double() - expected.double()) / step
        assert float(steps.abs().max()) < 1.02, f"output {index}"
        assert (steps - steps.round()).abs().max() < 0.02, f"output {index} has another scale"


def with_statistics(norm):
    norm.running_mean.uniform_(-0.5, 0.5)
    norm.running_var.uniform_(0.5, 2)
    return norm


@pytest.mark.parametrize("name, target", list(zip(QUANTIZERS, cycle(BOTH))))
def test_each_layer_is_within_a_step(name, target):
    def body(x, y, *layers):
        return *(layer(x) for layer in layers), x + y, x * y, torch.cat([x, y], 1)

    # For training, PT2E takes ten seconds to fold a batch norm.
    norm = nn.Identity() if name.endswith("trained") else with_statistics(nn.BatchNorm2d(6))
    layers = [
        nn.Sequential(nn.Conv2d(4, 6, 3, padding=1), norm, nn.ReLU()),
        nn.Conv2d(4, 4, 3, 2, 1, groups=4),
        nn.Conv2d(4, 4, 4, 4, groups=2),
        nn.Linear(8, 5),
        nn.AdaptiveAvgPool2d(1),
    ]
    samples = [(x, 0.3 * y + 1) for x, y in draws(*[(2, 4, 8, 8)] * 2, count=8)]
    assert_within_a_step(quantized(Net(body, *layers), name, samples[:4]), samples[4:], target)


@pytest.mark.parametrize("name, target", [("arm", U55), ("arm-int16", U85)])
def test_layers_that_are_rewritten_are_within_a_step(name, target):
    def body(x, y, *layers):
        return *(layer(x) for layer in layers), x @ y, x - y

    layers = [
        nn.ConvTranspose2d(4, 3, 3, 2),
        nn.AvgPool2d(3, 2, 1),
        nn.MaxPool2d(2),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.Hardswish(),
        nn.Sigmoid(),
        nn.GELU(),
    ]
    samples = draws(*[(1, 4, 6, 6)] * 2, count=8)
    assert_within_a_step(quantized(Net(body, *layers), name, samples[:4]), samples[4:], target)


def test_layers_that_are_split_are_within_a_step():
    layers = [
        nn.AvgPool2d(3, 2, 1, count_include_pad=False),
        nn.Upsample((9, 11), mode="bilinear", align_corners=True),
        nn.Conv2d(4, 4, 3, padding=36, dilation=36),
        nn.LayerNorm(6),
    ]
    samples = draws((1, 4, 6, 6), count=8)
    model = Net(lambda x, *layers: [layer(x) for layer in layers], *layers)
    assert_within_a_step(quantized(model, "arm", samples[:4]), samples[4:], U55)


def test_a_whole_exported_network():
    def body(x, stem, block, head):
        x = stem(x)
        return [head(x + block(x))]

    stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2), with_statistics(nn.BatchNorm2d(8)), nn.ReLU6())
    block = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.ReLU(), nn.Conv2d(8, 8, 1))
    head = nn.Sequential(nn.MaxPool2d(2), nn.Flatten(), nn.Linear(72, 10))
    samples = draws((1, 3, 13, 13), count=12)
    model = quantized(Net(body, stem, block, head), "arm", samples[:8])
    program = compiled(torch.export.export(model, samples[0]), samples[0], U55)
    assert sqnr_db(*outputs(model, samples[8:]), *outputs(program, samples[8:])) > 35
