"""State that carries over between calls: a function's last arguments, which its last results replace."""

from __future__ import annotations

import numpy as np
from torch_mlir import ir

_VALUES, _NAMES = "npu.state", "npu.state_names"


def set_initial_state(function: ir.OpView, values: dict[str, ir.Attribute]) -> None:
    if values:
        function.attributes[_VALUES] = ir.ArrayAttr.get(list(values.values()))
        function.attributes[_NAMES] = ir.ArrayAttr.get([ir.StringAttr.get(name) for name in values])


def initial_state(function: ir.OpView) -> dict[str, np.ndarray]:
    if _VALUES not in function.attributes:
        return {}
    pairs = zip(function.attributes[_NAMES], function.attributes[_VALUES], strict=True)
    return {name.value: np.array(values) for name, values in pairs}
