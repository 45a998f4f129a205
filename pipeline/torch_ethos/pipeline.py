"""The passes, in order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from torch_mlir.passmanager import PassManager

from torch_ethos import convert, lower, optimize
from torch_ethos.errors import CompileError
from torch_ethos.quantize import Quantize
from torch_ethos_dialect.base import new_context
from torch_ethos_dialect.passes import Pass, Step


def passes(
    quantize: Quantize | None = None, inputs: str = "", outputs: str = "", added: Mapping[str, list[Step]] | None = None
) -> list[Step]:
    """`added` holds the user's passes, under the name of the pass that they follow."""
    ours: list[Step] = [
        convert.ConvertToNpu(),
        optimize.AdaptInterface(inputs, outputs),
        optimize.NarrowIntegers(),
        "cse",
        optimize.ChooseLayout(),
        optimize.SliceEarly(),
        optimize.FoldAffine(),
        optimize.FuseMaps(),
        optimize.Legalize(),
        optimize.UseCheaperForms(),
        "cse",
        optimize.SinkReshapes(),
        "cse",
        quantize or Quantize(),
        lower.ExpandComposites(),
        lower.InsertRescales(),
        lower.LowerIntDiv(),
        lower.LowerPad(),
        lower.LowerToTosa(),
        optimize.Partition(),
        optimize.StripConversions(inputs, outputs),
        lower.CheapenCopies(),
        lower.AvoidVelaFaults(),
        lower.VerifyTarget(),
    ]
    return [each for step in ours for each in [step, *(added or {}).get(getattr(step, "name", ""), [])]]


def checked(added: Any) -> dict[str, list[Step]]:
    """The `passes` option, with a list under each name. Nothing may follow the last pass, which verifies."""
    example = "as in passes={'fold-affine': MyPass()}"
    if not isinstance(added, Mapping):
        raise CompileError(f"passes should say after which pass each goes, {example}")
    names = [step.name for step in passes()[:-1] if isinstance(step, Pass)]
    groups = {}
    for name, given in added.items():
        if name not in names:
            raise CompileError(f"no pass can go after {name!r}; choose from {', '.join(names)}")
        groups[name] = list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        if strangers := [step for step in groups[name] if not isinstance(step, Step)]:
            raise CompileError(f"{strangers[0]!r} is no instance of a Pass, {example}")
        for text in (step for step in groups[name] if isinstance(step, str)):
            check_known(text)
    return groups


def check_known(text: str) -> None:
    """For one of MLIR's own passes, in its textual form."""
    with new_context():
        try:
            PassManager("builtin.module").add(text)
        except ValueError:
            raise CompileError(
                f"{text!r} is no pass, or has bad options; torch-ethos-opt --help lists the passes"
            ) from None
