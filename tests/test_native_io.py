"""Inputs and outputs in the forms that firmware has, and budgets."""

import re

import pytest
import torch
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.runtime import Runtime
from torch import nn

import torch_ethos
from helpers import BOTH, U65, Net, draws, sqnr_db
from torch_ethos import CompileError, Format, Pixels, RunError

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def kernels(program):
    plans = deserialize_pte_binary(program.pte).program.execution_plan
    return [operator.name for plan in plans for operator in plan.operators]


def network():
    return nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 3, 1)).eval()


def normalised(pixels):
    return (pixels.permute(0, 3, 1, 2) / 255 - torch.tensor(MEAN).view(3, 1, 1)) / torch.tensor(STD).view(3, 1, 1)


@pytest.mark.parametrize("target", BOTH)
def test_pixels_are_right_at_the_borders_too(target):
    model, frames = network(), list(torch.randint(256, (17, 1, 10, 12, 3), dtype=torch.uint8))
    formats = {"inputs": {"input": Pixels(MEAN, STD)}, "outputs": {0: "nhwc"}}
    program = torch_ethos.compile(model, map(normalised, frames[:-1]), target, io="integer", **formats)
    (first,), (last,) = program.inputs, program.outputs
    assert (first.dtype, first.shape, first.layout) == (torch.uint8, (1, 10, 12, 3), "nhwc")
    assert (last.dtype, last.shape, kernels(program)) == (torch.int8, (1, 10, 12, 3), [])
    stored = program(frames[-1])
    assert torch.equal(program.in_runtime()(frames[-1])[0], stored)
    expected, actual = (
        model(normalised(frames[-1])).permute(0, 2, 3, 1),
        (stored.float() - last.zero_point) * last.scale,
    )
    for part in (..., (0, 0), (0, -1), (0, slice(None), 0), (0, slice(None), -1)):
        assert sqnr_db(expected[part], actual[part]) > 30
    with pytest.raises(RunError, match="shape"):
        program(normalised(frames[-1]))


def test_the_pte_carries_its_scales_as_constant_methods():
    model, samples = network(), draws((1, 3, 6, 6))
    program = torch_ethos.compile(model, samples, io="integer")
    loaded = Runtime.get().load_program(program.pte)
    for side, port in (("input", program.inputs[0]), ("output", program.outputs[0])):
        scale, zero_point = (loaded.load_method(f"{side}0_{key}").execute([])[0] for key in ("scale", "zp"))
        assert (scale, zero_point) == (port.scale, port.zero_point)
    assert program.evaluate(draws((1, 3, 6, 6), seed=1)).sqnr_db > 30


def test_each_tensor_has_its_own_format():
    model = Net(lambda a, b, conv: (conv(a) + b, conv(a).sigmoid()), nn.Conv2d(3, 3, 1))
    samples = draws((1, 3, 4, 5), (1, 3, 4, 5))
    program = torch_ethos.compile(model, samples, inputs={1: Format("nhwc", integer=True)}, outputs={1: Pixels()})
    assert [port.dtype.is_floating_point for port in program.inputs + program.outputs] == [True, False, True, False]
    a, b = samples[0]
    total, picture = program(a, program.inputs[1].encode(b))
    assert sqnr_db(model(a, b)[0], total) > 30
    assert (picture.permute(0, 3, 1, 2) - 255 * model(a, b)[1]).abs().max() < 2


def test_int64_edges_become_int32():
    model = Net(lambda tokens, table: table(tokens).argmax(-1), nn.Embedding(9, 4))
    samples = list(torch.randint(9, (8, 1, 5)))
    program = torch_ethos.compile(model, samples, io="integer")
    assert kernels(program) == []
    assert torch.equal(program(samples[0].int()), model(samples[0]).int())


def test_cortex_m_kernels_take_the_arguments_of_their_schema():
    program = torch_ethos.compile(network(), draws((1, 3, 6, 6)), edge_kernels="cortex_m")
    assert sorted(kernels(program)) == ["cortex_m::dequantize_per_tensor", "cortex_m::quantize_per_tensor"]
    plan = next(plan for plan in deserialize_pte_binary(program.pte).program.execution_plan if plan.name == "forward")
    for call in (step.instr_args for step in plan.chains[0].instructions if hasattr(step.instr_args, "op_index")):
        kinds = [type(plan.values[index].val).__name__ for index in call.args]
        assert kinds == ["Tensor", "Double", "Int", "Int", "Int", "Int", "Tensor", "Tensor"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": {"image": "nhwc"}}, "no input 'image'; its inputs are input"),
        ({"inputs": {0: "nchw8"}}, "unknown format"),
        ({"inputs": {0: Pixels((0.5, 0.5), 1)}}, "has 3 channels"),
        ({"inputs": {0: Pixels()}}, "far outside what pixels give"),
        ({"io": "float"}, "choose model or integer"),
        ({"sram_limit": "2MB"}, "KiB or MiB"),
        ({"flash_limit": -1}, "above 0"),
        ({"flash_limit": "1KiB"}, r"least that would do is \d+ bytes"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(CompileError, match=message):
        torch_ethos.compile(network(), draws((1, 3, 6, 6)), **options)


def test_integer_io_allows_no_cpu_operator():
    with pytest.raises(CompileError, match="topk"):
        torch_ethos.compile(Net(lambda x: x.topk(2).values.relu()), draws((2, 8)), io="integer")


@pytest.mark.parametrize("target", [*BOTH, U65])
def test_the_least_sram_that_an_error_names_does_fit(target):
    layers = nn.Conv2d(3, 32, 3, padding=1), nn.ReLU6(), nn.Conv2d(32, 32, 3, padding=1, groups=32), nn.Conv2d(32, 2, 1)
    model, samples = nn.Sequential(*layers), draws((1, 3, 48, 48), count=8)
    with pytest.raises(CompileError, match=r"(?s)At the peak:.*tensor of \d") as refusal:
        torch_ethos.compile(model, samples, target, sram_limit="4KiB")
    least = int(re.search(r"least that would do is (\d+) bytes", str(refusal.value))[1])
    tight, roomy = (torch_ethos.compile(model, samples, target, sram_limit=n).report for n in (least, "1.5MiB"))
    assert tight.memory.total <= least < roomy.memory.total
    assert roomy.cycles <= tight.cycles
