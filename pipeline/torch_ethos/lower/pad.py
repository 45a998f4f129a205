"""Padding that no convolution or pool took as an attribute."""

from __future__ import annotations

import numpy as np

from torch_ethos.lower import tosa
from torch_ethos_dialect import ops
from torch_ethos_dialect.rewrite import Rules
from torch_ethos_dialect.types import Quant, Value, element, shape

rules = Rules()


@rules
def lower_pad(op: ops.Pad) -> Value:
    x, kind = tosa.bits_of(op.x), element(op.x)
    amounts = np.array([op.before, op.after])
    cropped, added = np.maximum(-amounts, 0), np.maximum(amounts, 0)
    x = tosa.crop(x, cropped[0].tolist(), (shape(x) - cropped.sum(0)).tolist())
    if added.any():
        value = (
            kind.quantize(op.value) if isinstance(kind, Quant) else bool(op.value) if kind == "i1" else int(op.value)
        )
        filler = tosa.const([value], str(element(x)))
        x = tosa.emit("pad", x, tosa.const_shape(added.T.ravel().tolist()), filler, dims=shape(op.result))
    return tosa.as_result(x, op)
