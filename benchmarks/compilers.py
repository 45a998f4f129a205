"""Compiles one model with torch-ethos or with the peer, ExecuTorch's own Arm backend, and measures the result."""

import contextlib
import csv
import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import torch

import torch_ethos
from torch_ethos.target import Target


def _cpu_seconds():
    return sum(os.times()[:4])  # children included


def _sqnr_db(case, run):
    with torch.no_grad():
        expected, actual = (torch.stack([model(*x) for x in case.held_out]).double() for model in (case.model, run))
    return float(10 * torch.log10(expected.square().sum() / (expected - actual).square().sum()))


def ours(case, target):
    start = _cpu_seconds()
    program = torch_ethos.compile(case.model, case.calibration, target)
    return {
        "seconds": _cpu_seconds() - start,
        "cycles": program.report.cycles,
        "sram": max(delegate.sram for delegate in program.delegates),
        "flash": len(program.pte),
        "cpu_ops": len(program.cpu_ops),
        "sqnr_db": _sqnr_db(case, program),
    }


def _estimates(folder):
    rows = [row for path in folder.rglob("*_summary_*.csv") for row in csv.DictReader(path.read_text().splitlines())]
    return sum(float(row["cycles_total"]) for row in rows), max(1024 * float(row["sram_memory_used"]) for row in rows)


def peer(case, target):
    """By its documented recipe: per-channel int8. Its accuracy is that of PyTorch's fake-quantized model."""
    from executorch.backends.arm import arm_vela
    from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
    from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
    from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    system, example = Target.named(target), case.calibration[0]
    spec = EthosUCompileSpec(target, system.system_config, system.memory_mode)
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        kept, small, vela, calls = Path(scratch, "kept"), Path(scratch, "small"), arm_vela.vela.main, []

        def vela_and_keep(arguments):
            status, tosa = vela(arguments), Path(next(word for word in arguments if word.endswith(".tosa")))
            copy = shutil.copytree(tosa.parent, kept / str(len(calls))) / tosa.name
            calls.append([*(word for word in arguments if word != str(tosa)), copy])
            return status

        start = _cpu_seconds()
        quantizer = EthosUQuantizer(spec).set_global(get_symmetric_quantization_config(is_per_channel=True))
        model = prepare_pt2e(torch.export.export(case.model, example).module(check_guards=False), quantizer)
        with torch.no_grad():
            for sample in case.calibration:
                model(*sample)
        model = convert_pt2e(model)
        with mock.patch.object(arm_vela.vela, "main", vela_and_keep):
            edge = to_edge_transform_and_lower(
                torch.export.export(model, example),
                partitioner=[EthosUPartitioner(spec)],
                compile_config=EdgeCompileConfig(_check_ir_validity=False),
            )
        called = [str(node.target) for node in edge.exported_program().graph.nodes if node.op == "call_function"]
        flash, seconds = len(edge.to_executorch().buffer), _cpu_seconds() - start
        for number, arguments in enumerate(calls):
            flags = ["--optimise=Size", f"--output-dir={small / str(number)}"]
            subprocess.run([sys.executable, "-m", "ethosu.vela", *arguments, *flags], check=True, capture_output=True)
        (cycles, sram), (small_cycles, small_sram) = _estimates(kept), _estimates(small)
    return {
        "seconds": seconds,
        "cycles": round(cycles),
        "sram": round(sram),
        "small_cycles": round(small_cycles),
        "small_sram": round(small_sram),
        "flash": flash,
        "cpu_ops": sum(not any(free in name for free in ("delegate", "getitem", "quantize_per")) for name in called),
        "sqnr_db": _sqnr_db(case, model),
    }
