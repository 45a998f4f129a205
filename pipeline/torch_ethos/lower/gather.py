"""Looking rows up. Ethos-U85 has GATHER, and Ethos-U55 has three substitutes for small tables."""

from __future__ import annotations

import numpy as np

from torch_ethos.lower import tosa
from torch_ethos.lower.int32 import Int32
from torch_ethos.lower.tables import table
from torch_ethos.lower.windows import convolve
from torch_ethos.target import Target
from torch_ethos_dialect import ops
from torch_ethos_dialect.graph import is_constant, stored
from torch_ethos_dialect.rewrite import Rules, require
from torch_ethos_dialect.types import Value, element, shape

rules = Rules()
_MOST_PRODUCTS = 2**15  # a substitute holds an int32 for each


@rules
def lower_gather(op: ops.Gather, target: Target) -> Value:
    values, index = tosa.bits_of(op.table), Int32.of(op.index)
    if target.is_u85:
        return tosa.as_result(tosa.emit("gather", values, index.value, dims=shape(op.result)), op)
    (batch, rows, width), count = shape(values), shape(op.index)[1]
    as_weights = is_constant(op.table) and batch == 1 and element(values) in ("i8", "i16")
    holds_bytes = as_weights and element(values) == "i8"
    if holds_bytes and rows <= 256 and width == 1:
        entries = np.pad(stored(values).ravel(), (0, 256 - rows), "edge")
        return tosa.as_result(table(tosa.rescale(index.value, 1, "i8", to_zero=-128), entries), op)
    products = batch * count * rows * (1 if as_weights else width)
    require(products <= _MOST_PRODUCTS, f"{target.name} has no GATHER, and this table is too large for a substitute")
    gaps = (Int32(tosa.reshape(index.value, (batch, count, 1, 1))) - np.arange(rows)).sign()
    one_hot = 1 - gaps * gaps
    if as_weights:
        flags, weight, dims = one_hot.narrowed("i8"), stored(values)[0].T[:, None, None, :], (1, count, 1, width)
        picked = convolve(flags, weight if holds_bytes else weight >> 8, dims)
        if not holds_bytes:  # weights are int8, so the low bytes take a second convolution
            picked = (Int32(picked) * 256 + Int32(convolve(flags, (weight & 255) - 128, dims, bias=128))).value
    else:
        columns = Int32(tosa.reshape(tosa.transpose(Int32.of(op.table).value, (0, 2, 1)), (batch, 1, width, rows)))
        picked = tosa.emit("reduce_sum", (one_hot * columns).value, dims=(batch, count, width, 1), axis=3)
    return tosa.as_result(Int32(picked).narrowed(element(values) if as_weights else element(op.result)), op)
