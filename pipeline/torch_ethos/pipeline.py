"""The passes, in order."""

from __future__ import annotations

from torch_ethos import convert, lower, optimize
from torch_ethos.quantize import Quantize
from torch_ethos_dialect.passes import Step


def passes(quantize: Quantize | None = None, inputs: str = "", outputs: str = "") -> list[Step]:
    return [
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
