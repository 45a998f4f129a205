"""Rewrites of the float program: folding, layout, fusion, and forms that the target can run."""

from dataclasses import dataclass

from torch_mlir import ir

from torch_ethos.formats import formats_in
from torch_ethos.optimize import (
    affine,
    cheaper,
    edges,
    integers,
    layout,
    legalize,
    maps,
    partition,
    reshapes,
    simplify,
    slices,
    views,
)
from torch_ethos.target import Target
from torch_ethos_dialect.graph import body, functions
from torch_ethos_dialect.passes import Pass
from torch_ethos_dialect.rewrite import Rules


@dataclass
class AdaptInterface(Pass):
    """Takes and returns NHWC tensors or uint8 pixels. Each option is a JSON list of formats, one for each tensor."""

    inputs: str = ""
    outputs: str = ""

    def run(self, module: ir.Operation) -> None:
        for function in functions(module)[:1]:
            edges.adapt(function, formats_in(self.inputs), formats_in(self.outputs))


@dataclass
class NarrowIntegers(Pass):
    """Computes in int32 the int64 values that are proven to fit, and leaves the others to the CPU."""

    def run(self, module: ir.Operation) -> None:
        integers.casts.apply(module)
        integers.rules.apply(module)


@dataclass
class ChooseLayout(Pass):
    """Picks an axis order for each stretch of the graph, so that as little data as possible is transposed."""

    def run(self, module: ir.Operation) -> None:
        rules = Rules(views.rules, simplify.rules)
        rules.apply(module)
        for _ in range(layout.MOST_ROUNDS):
            if not any([layout.reorder_regions(body(function)) for function in functions(module)]):  # noqa: C419
                break
            rules.apply(module)


@dataclass
class SliceEarly(Pass):
    """Moves slices toward the inputs, and runs attention one head at a time."""

    def run(self, module: ir.Operation) -> None:
        Rules(views.rules, simplify.rules, slices.rules).apply(module)


@dataclass
class FoldAffine(Pass):
    """Folds batch norm and every other constant scale and shift into the convolution next to it."""

    def run(self, module: ir.Operation) -> None:
        Rules(affine.rules, views.rules, simplify.rules).apply(module)


@dataclass
class FuseMaps(Pass):
    """Makes each chain of functions of one tensor into one `npu.map`, and so into one table."""

    def run(self, module: ir.Operation) -> None:
        for function in functions(module):
            maps.fuse_maps(body(function))


@dataclass
class Legalize(Pass):
    """Rewrites the groups, strides, kernels and reductions that the target lacks into what it has."""

    def run(self, module: ir.Operation) -> None:
        Rules(legalize.rules, simplify.rules).apply(module, Target.of(module))


@dataclass
class UseCheaperForms(Pass):
    """Rewrites stems, dilations, averages, skip connections and wide blocks for fewer cycles or less SRAM."""

    def run(self, module: ir.Operation) -> None:
        Rules(legalize.rules, simplify.rules, cheaper.rules).apply(module, Target.of(module))


@dataclass
class SinkReshapes(Pass):
    """Lets operators work in the shape that their input already has: Vela copies a shared tensor to reshape it."""

    def run(self, module: ir.Operation) -> None:
        reshapes.rules.apply(module, {})


@dataclass
class Partition(Pass):
    """Moves the TOSA operators into as few functions as possible, each called by an `npux.delegate`."""

    def run(self, module: ir.Operation) -> None:
        partition.partition(functions(module)[0])


@dataclass
class StripConversions(Pass):
    """Takes and returns the NPU's own integers, for the tensors whose format says so."""

    inputs: str = ""
    outputs: str = ""

    def run(self, module: ir.Operation) -> None:
        for function in functions(module)[:1]:
            edges.strip_conversions(function, formats_in(self.inputs), formats_in(self.outputs))
