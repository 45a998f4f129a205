"""The form in which a `.pte` takes and returns each tensor, which need not be the model's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from torch_ethos.errors import CompileError
from torch_ethos.formats import Format, Pixels
from torch_ethos.interface import Interface, Slot, tensors_of
from torch_ethos_dialect.aten import torch_dtype
from torch_ethos_dialect.types import Quant, Value, element, shape


@dataclass(frozen=True)
class Port:
    """One input or output of the `.pte`. Where it has a scale, real = scale * (stored - zero_point)."""

    name: str
    shape: tuple[int, ...]
    dtype: torch.dtype
    layout: str = "model"  # or "nhwc"
    scale: float | None = None
    zero_point: int | None = None
    pixels: Pixels | None = None

    def encode(self, x: Tensor) -> Tensor:
        """From the model's form."""
        if self.pixels:
            gain, offset = _by_channel(self.pixels, x.ndim)
            x = ((x - offset) / gain).round().clamp(0, 255)
        elif self.scale:
            limits = torch.iinfo(self.dtype)
            x = ((x.float() * (1 / self.scale)).round() + (self.zero_point or 0)).clamp(limits.min, limits.max)
        return (x.movedim(1, -1) if self.layout == "nhwc" else x).to(self.dtype).contiguous()

    def decode(self, x: Tensor) -> Tensor:
        """Into the model's form."""
        x = x.movedim(-1, 1) if self.layout == "nhwc" else x
        if self.pixels:
            gain, offset = _by_channel(self.pixels, x.ndim)
            return x * gain + offset
        return (x.float() - (self.zero_point or 0)) * self.scale if self.scale else x


def _by_channel(pixels: Pixels, rank: int) -> list[Tensor]:
    return [torch.tensor(terms) for terms in pixels.terms(rank)]


def formats_for(slots: Sequence[Slot], wishes: Mapping[str | int, Any], side: str) -> list[Format]:
    """One for each tensor. `wishes` names tensors, or counts them from 0."""
    slots = tensors_of(slots)
    names, formats = [slot.name for slot in slots], [Format()] * len(slots)
    for key, wish in wishes.items():
        if key not in names and str(key) not in map(str, range(len(slots))):
            raise CompileError(f"the model has no {side} {key!r}; its {side}s are {', '.join(names)}, or their numbers")
        index = names.index(key) if key in names else int(key)
        slot, form = slots[index], Format.of(wish)
        assert slot.dtype
        if (form.layout == "nhwc" or form.pixels) and len(slot.shape) < 3:
            raise CompileError(f"{side} {slot.name!r} has the shape {list(slot.shape)}, and so no channels and pixels")
        if form.pixels and not slot.dtype.is_floating_point:
            raise CompileError(f"{side} {slot.name!r} is {slot.dtype} already, so there is nothing to normalise")
        if form.pixels and len(form.pixels.terms(2)[0][0]) not in (1, slot.shape[1]):
            raise CompileError(f"{side} {slot.name!r} has {slot.shape[1]} channels; give one mean and std, or one each")
        formats[index] = form
    return formats


def in_formats(formats: Sequence[Format], sample: Sequence[Tensor]) -> list[Tensor]:
    """A sample in the layouts and the pixels that were asked for. Scales come later."""
    ports = [
        Port("", (), torch.uint8 if f.pixels else x.dtype, f.layout, pixels=f.pixels)
        for f, x in zip(formats, sample, strict=True)
    ]
    for port, x in zip(ports, sample, strict=True):
        if port.pixels and float((port.decode(port.encode(x)) - x).abs().max()) > 26 * port.pixels.terms(2)[0].max():
            raise CompileError(
                f"a calibration sample reaches from {float(x.min()):.3g} to {float(x.max()):.3g}, far outside what "
                f"pixels give with the mean {port.pixels.mean} and the std {port.pixels.std}. Calibrate with what the "
                "float model takes, and give mean and std for pixels scaled to 0..1."
            )
    return list(map(Port.encode, ports, sample))


def ports_of(slots: Sequence[Slot], formats: Sequence[Format], values: Sequence[Value]) -> list[Port]:
    """`values` are the function's arguments or results, in whatever type they have by now."""
    ports = []
    for slot, form, value in zip(tensors_of(slots), formats, values, strict=False):  # the rest is state
        kind = element(value)
        port = Port(slot.name, shape(value), torch_dtype(kind), form.layout, pixels=form.pixels)
        ports.append(replace(port, scale=kind.scale, zero_point=kind.zero_point) if isinstance(kind, Quant) else port)
    return ports


def with_ports(interface: Interface, inputs: Sequence[Port], outputs: Sequence[Port]) -> Interface:
    """The same structure around the `.pte`'s tensors."""

    def changed(slots: Sequence[Slot], ports: Sequence[Port]) -> list[Slot]:
        remaining = iter(ports)
        pairs = ((slot, next(remaining) if slot.dtype else None) for slot in slots)
        return [Slot(slot.name, port.shape, port.dtype) if port else slot for slot, port in pairs]

    return replace(interface, inputs=changed(interface.inputs, inputs), outputs=changed(interface.outputs, outputs))
