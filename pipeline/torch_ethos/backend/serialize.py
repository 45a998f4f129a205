"""TOSA functions as TOSA 1.0 flatbuffers."""

from __future__ import annotations

import io
import os
import subprocess
from dataclasses import dataclass
from importlib.metadata import distribution
from typing import BinaryIO

from torch_mlir import ir

from torch_ethos.errors import InternalError
from torch_ethos_dialect.graph import Source, body, terminator
from torch_ethos_dialect.passes import run_passes
from torch_ethos_dialect.types import shape, size

_VALIDATION = [
    "tosa-attach-target{specification_version=1.0 level=8k profiles=pro_int extensions=int16}",
    "tosa-validate",
]


class ToolError(InternalError):
    """A tool that the compiler drives has failed."""


@dataclass(frozen=True)
class Serialized:
    tosa: bytes
    operators: list[tuple[str, Source]]  # in the file's order, which is how Vela refers to them
    inputs: list[tuple[int, int]]  # entries, and bytes for each
    outputs: list[tuple[int, int]]


def memory_file() -> BinaryIO:
    """A file to share with a child process. It needs no disk, and nothing is left of it however the process ends."""
    return open(os.memfd_create("torch-ethos"), "w+b")


def serialize(function: ir.OpView) -> Serialized:
    module = ir.Module.create()
    copy = function.clone(ir.InsertionPoint(module.body))
    copy.attributes["sym_name"] = ir.StringAttr.get("main")
    _share_parameters(body(copy))
    operators = [(op.operation.name, Source.at(op.location)) for op in list(body(copy))[:-1]]
    run_passes(module, [*_VALIDATION, "strip-debuginfo"])  # the file must not depend on where the model's source lies
    module.operation.write_bytecode(source := io.BytesIO())
    with memory_file() as result:  # its stdout has warnings mixed in
        tool = str(distribution("tosa-tools").locate_file("tosa_tools/bin/tosa-translate"))
        command = [tool, "--serialize", "-o", f"/dev/fd/{result.fileno()}"]
        done = subprocess.run(command, input=source.getvalue(), capture_output=True, pass_fds=[result.fileno()])
        if done.returncode:
            raise ToolError(f"tosa-translate failed: {done.stderr.decode(errors='replace').strip()[:2000]}")
        sides = body(function).arguments, terminator(body(function)).operands
        inputs, outputs = ([(size(x), x.type.element_type.width // 8) for x in side] for side in sides)
        return Serialized(result.read(), operators, inputs, outputs)


def _share_parameters(block: ir.Block) -> None:
    """Most tensors are zero points, shifts and shapes, and the reference model's time is quadratic in their number."""
    first: dict[tuple[str, ir.Attribute], ir.Value] = {}
    for op in list(block):
        name = op.operation.name
        is_parameter = name == "tosa.const_shape" or (name == "tosa.const" and shape(op.result) == (1,))
        if is_parameter and (shared := first.setdefault((name, op.attributes["values"]), op.result)) != op.result:
            op.result.replace_all_uses_with(shared)
            op.erase()
