"""Runs the passes of one compile: shows progress, writes dumps, and turns failures into errors to act on."""

from __future__ import annotations

import shlex
import sysconfig
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from torch_mlir import ir

from torch_ethos.errors import CompileError, InternalError
from torch_ethos.samples import Samples
from torch_ethos_dialect.graph import Source
from torch_ethos_dialect.passes import Step, run_passes, step_name
from torch_ethos_dialect.rewrite import OpError


def reproducer_folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="torch-ethos-reproducer-"))


def internal_error(what: str, error: Exception, command: Sequence[object]) -> InternalError:
    cause = " ".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", [])])
    tool = Path(sysconfig.get_path("scripts"), str(command[0]))  # the environment may not be activated
    return InternalError(
        f"{what} failed, which is a fault in torch-ethos and not in your model.\n{cause}\n"
        f"This repeats it:\n  {shlex.join(map(str, [tool, *command[1:]]))}"
    )


@dataclass
class Session:
    samples: Samples
    announce: Callable[[str], None]
    dump_dir: Path | None = None

    def run(self, module: ir.Module, steps: Sequence[Step]) -> None:
        self._dump(module, 0, "import")
        for number, step in enumerate(steps, 1):
            self.announce(step_name(step))
            before = module.operation.clone(ip=False)  # cheap, as constants are shared
            try:
                run_passes(module, [step])
            except OpError as error:
                raise CompileError(f"in {Source.at(error.location)}: {error}") from None
            except (CompileError, OSError, MemoryError):
                raise
            except Exception as error:
                folder = reproducer_folder()
                _write(before, folder / "input.mlir")
                command = ["torch-ethos-opt", self._flag(step, folder), folder / "input.mlir"]
                raise internal_error(f"The pass {step_name(step)}", error, command) from error
            self._dump(module, number, step_name(step))

    def _dump(self, module: ir.Module, number: int, name: str) -> None:
        if self.dump_dir:
            self.dump_dir.mkdir(parents=True, exist_ok=True)
            _write(module.operation, self.dump_dir / f"{number:02}-{name}.mlir")
            if number == 0:
                self.samples.save(self.dump_dir / "samples.npz")

    def _flag(self, step: Step, folder: Path) -> str:
        if isinstance(step, str):
            return f"--pass-pipeline={step}"
        options = {f.name: getattr(step, f.name) for f in fields(step) if getattr(step, f.name) != f.default}
        if "samples" in options:
            options["samples"] = folder / "samples.npz"
            self.samples.save(options["samples"])
        text = " ".join(f"{name.replace('_', '-')}={shlex.quote(str(value))}" for name, value in options.items())
        return f"--{step.name}={text}" if text else f"--{step.name}"


def _write(op: ir.Operation, path: Path) -> None:
    with path.open("wb") as file:
        op.print(file=file, binary=True, enable_debug_info=True)
