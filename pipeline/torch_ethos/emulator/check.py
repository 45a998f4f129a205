"""The compiler's check of Vela: on a sample, the emulated commands must give what the reference model gives."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor
from torch_mlir import ir

from torch_ethos.backend.serialize import ToolError, serialize
from torch_ethos.backend.vela import Compiled, run_vela
from torch_ethos.emulator.machine import run_blob
from torch_ethos.emulator.stream import EmulationError
from torch_ethos.runtime.reference import ReferenceDelegate, run_tosa
from torch_ethos.target import Target
from torch_ethos_dialect.graph import Source, body, is_unused, terminator, update_signature, users
from torch_ethos_dialect.types import element


def difference(compiled: Compiled, inputs: list[np.ndarray], expected: list[np.ndarray]) -> str | None:
    try:
        outputs = run_blob(compiled.blob, inputs, compiled.fast_scratch)
    except EmulationError as error:
        return str(error)
    if [y.nbytes for y in outputs] != [y.nbytes for y in expected]:
        return "an output is missing or has another size"
    for index, (actual, wanted) in enumerate(zip(outputs, expected, strict=True)):
        if wrong := np.count_nonzero(actual != np.frombuffer(wanted.tobytes(), np.uint8)):
            return f"{wrong} of the {actual.size} bytes of output {index} differ from the TOSA reference model's"
    return None


@dataclass
class SelfCheck:
    """Stands in for a delegate's reference and keeps its last call, so that the check need not run it again."""

    reference: ReferenceDelegate
    function: Any
    target: Target
    inputs: list[np.ndarray] = field(default_factory=list)
    expected: list[np.ndarray] = field(default_factory=list)

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        outputs = self.reference(*inputs)
        self.inputs, self.expected = ([x.numpy().copy() for x in side] for side in (inputs, outputs))
        return outputs

    def fault(self, compiled: Compiled) -> str | None:
        return None if self.target.is_u85 else difference(compiled, self.inputs, self.expected)

    def culprit(self, arena: int) -> tuple[str, Source]:
        """The operator with which the program goes wrong, found by compiling ever shorter beginnings of it."""
        operators = list(body(self.function))[:-1]
        ends = [i for i, op in enumerate(operators) if _is_computed(op) and element(op.result) != "i48"]
        found = bisect_left(ends, True, hi=len(ends) - 1, key=lambda end: self._is_wrong_after(end, arena))
        return operators[ends[found]].operation.name, Source.at(operators[ends[found]].location)

    def _is_wrong_after(self, end: int, arena: int) -> bool:
        module = ir.Module.create()
        function = self.function.clone(ir.InsertionPoint(module.body))
        block, last = body(function), terminator(body(function))
        operators = list(block)
        kept, dropped = operators[: end + 1], operators[end + 1 :]
        needed = {operand for op in dropped for operand in op.operands}
        results = [op.result for op in kept if _is_computed(op) and op.result in needed and element(op.result) != "i48"]
        ir.Operation.create(last.operation.name, operands=results, loc=last.location, ip=ir.InsertionPoint(last))
        for index, op in reversed(list(enumerate(operators))):
            if index > end or is_unused(op):
                op.erase()
        used = [bool(users(argument)) for argument in block.arguments]
        for index in reversed(range(len(used))):  # Vela would drop them
            if not used[index]:
                block.erase_argument(index)
        update_signature(function)
        inputs = [x for x, is_used in zip(self.inputs, used, strict=True) if is_used]
        try:
            tosa = serialize(function).tosa
            return bool(difference(run_vela(tosa, self.target, [arena])[0], inputs, run_tosa(tosa, inputs)))
        except ToolError:
            return False


def _is_computed(op: Any) -> bool:
    return not op.operation.name.startswith("tosa.const")
