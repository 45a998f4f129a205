"""What convolutions and pools share: a kernel that slides over a padded, perhaps upscaled input."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from torch_ethos.emulator.memory import FeatureMap
from torch_ethos.emulator.stream import Registers, require

_NEAREST, _ZEROS = 1, 2


class Window:
    def __init__(self, registers: Registers, output: tuple[int, int, int]) -> None:
        bits = registers["KERNEL_STRIDE"]
        require(not bits & ~0b10_0101_1111, f"KERNEL_STRIDE = {bits:#x}")
        self.stride = 1 + (bits >> 1 & 1) + (bits >> 8 & 2), 1 + (bits & 1) + (bits >> 5 & 2)
        self.dilation = 1 + (bits >> 4 & 1), 1 + (bits >> 3 & 1)
        self.kernel_first = bool(bits & 4)
        reach = registers["KERNEL_HEIGHT_M1"], registers["KERNEL_WIDTH_M1"]
        self.kernel = reach[0] // self.dilation[0] + 1, reach[1] // self.dilation[1] + 1
        self.spans = (output[0] - 1) * self.stride[0] + 1, (output[1] - 1) * self.stride[1] + 1
        top, bottom = registers["IFM_PAD_TOP"], registers["IFM_PAD_BOTTOM"]
        left, right = registers["IFM_PAD_LEFT"], registers["IFM_PAD_RIGHT"]
        self.padding, self.is_padded = ((top, bottom), (left, right), (0, 0)), any((top, bottom, left, right))
        # No register holds the input's extent: it follows from the output's.
        self.extent = self.spans[0] + reach[0] - top - bottom, self.spans[1] + reach[1] - left - right
        self.upscale = registers["IFM_UPSCALE"]
        require(self.upscale <= _ZEROS, f"IFM_UPSCALE = {self.upscale}")
        require(min(self.extent) > 0, "a window that sees only padding")

    def read(self, ifm: FeatureMap, depth: int) -> np.ndarray:
        height, width = self.extent
        if not self.upscale:
            return ifm.read((height, width, depth))
        x = ifm.read((-(-height // 2), -(-width // 2), depth)).repeat(2, 0).repeat(2, 1)
        if self.upscale == _ZEROS:
            x[1::2] = x[:, 1::2] = 0
        return x[:height, :width]

    def taps(self, x: np.ndarray, fill: int = 0) -> Iterator[np.ndarray]:
        """For each entry of the kernel, row by row, what it meets at every output position."""
        x = np.pad(x, self.padding, constant_values=fill) if self.is_padded else x
        for row in range(self.kernel[0]):
            rows = x[row * self.dilation[0] :][: self.spans[0] : self.stride[0]]
            for column in range(self.kernel[1]):
                yield rows[:, column * self.dilation[1] :][:, : self.spans[1] : self.stride[1]]
