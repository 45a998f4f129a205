"""What `compile` returns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from torch import Tensor

from torch_ethos.backend.delegates import Delegate
from torch_ethos.boundary import Port
from torch_ethos.deploy.sources import firmware_files
from torch_ethos.errors import RunError
from torch_ethos.files import write_all
from torch_ethos.interface import Interface, Stateful
from torch_ethos.report.accuracy import Evaluation
from torch_ethos.report.comparison import Comparison
from torch_ethos.report.page import report_files
from torch_ethos.report.summary import CpuOp, Report
from torch_ethos.runtime.host import HostRuntime
from torch_ethos.runtime.reference import ReferenceDelegate


@dataclass(repr=False)
class Program:
    """A compiled model."""

    pte: bytes
    delegates: list[Delegate]
    report: Report
    inputs: list[Port]
    outputs: list[Port]
    example: list[Tensor]  # a calibration sample, as the .pte takes it
    _interface: Interface
    _run: Stateful
    _comparison: Comparison
    _references: list[ReferenceDelegate] = field(default_factory=list)

    @property
    def cpu_ops(self) -> list[CpuOp]:
        return self.report.cpu_ops

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Runs the integer program on this machine, with each delegate on the TOSA reference model."""
        inputs = self._interface.flatten(args, kwargs)
        try:
            return self._interface.unflatten([output.clone() for output in self._run(*inputs)])
        except (RuntimeError, IndexError) as error:
            raise RunError(f"an operator on the CPU fails for these inputs: {error}") from None

    def evaluate(self, samples: Iterable[Any]) -> Evaluation:
        """Compares the compiled program with the float model. A sample may end in a label, as a DataLoader's do."""
        return self._comparison.on_samples(samples)

    def reset(self) -> None:
        """Puts the buffers that the model updates back to their first values."""
        self._run = self._run.fresh()

    def in_runtime(self) -> HostRuntime:
        """Loads the `.pte` into the real ExecuTorch runtime. Call it with a flat list of inputs."""
        pairs = [
            (delegate.blob.pack(), reference)
            for delegate, reference in zip(self.delegates, self._references, strict=True)
        ]
        return HostRuntime(self.pte, lambda blob, inputs: dict(pairs)[blob.pack()].on_arrays(inputs))

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes `model.pte` and the files that go with it: all of them, or none."""
        files = {f"delegate_{index}.tosa": delegate.tosa for index, delegate in enumerate(self.delegates)}
        files |= firmware_files(self.pte, self.example, self._run.fresh()(*self.example))
        files |= report_files(self.report, self.delegates, self.inputs, self.outputs)
        earlier = ["delegate_" + "[0-9]" * digits + ".tosa" for digits in range(1, 5)]
        write_all(Path(folder), {"model.pte": self.pte, **files}, outdated=earlier)

    def __repr__(self) -> str:
        return f"<Program for {self.report.target.name}: {self.report.cycles:,} cycles, {len(self.pte):,} bytes>"
