"""Compiles PyTorch models for Arm's Ethos-U NPUs."""

from __future__ import annotations

import argparse
import re
from pathlib import Path
from typing import Any

import torch_ethos
from torch_ethos.cli.inspect import inspect
from torch_ethos.cli.shell import load_plugin, run_command
from torch_ethos.deploy import CMAKE_DIR
from torch_ethos.errors import CompileError
from torch_ethos.files import check_writable
from torch_ethos.quiet import no_python_noise
from torch_ethos.target import ACCELERATORS, DEFAULT_ACCELERATOR


def _named(text: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"{text!r} should be NAME=VALUE")
    return name, value


def _pixels(text: str) -> torch_ethos.Pixels:
    mean, _, std = text.partition(":")
    return torch_ethos.Pixels(mean.split(","), std.split(","))  # type: ignore[arg-type]


def _formats(nhwc: list[str], pixels: list[tuple[str, str]]) -> dict[str, dict[str | int, Any]]:
    """Every output's name starts with `output`."""
    formats: dict[str, Any] = dict.fromkeys(nhwc, "nhwc")
    for name, text in pixels:
        formats[name] = _pixels(text)
    outputs: dict[str | int, Any] = {
        name: formats.pop(name) for name in list(formats) if re.match(r"output($|[\[.])", name)
    }
    return {"inputs": dict(formats.items()), "outputs": outputs}


def _added_passes(plugins: list[str], places: list[str]) -> dict[str, list[Any]]:
    from torch_ethos.cli.pipeline_text import PipelineError, parse_pipeline

    for plugin in plugins:
        load_plugin(plugin)
    added: dict[str, list[Any]] = {}
    for place in places:
        name, _, text = place.partition("=")
        try:
            added.setdefault(name, []).extend(parse_pipeline(text))
        except PipelineError as error:
            raise CompileError(str(error)) from None
        if not text:
            raise CompileError(f"--after {place} should be like --after fold-affine=my-pass")
    return added


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("torch-ethos", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    compile = commands.add_parser("compile", help="compile a .pt2 file into a .pte")
    compile.set_defaults(command=_compile)
    compile.add_argument("model", type=Path, help="a .pt2 file from torch.export.save")
    compile.add_argument(
        "--calibration",
        type=Path,
        required=True,
        metavar="DATA",
        help="an .npz, .npy or .pt of typical inputs, or a folder of those or of images",
    )
    compile.add_argument("--normalize", metavar="MEAN:STD", help="of calibration images, once scaled to 0..1")
    compile.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    compile.add_argument("--target", default=DEFAULT_ACCELERATOR, help=f"one of {', '.join(ACCELERATORS)}")
    compile.add_argument("--system-config", metavar="NAME", help="as in Vela")
    compile.add_argument("--memory-mode", metavar="NAME", help="as in Vela")
    compile.add_argument("--vela-config", type=Path, metavar="INI", help="a board's Vela configuration")
    compile.add_argument("--precision", choices=("auto", "int8", "int16"), default="auto", help="of the activations")
    compile.add_argument("--accuracy-target", type=float, metavar="DB", help="the SQNR to spend cycles on reaching")
    each: dict[str, Any] = {"action": "append", "default": []}
    compile.add_argument("--override", **each, type=_named, metavar="MODULE=int16", help="one module's precision")
    compile.add_argument("--optimize", choices=("balanced", "speed", "memory"), default="balanced")
    compile.add_argument("--sram-limit", metavar="SIZE", help="in bytes, or like 1.5MiB")
    compile.add_argument("--flash-limit", metavar="SIZE", help="in bytes, or like 1.5MiB")
    compile.add_argument("--io", choices=("model", "integer"), default="model", help="integer needs no CPU operator")
    compile.add_argument("--nhwc", **each, metavar="NAME", help="an input or output to have its channels last")
    compile.add_argument("--pixels", **each, type=_named, metavar="NAME=MEAN:STD", help="one to be uint8 NHWC pixels")
    compile.add_argument("--edge-kernels", choices=("portable", "cortex_m"), default="portable", help="for float edges")
    compile.add_argument("--require-npu", action="store_true", help="fail if any operator would stay on the CPU")
    compile.add_argument("--plugin", **each, metavar="FILE", help="Python that defines operators, rules or passes")
    compile.add_argument("--after", **each, metavar="PASS=PASSES", help="runs your passes after one of the compiler's")
    compile.add_argument("--dump-ir", dest="dump_dir", type=Path, metavar="FOLDER", help="write the IR after each pass")

    inspector = commands.add_parser("inspect", help="print a .pte's memory needs, inputs, outputs and CPU kernels")
    inspector.set_defaults(command=inspect)
    inspector.add_argument("file", type=Path, help="a .pte for an Ethos-U, from any compiler")

    cmake_dir = commands.add_parser("cmake-dir", help="print the folder of the CMake package")
    cmake_dir.set_defaults(command=lambda: print(CMAKE_DIR))

    run = commands.add_parser("run", help="run a .pte for Ethos-U55 or U65 on the emulator")
    run.set_defaults(command=_run)
    run.add_argument("pte", type=Path, help="a .pte file, from torch-ethos or from ExecuTorch's Arm backend")
    run.add_argument("--input", dest="data", type=Path, required=True, metavar="DATA", help="the inputs, as an .npz")
    run.add_argument("-o", "--output", type=Path, metavar="FILE", help="write the outputs to this .npz")
    return parser


def _compile(model: Path, calibration: Path, output: Path, normalize: str | None, **options: Any) -> None:
    for folder in filter(None, (output, options["dump_dir"])):
        check_writable(folder)
    options["passes"] = _added_passes(options.pop("plugin"), options.pop("after"))

    from torch_ethos.cli.loading import load_model, load_samples

    options |= _formats(options.pop("nhwc"), options.pop("pixels")) | {"overrides": dict(options.pop("override"))}
    exported = load_model(model)
    samples = load_samples(calibration, exported, options["inputs"], _pixels(normalize) if normalize else None)
    program = torch_ethos.compile(exported, samples, **options)
    program.save(output)
    print(program.report)
    print(f"Wrote {output / 'model.pte'}")


def _run(pte: Path, data: Path, output: Path | None) -> None:
    from torch_ethos.cli.run import run

    run(pte, data, output)


def main() -> int:
    options = vars(_parser().parse_args())

    def command() -> int:
        with no_python_noise():
            options.pop("command")(**options)
        return 0

    return run_command("torch-ethos", command)
