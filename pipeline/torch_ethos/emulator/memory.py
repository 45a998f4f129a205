"""The memory regions, and feature maps in them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from torch_ethos.emulator.stream import EmulationError, Registers, require

WEIGHTS, SCRATCH, FAST_SCRATCH = range(3)
BRICK = 16  # channels that lie together in the NHCWB16 format

_INPUT_TYPES = {0: "u1", 1: "i1", 4: "u2", 5: "i2", 9: "i4"}
_OUTPUT_TYPES = {0: "u1", 1: "i1", 2: "u2", 3: "i2", 5: "i4"}


class Region:
    """Bytes, and a shadow of them that is 0xFF wherever something has been written."""

    def __init__(self, name: str, size: int, constants: bytes | None = None) -> None:
        self.name, self.read_only = name, constants is not None
        self.data = np.zeros(size, np.uint8) if constants is None else np.frombuffer(constants, np.uint8)
        self.written = np.zeros(size, np.uint8) if constants is None else np.full(size, 0xFF, np.uint8)

    def views(self, at: int, shape: tuple[int, ...], dtype: Any, strides: Any = None) -> tuple[np.ndarray, np.ndarray]:
        try:
            if not self.data.size:  # NumPy does not check the strides into an empty buffer
                raise ValueError
            data: np.ndarray = np.ndarray(shape, dtype, self.data, at, strides)
        except (ValueError, TypeError):
            raise EmulationError(f"an access from {at:#x} leaves the {self.data.size} bytes of {self.name}") from None
        return data, np.ndarray(shape, f"i{data.itemsize}", self.written, at, strides)

    def read(self, at: int, shape: tuple[int, ...], dtype: Any = np.uint8, strides: Any = None) -> np.ndarray:
        data, written = self.views(at, shape, dtype, strides)
        if not self.read_only and (written != -1).any():
            raise EmulationError(f"a read from {at:#x} in {self.name} takes bytes that nothing wrote")
        return data

    def write(self, at: int, values: np.ndarray, dtype: Any, strides: Any = None, written: Any = -1) -> None:
        if self.read_only:
            raise EmulationError(f"a write to {at:#x} goes into {self.name}, which are read-only")
        data, shadow = self.views(at, values.shape, dtype, strides)
        data[...], shadow[...] = values, written


class Regions(dict[int, Region]):
    def __missing__(self, index: int) -> Region:
        raise EmulationError(f"an access goes to region {index}, which the runtime does not provide")


class FeatureMap:
    """What the registers say about IFM, IFM2 or OFM."""

    def __init__(self, name: str, registers: Registers, regions: Regions, address_bits: int) -> None:
        self.name, self.registers, self.regions, self.address_bits = name, registers, regions, address_bits
        self.fields = fields = registers.fields(f"{name}_PRECISION")
        types = _OUTPUT_TYPES if name == "OFM" else _INPUT_TYPES
        require(fields.precision in types and fields.format < 2, f"this {name}_PRECISION")
        self.dtype = np.dtype(types[fields.precision])
        self.is_signed = self.dtype.kind == "i"
        self.zero_point = registers.integer(f"{name}_ZERO_POINT", self.is_signed)

    def read(self, shape: tuple[int, int, int]) -> np.ndarray:
        """As int64, less the zero point."""
        region, values = self.regions[self.registers[f"{self.name}_REGION"]], np.empty(shape, np.int64)
        for at, part, strides in self._parts(values):
            part[...] = region.read(at, part.shape, self.dtype, strides)
        return self.centred(values)

    def centred(self, values: np.ndarray) -> np.ndarray:
        if self.zero_point:
            require(self.dtype.itemsize < 4, "a zero point on a 32-bit input")
            values -= self.zero_point
        return values

    def write(self, values: np.ndarray) -> None:
        region = self.regions[self.registers[f"{self.name}_REGION"]]
        for at, part, strides in self._parts(values):
            region.write(at, part, self.dtype, strides)

    def _parts(self, values: np.ndarray) -> Iterator[tuple[int, np.ndarray, tuple[int, ...]]]:
        """Views of `values` that each lie evenly spaced in memory, with their addresses and strides."""
        size, y, x = self.dtype.itemsize, self._stride("Y"), self._stride("X")
        for at, tile in self._tiles(values):
            if not self.fields.format:
                yield at, tile, (y, x, size)
                continue
            require(x == BRICK * size and at % 16 == 0, "bricks that are spread out or not aligned")
            (height, width, depth), c = tile.shape, self._stride("C")
            if bricks := depth // BRICK:
                yield at, tile[..., : bricks * BRICK].reshape(height, width, bricks, BRICK), (y, x, c, size)
            if depth % BRICK:
                yield at + bricks * c, tile[..., bricks * BRICK :], (y, x, size)

    def _tiles(self, values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """A rolling buffer wraps around, so a map has up to four tiles: 0 and 1 above, 2 and 3 below."""
        registers, name = self.registers, self.name
        width = registers[f"{name}_WIDTH0_M1"] + 1
        for side, columns in enumerate((values[:, :width], values[:, width:]) if width < values.shape[1] else [values]):
            height = registers[f"{name}_HEIGHT{side}_M1"] + 1
            yield registers[f"{name}_BASE{side}"], columns[:height]
            if height < len(values):
                yield registers[f"{name}_BASE{side + 2}"], columns[height:]

    def _stride(self, axis: str) -> int:
        """Addresses wrap around, so a large stride goes backwards."""
        half = 1 << self.address_bits - 1
        return (self.registers[f"{self.name}_STRIDE_{axis}"] + half) % (2 * half) - half
