"""From the quantized npu dialect to TOSA. What a rule here refuses stays on the CPU, with the rule's reason."""

from dataclasses import dataclass

from torch_mlir import ir

from torch_ethos.lower import (
    composites,
    copies,
    division,
    faults,
    gather,
    integers,
    logic,
    movement,
    pad,
    rescales,
    tables,
    tosa,
    verify,
    windows,
)
from torch_ethos.target import Target
from torch_ethos_dialect.graph import functions
from torch_ethos_dialect.passes import Pass
from torch_ethos_dialect.rewrite import Rules


@dataclass
class ExpandComposites(Pass):
    """Takes softmax, attention and norms apart, with insides wider than their ends."""

    def run(self, module: ir.Operation) -> None:
        composites.rules.apply(module, Target.of(module))


@dataclass
class InsertRescales(Pass):
    """Widens the quantized operands of arithmetic to int32 on a common scale, and narrows the result."""

    def run(self, module: ir.Operation) -> None:
        rescales.rules.apply(module, Target.of(module))


@dataclass
class LowerIntDiv(Pass):
    """Lowers integer division exactly: by INTDIV, by a constant's multiplier, or by a reciprocal and a correction."""

    def run(self, module: ir.Operation) -> None:
        division.rules.apply(module, Target.of(module))


@dataclass
class LowerPad(Pass):
    """Lowers `npu.pad` to `tosa.pad`, and to `tosa.slice` where it crops."""

    def run(self, module: ir.Operation) -> None:
        pad.rules.apply(module)


@dataclass
class LowerToTosa(Pass):
    """Lowers every other operator that the target can run."""

    def run(self, module: ir.Operation) -> None:
        families = (windows, tables, movement, integers, logic, gather, tosa)
        Rules(*(family.rules for family in families)).apply(module, Target.of(module))


@dataclass
class CheapenCopies(Pass):
    """Puts an elementwise copy where Vela would use a slower pooling: before a lone table, and into a concatenation."""

    def run(self, module: ir.Operation) -> None:
        copies.rules.apply(module, Target.of(module))


@dataclass
class AvoidVelaFaults(Pass):
    """Breaks up the pairs of operators that Vela would fuse wrongly."""

    def run(self, module: ir.Operation) -> None:
        faults.rules.apply(module, Target.of(module))


@dataclass
class VerifyTarget(Pass):
    """Rejects TOSA that is past the target's limits, or that Vela is known to compile wrongly."""

    def run(self, module: ir.Operation) -> None:
        for function in functions(module):
            verify.verify(function, Target.of(module))
