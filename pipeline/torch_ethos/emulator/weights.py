"""Encoded weights and scales."""

from __future__ import annotations

import subprocess
import sys
from contextlib import ExitStack, suppress
from itertools import product
from math import prod
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, Literal, NamedTuple

import numpy as np

from torch_ethos.emulator.stream import EmulationError

_CHILD = Path(__file__).with_name("decoder_child.py")
_SUBKERNEL = 8  # the NPU splits a kernel into parts of this extent, dilation included
_INPUT_GROUP = 8  # input channels that it takes at once
_SCALE = np.dtype([("bias_low", "<u4"), ("bias_high", "i1"), ("multiplier", "<u4"), ("shift", "u1")])


class Layout(NamedTuple):
    """All that decides the order of one core's weights."""

    traversal: Literal["depth first", "kernel first", "depthwise"]
    shape: tuple[int, int, int, int]  # height, width, inputs, outputs
    dilation: tuple[int, int]
    input_bytes: int
    output_block: int
    output_group: int


class Decoder(ExitStack):
    """Remembers what it has decoded, because each stripe of a layer reads the same weights."""

    def __init__(self) -> None:
        super().__init__()
        self._child: Any = None
        self._known: dict[tuple[bytes, Layout], np.ndarray] = {}

    def weights(self, encoded: bytes, layout: Layout) -> np.ndarray:
        if (encoded, layout) not in self._known:
            self._known[encoded, layout] = _arranged(self._decoded(encoded), layout)
        return self._known[encoded, layout]

    def _decoded(self, encoded: bytes) -> np.ndarray:
        if not self._child:
            command = [sys.executable, "-P", str(_CHILD)]
            self.enter_context(suppress(BrokenPipeError))
            self._child = self.enter_context(subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL))
        with suppress(BrokenPipeError):
            self._child.stdin.write(len(encoded).to_bytes(4, "little") + encoded)
            self._child.stdin.flush()
        if not (length := self._child.stdout.read(4)):
            raise EmulationError("the weights cannot be decoded")
        return np.frombuffer(self._child.stdout.read(int.from_bytes(length, "little")), np.int16)


def _arranged(stream: np.ndarray, layout: Layout) -> np.ndarray:
    """The stream holds block after block, each padded with zeros to whole groups of channels and of taps."""
    weights, at = np.empty(layout.shape, np.int16), 0
    kernel_first, group = layout.traversal == "kernel first", layout.output_group
    input_block = 16 if kernel_first or layout.input_bytes == 2 else 32
    tap_group = {"depth first": 1, "kernel first": 4 // layout.input_bytes, "depthwise": 4}[layout.traversal]
    steps = (*(_SUBKERNEL // each for each in layout.dilation), input_block, layout.output_block)
    cuts = [[slice(i, i + step) for i in range(0, n, step)] for n, step in zip(layout.shape, steps, strict=True)]
    for o, i, y, x in product(cuts[3], cuts[2], cuts[0], cuts[1]):
        block = weights[y, x, i, o]
        height, width, inputs, outputs = block.shape
        taps, groups = -(-height * width // tap_group) * tap_group, -(-outputs // group)
        if kernel_first:
            shape, axes = (-(-inputs // _INPUT_GROUP), groups, taps, group, _INPUT_GROUP), (2, 0, 4, 1, 3)
        elif layout.traversal == "depthwise":
            shape, axes = (groups, taps, 1, group, 1), (1, 2, 4, 0, 3)
        else:
            shape, axes = (groups, taps, input_block // _INPUT_GROUP, group, _INPUT_GROUP), (1, 2, 4, 0, 3)
        if (at := at + prod(shape)) > len(stream):
            break
        padded = stream[at - prod(shape) : at].reshape(shape).transpose(axes).reshape(taps, -1, groups * group)
        block[...] = padded[: height * width, :inputs, :outputs].reshape(block.shape)
    if at != len(stream):
        raise EmulationError(f"{len(stream)} encoded weights do not fit a kernel of the shape {layout.shape}")
    return weights


def scales(encoded: bytes, channels: int) -> np.ndarray:
    """Three rows: each channel's 40-bit bias, multiplier and shift."""
    if len(encoded) < channels * _SCALE.itemsize:
        raise EmulationError(f"{len(encoded)} bytes are too few for the scales of {channels} channels")
    rows: Any = np.frombuffer(encoded, _SCALE, channels)
    if (rows["shift"] > 63).any():
        raise EmulationError("a channel's shift is over 63")
    return np.stack([rows["bias_high"].astype(np.int64) << 32 | rows["bias_low"], rows["multiplier"], rows["shift"]])
