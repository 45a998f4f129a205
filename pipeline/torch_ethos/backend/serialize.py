"""TOSA functions as TOSA 1.0 flatbuffers."""

from __future__ import annotations

import subprocess
import tempfile
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

from torch_mlir import ir

from torch_ethos_dialect.graph import Source, body, terminator
from torch_ethos_dialect.passes import run_passes
from torch_ethos_dialect.types import shape, size

_VALIDATION = [
    "tosa-attach-target{specification_version=1.0 level=8k profiles=pro_int extensions=int16}",
    "tosa-validate",
]


class ToolError(Exception):
    """A tool that the compiler drives has failed."""


@dataclass(frozen=True)
class Serialized:
    tosa: bytes
    operators: list[tuple[str, Source]]  # in the file's order, which is how Vela refers to them
    inputs: list[tuple[int, int]]  # entries, and bytes for each
    outputs: list[tuple[int, int]]


def serialize(function: ir.OpView) -> Serialized:
    module = ir.Module.create()
    copy = function.clone(ir.InsertionPoint(module.body))
    copy.attributes["sym_name"] = ir.StringAttr.get("main")
    _share_parameters(body(copy))
    operators = [(op.operation.name, Source.at(op.location)) for op in list(body(copy))[:-1]]
    run_passes(module, [*_VALIDATION, "strip-debuginfo"])  # the file must not depend on where the model's source lies
    with tempfile.TemporaryDirectory(prefix="torch-ethos-") as folder:
        source, result = Path(folder, "delegate.mlirbc"), Path(folder, "delegate.tosa")
        with source.open("wb") as file:
            module.operation.write_bytecode(file)
        tool = str(distribution("tosa-tools").locate_file("tosa_tools/bin/tosa-translate"))
        done = subprocess.run([tool, "--serialize", source, "-o", result], capture_output=True, text=True, check=False)
        if done.returncode:
            raise ToolError(f"tosa-translate failed: {done.stderr.strip()[:2000]}")
        sides = body(function).arguments, terminator(body(function)).operands
        inputs, outputs = ([(size(x), x.type.element_type.width // 8) for x in side] for side in sides)
        return Serialized(result.read_bytes(), operators, inputs, outputs)


def _share_parameters(block: ir.Block) -> None:
    """Most tensors are zero points, shifts and shapes, and the reference model's time is quadratic in their number."""
    first: dict[tuple[str, ir.Attribute], ir.Value] = {}
    for op in list(block):
        name = op.operation.name
        if name == "tosa.const_shape" or (name == "tosa.const" and shape(op.result) == (1,)):
            if (shared := first.setdefault((name, op.attributes["values"]), op.result)) != op.result:
                op.result.replace_all_uses_with(shared)
                op.erase()
