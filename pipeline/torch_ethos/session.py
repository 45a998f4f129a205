"""Runs the passes of one compile: shows progress, writes dumps, and turns failures into errors to act on."""

from __future__ import annotations

import io
import shlex
import sysconfig
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from torch_mlir import ir

from torch_ethos.errors import CompileError, InternalError
from torch_ethos.files import write_all
from torch_ethos.samples import Samples
from torch_ethos_dialect.graph import Source
from torch_ethos_dialect.passes import Step, run_passes, step_name
from torch_ethos_dialect.rewrite import OpError


def save_reproducer(files: Mapping[str, bytes]) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="torch-ethos-reproducer-"))
    try:
        write_all(folder, files)
    except BaseException:
        folder.rmdir()
        raise
    return folder


def _cause(error: Exception) -> str:
    return " ".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", [])])


def internal_error(what: str, error: Exception, command: Sequence[object]) -> InternalError:
    tool = Path(sysconfig.get_path("scripts"), str(command[0]))  # the environment may not be activated
    return InternalError(
        f"{what} failed, which is a fault in torch-ethos and not in your model.\n{_cause(error)}\n"
        f"This repeats it:\n  {shlex.join(map(str, [tool, *command[1:]]))}"
    )


@dataclass
class Session:
    samples: Samples
    announce: Callable[[str], None]
    dump_dir: Path | None = None

    def run(self, module: ir.Module, steps: Sequence[Step], users: Sequence[Step] = ()) -> None:
        """`users` says which of the steps are the user's own."""
        self._dump(module, 0, "import")
        for number, step in enumerate(steps, 1):
            self.announce(step_name(step))
            before = module.operation.clone(ip=False)  # cheap, as constants are shared
            try:
                run_passes(module, [step])
            except OpError as error:
                raise CompileError(f"in {Source.at(error.location)}: {error}") from error.__cause__
            except (CompileError, OSError, MemoryError):
                raise
            except Exception as error:
                if any(step is own for own in users):
                    raise CompileError(f"your pass {step_name(step)} failed: {_cause(error)}") from error
                samples = self._samples_file() if hasattr(step, "samples") else {}
                folder = save_reproducer({"input.mlir": _text(before), **samples})
                command = ["torch-ethos-opt", self._flag(step, folder), folder / "input.mlir"]
                raise internal_error(f"The pass {step_name(step)}", error, command) from error
            self._dump(module, number, step_name(step))

    def _dump(self, module: ir.Module, number: int, name: str) -> None:
        if self.dump_dir:
            samples = self._samples_file() if number == 0 else {}
            write_all(self.dump_dir, {f"{number:02}-{name}.mlir": _text(module.operation), **samples})

    def _samples_file(self) -> dict[str, bytes]:
        self.samples.save(file := io.BytesIO())
        return {"samples.npz": file.getvalue()}

    def _flag(self, step: Step, folder: Path) -> str:
        if isinstance(step, str):
            return f"--pass-pipeline={step}"
        options = {f.name: getattr(step, f.name) for f in fields(step) if getattr(step, f.name) != f.default}
        if "samples" in options:
            options["samples"] = folder / "samples.npz"
        text = " ".join(f"{name.replace('_', '-')}={shlex.quote(str(value))}" for name, value in options.items())
        return f"--{step.name}={text}" if text else f"--{step.name}"


def _text(op: ir.Operation) -> bytes:
    """Not straight to a file: an exception from a full disk cannot pass through MLIR's C++."""
    return bytes(op.get_asm(binary=True, enable_debug_info=True))
