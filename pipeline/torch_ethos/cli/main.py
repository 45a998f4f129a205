"""Compiles PyTorch models for Arm's Ethos-U NPUs."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import torch_ethos
from torch_ethos.cli.shell import run_command
from torch_ethos.quiet import no_python_noise
from torch_ethos.target import ACCELERATORS, DEFAULT_ACCELERATOR


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("torch-ethos", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    compile = commands.add_parser("compile", help="compile a .pt2 file into a .pte")
    compile.set_defaults(command=_compile)
    compile.add_argument("model", type=Path, help="a .pt2 file from torch.export.save")
    compile.add_argument("--calibration", type=Path, required=True, metavar="DATA", help="typical inputs, as an .npz")
    compile.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    compile.add_argument("--target", default=DEFAULT_ACCELERATOR, help=f"one of {', '.join(ACCELERATORS)}")
    compile.add_argument("--system-config", metavar="NAME", help="as in Vela")
    compile.add_argument("--memory-mode", metavar="NAME", help="as in Vela")
    compile.add_argument("--vela-config", type=Path, metavar="INI", help="a board's Vela configuration")
    compile.add_argument("--require-npu", action="store_true", help="fail if any operator would stay on the CPU")
    compile.add_argument("--dump-ir", dest="dump_dir", type=Path, metavar="FOLDER", help="write the IR after each pass")
    return parser


def _compile(model: Path, calibration: Path, output: Path, **options: Any) -> None:
    from torch_ethos.cli.loading import load_model, load_samples

    exported = load_model(model)
    program = torch_ethos.compile(exported, load_samples(calibration, exported), **options)
    program.save(output)
    print(program.report)
    print(f"Wrote {output / 'model.pte'}")


def main() -> int:
    options = vars(_parser().parse_args())

    def command() -> int:
        with no_python_noise():
            options.pop("command")(**options)
        return 0

    return run_command("torch-ethos", command)
