"""How a model is called: its inputs and outputs as flat lists, and the structure around them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from torch_ethos.errors import RunError


@dataclass(frozen=True)
class Slot:
    """One input or output: a tensor or, where `dtype` is None, a Python value that is fixed in the program."""

    name: str
    shape: tuple[int, ...] = ()
    dtype: torch.dtype | None = None
    constant: Any = None
    part_axis: int = 0  # of an output that is a concatenation
    part_sizes: tuple[int, ...] = ()

    def checked(self, value: Any) -> Tensor | None:
        """`value` as a plain tensor for this slot. Floats of another width are converted."""
        if self.dtype is None:
            if isinstance(value, Tensor | np.ndarray) or value != self.constant:
                raise RunError(
                    f"input {self.name!r} is {value!r}, but Python values are fixed when the model is captured, "
                    f"and this one was {self.constant!r}. Pass it as a tensor to let it vary."
                )
            return None
        if not isinstance(value, Tensor | np.ndarray | np.generic):
            raise RunError(f"input {self.name!r} should be a tensor, not {type(value).__name__}")
        tensor = as_tensor(value)
        if tuple(tensor.shape) != self.shape:
            raise RunError(
                f"input {self.name!r} has the shape {list(tensor.shape)} where {list(self.shape)} is expected. "
                "Shapes are fixed, so crop, pad or resize every sample alike."
            )
        if tensor.dtype != self.dtype and not (tensor.is_floating_point() and self.dtype.is_floating_point):
            raise RunError(f"input {self.name!r} is {tensor.dtype} where {self.dtype} is expected. Convert it first.")
        return tensor.to(self.dtype)


def as_tensor(value: Tensor | np.ndarray | np.generic) -> Tensor:
    """A copy on the CPU, with plain strides."""
    tensor = value.detach().cpu() if isinstance(value, Tensor) else torch.from_numpy(np.array(value))
    return tensor.clone(memory_format=torch.contiguous_format)


def tensors_of(slots: Sequence[Slot]) -> list[Slot]:
    return [slot for slot in slots if slot.dtype is not None]


def with_constants(slots: Sequence[Slot], tensors: Sequence[Tensor]) -> list[Any]:
    remaining = iter(tensors)
    return [slot.constant if slot.dtype is None else next(remaining) for slot in slots]


@dataclass(frozen=True)
class Interface:
    inputs: list[Slot]
    outputs: list[Slot]
    in_spec: pytree.TreeSpec
    out_spec: pytree.TreeSpec

    def flatten(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Tensor]:
        """The tensors of a call, checked and in order."""
        positional, keywords = pytree.tree_unflatten(self.inputs, self.in_spec)
        expected = {getattr(item, "name", index): item for index, item in enumerate(positional)} | keywords
        given = dict(zip(expected, args, strict=False)) | kwargs
        if len(args) + len(kwargs) != len(expected) or given.keys() != expected.keys():
            raise RunError(
                f"the model takes {len(expected)} inputs ({', '.join(map(str, expected))}), "
                f"but got {len(args)} by position and {sorted(kwargs)} by name"
            )
        checked = [tensor for name, item in expected.items() for tensor in _match(item, given[name])]
        return [tensor for tensor in checked if tensor is not None]

    def unflatten(self, tensors: Sequence[Tensor]) -> Any:
        return pytree.tree_unflatten(with_constants(self.outputs, tensors), self.out_spec)


def _match(expected: Any, given: Any) -> list[Tensor | None]:
    if isinstance(expected, Slot):
        return [expected.checked(given)]
    if isinstance(expected, dict) and isinstance(given, dict) and expected.keys() == given.keys():
        return [tensor for key in expected for tensor in _match(expected[key], given[key])]
    slots, leaves = pytree.tree_leaves(expected), pytree.tree_leaves(given)
    if isinstance(expected, dict) or len(slots) != len(leaves):
        raise RunError(f"the inputs {', '.join(slot.name for slot in slots)} are nested otherwise than at first")
    return [slot.checked(leaf) for slot, leaf in zip(slots, leaves, strict=True)]


class Stateful:
    """Calls a function whose last arguments are state, which its last results replace."""

    def __init__(self, function: Callable[..., Sequence[Tensor]], initial: Sequence[Tensor | np.ndarray]) -> None:
        self.function, self.initial = function, [as_tensor(value) for value in initial]
        self.state = self.initial

    def __call__(self, *inputs: Tensor, **options: Any) -> list[Tensor]:
        results = list(self.function(*inputs, *self.state, **options))
        count = len(results) - len(self.state)
        self.state = [tensor.detach() for tensor in results[count:]]
        return results[:count]

    def fresh(self) -> Stateful:
        return Stateful(self.function, self.initial)
