"""The emulator: what earns it trust, what it refuses, and the check that it gives every compile."""

import dataclasses
import re
import signal
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch_mlir import ir

import torch_ethos
from helpers import U55, U85, Net, draws, sqnr_db
from models import IMAGE, classifier
from torch_ethos import InternalError, RunError
from torch_ethos.backend.serialize import serialize
from torch_ethos.backend.vela import largest_arena, run_vela
from torch_ethos.cli.main import main
from torch_ethos.emulator.check import SelfCheck, difference
from torch_ethos.emulator.machine import run_blob
from torch_ethos.emulator.stream import EmulationError, Stream
from torch_ethos.lower import faults
from torch_ethos.pte_file import read_pte
from torch_ethos.runtime.host import HostRuntime
from torch_ethos.runtime.reference import ReferenceDelegate, run_tosa
from torch_ethos.target import ACCELERATORS, Target
from torch_ethos_dialect.base import new_context
from torch_ethos_dialect.graph import body, functions
from torch_ethos_dialect.types import element, shape

SMALL_NPUS = [name for name in ACCELERATORS if "u85" not in name]
FAULTS = sorted((Path(__file__).parents[1] / "docs" / "vela").glob("*.mlir"))


def noise(dims, kind="i8"):
    return np.random.default_rng(0).integers(-128, 128, dims).astype(f"int{kind[1:]}")


def vela(tosa, name=U55, arena=None):
    target = Target.named(name)
    return run_vela(tosa, target, [arena or largest_arena(target)])[0]


def many_layers(x, stem, depthwise, wide, up, linear):
    x = stem(x).relu()
    x = x + nn.functional.hardswish(depthwise(x))
    pooled = nn.functional.max_pool2d(wide(x), 3, 2, 1)
    tokens = linear(nn.functional.avg_pool2d(pooled, 2).flatten(2).transpose(1, 2))
    return up(pooled) * 0.5, tokens @ tokens.transpose(1, 2)


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    """From ExecuTorch's Arm backend: the .pte, its TOSA, its quantized model, and a channels-last input."""
    from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
    from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
    from executorch.exir import to_edge_transform_and_lower
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    torch.manual_seed(0)
    layers = nn.Conv2d(3, 40, 3, 2, 1), nn.Conv2d(40, 40, 3, 1, 2, 2, 40), nn.Conv2d(40, 21, (9, 3), padding=(4, 1))
    model = Net(many_layers, *layers, nn.ConvTranspose2d(21, 5, 2, 2), nn.Linear(21, 8)).eval()
    example, folder = (
        (torch.randn(1, 3, 64, 48).to(memory_format=torch.channels_last),),
        tmp_path_factory.mktemp("arm"),
    )
    spec = EthosUCompileSpec(U55).dump_intermediate_artifacts_to(str(folder))
    quantizer = EthosUQuantizer(spec).set_global(get_symmetric_quantization_config(is_per_channel=True))
    model = prepare_pt2e(torch.export.export(model, example).module(check_guards=False), quantizer)
    model(*example)
    model = convert_pt2e(model)
    edge = to_edge_transform_and_lower(torch.export.export(model, example), partitioner=[EthosUPartitioner(spec)])
    (tosa,) = folder.rglob("out.tosa")
    return edge.to_executorch().buffer, tosa.read_bytes(), model, example[0]


@pytest.mark.parametrize("arena", [None, 1], ids=["whole", "striped"])
@pytest.mark.parametrize("target", SMALL_NPUS)
def test_the_peers_tosa_gives_what_the_reference_model_gives(peer, target, arena):
    compiled = vela(peer[1], target, arena)
    inputs = [noise(port.shape[2:]) // 2 for port in compiled.blob.inputs]  # as wide as the calibration
    expected = run_tosa(peer[1], inputs)
    assert all(len(np.unique(output)) > 10 for output in expected)
    assert difference(compiled, inputs, expected) is None


def test_the_peers_pte_runs(peer):
    pte, tosa, model, x = peer
    actual, (delegate,) = torch_ethos.emulate(pte, x.contiguous()), read_pte(pte).delegates
    reference = ReferenceDelegate(tosa, [port.shape[2:] for port in delegate.blob.inputs], [])
    expected = HostRuntime(pte, lambda _, inputs: reference.on_arrays(inputs), {0: (0, 2, 3, 1)})(x)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    assert sqnr_db(model(x)[0], actual[0]) > 25


@pytest.mark.parametrize("path", FAULTS, ids=lambda path: path.stem)
def test_each_known_fault_shows(path):
    """When one fails here, Vela has been mended, and the compiler need not avoid that form any more."""
    with new_context(), ir.Location.unknown():
        module = ir.Module.parse(path.read_text())
        (function,) = functions(module.operation)
        tosa, inputs = serialize(function).tosa, [noise(shape(x), element(x)) for x in body(function).arguments]
    target = next((name for name in SMALL_NPUS if name in path.read_text()), U55)
    problem = difference(vela(tosa, target), inputs, run_tosa(tosa, inputs))
    assert re.search("differ from|nothing wrote|leaves the", problem or "")


def test_the_known_faults_are_all_there():
    assert "pad-convolution" in [path.stem for path in FAULTS]


def around_the_faults(a, b, c, d, e, f, g, h):
    sliced = a[..., 3:11].amax(1), nn.functional.layer_norm(b[..., 3:11], (8,)), c[..., 3:11] @ c[..., :8, :5].tanh()
    joined = torch.cat([e.amax(1, keepdim=True), f.amax(1, keepdim=True)], 2)
    outer = g.reshape(1, 32, 19, 1) - torch.arange(3.0)
    return (
        *sliced,
        d[..., 3:11].tanh() @ d[..., 3:11].mT,
        joined,
        f.amin(2).reshape(2, 2, -1),
        outer,
        h.transpose(1, 2).tanh(),
    )


@pytest.mark.parametrize("target", [U55, "ethos-u55-32"])
def test_the_compiler_avoids_them(target):
    samples = draws(*[(1, 4, 8, 19)] * 8, count=4)
    program = torch_ethos.compile(Net(around_the_faults), samples, target, require_npu=True)
    torch.testing.assert_close(torch_ethos.emulate(program.pte, *samples[0]), program(*samples[0]), rtol=0, atol=0)


class Culprit(nn.Module):
    def forward(self, x):
        return x[..., 3:11].amax(1)


def test_a_wrong_binary_is_refused_with_the_layers_name(monkeypatch, tmp_path):
    monkeypatch.setattr(faults, "_fault", lambda *_: None)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    model = nn.Sequential(Culprit(), nn.Linear(8, 4), nn.Tanh())
    with pytest.raises(InternalError, match=r"reduce_max' in 0 \(.*test_emulator.py"):
        torch_ethos.compile(model, draws((1, 4, 6, 19), count=4))


def test_a_wrong_schedule_gives_way_to_another(monkeypatch):
    seen = []
    monkeypatch.setattr(SelfCheck, "fault", lambda _, compiled: seen.append(compiled.blob) or len(seen) == 1)
    model = nn.Sequential(nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 4, 3))
    program = torch_ethos.compile(model, draws((1, 3, 32, 32), count=4))
    assert program.delegates[0].blob == seen[1] != seen[0]


@pytest.fixture(scope="module")
def program():
    return torch_ethos.compile(classifier(), draws(IMAGE))


def with_word(blob, code, word):
    """Replaces the first command that has this code."""
    words = Stream.parse(blob.commands).words
    at = len(blob.commands) - 4 * (len(words) - [each & 0xFFFF for each in words].index(code))
    return dataclasses.replace(blob, commands=blob.commands[:at] + struct.pack("<I", word) + blob.commands[at + 4 :])


DAMAGE = {
    "is unknown": lambda blob: with_word(blob, 0x107, 0x1FF),
    "IFM_PRECISION = 0x11": lambda blob: with_word(blob, 0x105, 0x11_0105),
    "IFM_UPSCALE is used before": lambda blob: with_word(blob, 0x107, 0x12F),
    "region 5": lambda blob: with_word(blob, 0x10F, 0x5_010F),
    "read-only": lambda blob: with_word(blob, 0x11F, 0x11F),
    "nothing wrote": lambda blob: with_word(blob, 0x002, 0x012),
    "leaves the": lambda blob: dataclasses.replace(blob, weights=blob.weights[:32]),
    "weights": lambda blob: dataclasses.replace(blob, weights=bytes(len(blob.weights))),
    "cut short": lambda blob: dataclasses.replace(blob, commands=blob.commands[:-8]),
}


@pytest.mark.parametrize("complaint", DAMAGE)
def test_damaged_commands_are_errors(program, complaint):
    blob = program.delegates[0].blob
    with pytest.raises(EmulationError, match=complaint):
        run_blob(DAMAGE[complaint](blob), [noise(port.shape) for port in blob.inputs])


def test_refusals(program):
    with pytest.raises(RunError, match="is for Ethos-U85"):
        torch_ethos.emulate(torch_ethos.compile(Net(torch.tanh), draws(IMAGE), U85).pte, torch.zeros(IMAGE))
    with pytest.raises(RunError, match=r"takes .*float32 \[1, 3, 8, 8\]"):
        torch_ethos.emulate(program.pte, torch.zeros(3, 8, 8))
    with pytest.raises(RunError, match="give the bytes"):
        torch_ethos.emulate("model.pte", torch.zeros(IMAGE))


def test_the_command(program, tmp_path, monkeypatch, capfd):
    samples = [x for (x,) in draws(IMAGE, count=3)]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(sys, "argv", ["torch-ethos", "run", "model.pte", "--input", "x.npz", "-o", "y.npz"])
    Path("model.pte").write_bytes(program.pte)
    np.savez("x.npz", torch.stack(samples).double().numpy())
    assert main() == 0
    assert np.array_equal(np.load("y.npz")["output"], torch.stack([program(x) for x in samples]))
    np.savez("x.npz", np.zeros(5))
    assert main() != 0
    assert "[1, 3, 8, 8]" in capfd.readouterr().err
