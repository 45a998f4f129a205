"""From the torch dialect to the npu dialect, with a file of rules for each family of operators."""

from dataclasses import dataclass

from torch_mlir import ir

from torch_ethos_dialect.passes import Pass


@dataclass
class ConvertToNpu(Pass):
    """Converts the torch dialect to the npu dialect. What no rule takes becomes `npux.aten`."""

    def run(self, module: ir.Operation) -> None:
        from torch_ethos.convert.driver import convert_module

        convert_module(module)
