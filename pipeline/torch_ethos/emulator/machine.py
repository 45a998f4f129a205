"""Executes one delegate's commands, an operation at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from torch_ethos.blob import Blob
from torch_ethos.emulator import arithmetic
from torch_ethos.emulator.memory import FAST_SCRATCH, SCRATCH, WEIGHTS, FeatureMap, Region, Regions
from torch_ethos.emulator.stream import EmulationError, Registers, Stream, require
from torch_ethos.emulator.weights import Decoder, Layout, scales
from torch_ethos.emulator.windows import Window

_AMPLE = 1 << 28  # bytes of fast scratch, whose size a blob does not state. Only those in use take memory.
_MAX, _AVERAGE, _SUM = range(3)
_TABLE_BYTES, _TABLE_SLOT, _FIRST_TABLE = 2048, 256, 16
_CLIP_TYPES: dict[int, np.dtype] = {2: np.dtype("u1"), 3: np.dtype("i1"), 5: np.dtype("i2")}
_LIMITS = {np.dtype(name): (np.iinfo(name).min, np.iinfo(name).max) for name in ("u1", "i1", "u2", "i2", "i4")}


def run_blob(blob: Blob, inputs: Sequence[np.ndarray], fast_scratch: int = _AMPLE) -> list[np.ndarray]:
    """The bytes of each output. The inputs may be of any type of the right size."""
    if [x.nbytes for x in inputs] != [port.size for port in blob.inputs]:
        raise EmulationError(f"the delegate takes inputs of {[port.size for port in blob.inputs]} bytes")
    scratch = Region("scratch", blob.scratch_size)
    regions = Regions({WEIGHTS: Region("the constants", len(blob.weights), blob.weights), SCRATCH: scratch})
    regions[FAST_SCRATCH] = Region("fast scratch", fast_scratch)
    for port, x in zip(blob.inputs, inputs, strict=True):
        scratch.write(port.offset, np.frombuffer(x.tobytes(), np.uint8), np.uint8)
    with Decoder() as decoder:
        Machine(Stream.parse(blob.commands), regions, decoder).run()
    return [scratch.read(port.offset, (port.size,)).copy() for port in blob.outputs]


class Machine:
    def __init__(self, stream: Stream, regions: Regions, decoder: Decoder) -> None:
        self.stream, self.regions, self.decoder, self.registers = stream, regions, decoder, Registers()
        self.internal = Region("the NPU's own memory", 1024 * stream.banks)
        self.tables = 1024 * stream.banks - _TABLE_BYTES  # they lie in its last two banks

    def run(self) -> None:
        computations = {
            "CONV": self._convolution,
            "DEPTHWISE": self._depthwise,
            "POOL": self._pool,
            "ELEMENTWISE": self._elementwise,
        }
        for offset, name, mode in self.stream.operations(self.registers):
            try:
                if name in computations:
                    ofm, r = self._map("OFM"), self.registers
                    shape = r["OFM_HEIGHT_M1"] + 1, r["OFM_WIDTH_M1"] + 1, r["OFM_DEPTH_M1"] + 1
                    ofm.write(self._activated(computations[name](mode, self._map("IFM"), ofm, shape), ofm))
                elif name == "DMA_START":
                    self._copy()
                else:  # here each operation ends before the next starts
                    require(name in ("DMA_WAIT", "KERNEL_WAIT"), "this command")
            except EmulationError as error:
                error.offset, error.args = offset, (f"{error} ({name} at offset {offset:#x} of the commands)",)
                raise

    def _map(self, name: str) -> FeatureMap:
        return FeatureMap(name, self.registers, self.regions, 40 if self.stream.is_u65 else 32)

    def _copy(self) -> None:
        """Vela rounds lengths up, so copying unwritten bytes is no error: they stay unwritten."""
        r = self.registers
        source, target = r.fields("DMA0_SRC_REGION"), r.fields("DMA0_DST_REGION")
        require(not source.internal and not source.stride_mode, "a copy from the NPU or with a strided source")
        require(target.stride_mode <= 2 * self.stream.is_u65, f"the DMA stride mode {target.stride_mode}")
        shape, strides = [r["DMA0_LEN"]], [1]
        for axis in range(target.stride_mode):
            strides.insert(0, int(np.prod(shape)) + r[f"DMA0_SKIP{axis}"])
            shape.insert(0, r[f"DMA0_SIZE{axis}"])
        aligned = not (r["DMA0_SRC"] | r["DMA0_DST"] | r["DMA0_LEN"]) % 16
        require(aligned or self.stream.is_u65, "a copy that is not aligned to 16 bytes")
        data, written = self.regions[source.region].views(r["DMA0_SRC"], tuple(shape), np.uint8)
        region = self.internal if target.internal else self.regions[target.region]
        region.write(r["DMA0_DST"], data, np.uint8, strides, written)

    def _convolution(self, mode: int, ifm: FeatureMap, ofm: FeatureMap, shape: Any) -> np.ndarray:
        window, depth = Window(self.registers, shape), self.registers["IFM_DEPTH_M1"] + 1
        traversal = "kernel first" if window.kernel_first else "depth first"
        weights = self._weights(mode, traversal, window, ifm, depth, shape[2])
        taps = window.taps(window.read(ifm, depth).astype(np.float64))  # exact, as no sum comes near 2 ** 53
        total = reduce(np.add, (x.reshape(-1, depth) @ w for x, w in zip(taps, weights, strict=True)))
        return self._accumulated(total.astype(np.int64).reshape(shape), ofm)

    def _depthwise(self, mode: int, ifm: FeatureMap, ofm: FeatureMap, shape: Any) -> np.ndarray:
        window = Window(self.registers, shape)
        weights = self._weights(mode, "depthwise", window, ifm, 1, shape[2])
        taps = window.taps(window.read(ifm, shape[2]))
        return self._accumulated(reduce(np.add, map(np.multiply, taps, weights)), ofm)

    def _weights(self, mode: int, traversal: Any, window: Window, ifm: FeatureMap, inputs: int, outputs: int) -> Any:
        """A matrix for each tap."""
        require(not mode and ifm.dtype.itemsize < 4, "a convolution of int32 or with a parameter")
        weights, cores = np.empty((*window.kernel, inputs, outputs), np.int16), self.stream.cores
        block, group = self.registers["OFM_BLK_DEPTH_M1"] + 1, 4 if self.stream.macs == 32 else 8
        for core, (encoded, part) in enumerate(self._for_each_core("WEIGHT", weights)):
            own_block = (block + cores - 1 - core) // cores
            layout = Layout(traversal, part.shape, window.dilation, ifm.dtype.itemsize, own_block, group)
            part[...] = self.decoder.weights(encoded, layout)
        return weights.reshape(-1, inputs, outputs)

    def _for_each_core(self, name: str, channels: np.ndarray) -> Iterator[tuple[bytes, Any]]:
        """Two cores take the output channels in turn, each from a stream of its own."""
        r, cores = self.registers, self.stream.cores
        require(r.get("PARALLEL_MODE", 0) == cores - 1, "a parallel mode that does not match its cores")
        for core, prefix in enumerate((name, f"{name}1")[: min(cores, channels.shape[-1])]):
            encoded = self.regions[r[f"{name}_REGION"]].read(r[f"{prefix}_BASE"], (r[f"{prefix}_LENGTH"],))
            yield encoded.tobytes(), channels[..., core::cores]

    def _accumulated(self, total: np.ndarray, ofm: FeatureMap) -> np.ndarray:
        """Adds the bias to a sum, and scales it."""
        require(self.registers["ACC_FORMAT"] < 2, "float accumulators")
        half = 1 << (39 if self.registers["ACC_FORMAT"] else 31)
        require(-half <= total.min() and total.max() < half, "a sum that overflows its accumulator")
        if ofm.fields.scaling:
            return arithmetic.scaled(total, *self.registers.scale("OFM_SCALE"), ofm.fields.rounding)
        bias, multiplier, shift = rows = np.empty((3, total.shape[2]), np.int64)
        for encoded, part in self._for_each_core("SCALE", rows):
            part[...] = scales(encoded, part.shape[1])
        return arithmetic.scaled(total + bias, multiplier, shift, ofm.fields.rounding)

    def _pool(self, mode: int, ifm: FeatureMap, ofm: FeatureMap, shape: Any) -> np.ndarray:
        window = Window(self.registers, shape)
        require(mode == _SUM or (mode < _SUM and ifm.dtype.itemsize < 4), f"the pooling mode {mode} on {ifm.dtype}")
        if mode == _SUM:
            require(window.kernel == (1, 1) and shape[2] == 1, "a sum over more than the channels")
            x = window.read(ifm, self.registers["IFM_DEPTH_M1"] + 1)
            return self._accumulated(next(window.taps(x.sum(2, keepdims=True))), ofm)
        x = window.read(ifm, shape[2])
        if mode == _AVERAGE and not window.is_padded:
            return self._accumulated(reduce(np.add, window.taps(x)), ofm)
        multiplier, shift = self.registers.scale("OFM_SCALE")
        require(multiplier == 1 << shift, "a scale on a maximum or on a padded average")
        if mode == _MAX:
            return reduce(np.maximum, window.taps(x, fill=-1 << 31))
        # With padding, the NPU itself divides by the number of entries inside the input.
        require(max(window.kernel) <= 8, "a padded average over more than 8 by 8")
        total, count = (reduce(np.add, window.taps(each)) for each in (x, np.ones_like(x[..., :1])))
        require(count.all(), "a window that sees only padding")
        return np.sign(total) * ((np.abs(total) + count // 2) // count)

    def _elementwise(self, mode: int, ifm: FeatureMap, ofm: FeatureMap, shape: Any) -> np.ndarray:
        r = self.registers
        require(mode in arithmetic.MODES and not r["IFM_UPSCALE"], f"the elementwise mode {mode}, or with upscaling")
        name, a = arithmetic.MODES[mode], ifm.read(shape)
        if name in arithmetic.UNARY:
            return arithmetic.unary(name, a, r, ifm, ofm)
        ifm2, how = self._map("IFM2"), r.fields("IFM2_BROADCAST")
        require(ifm2.dtype.itemsize == ifm.dtype.itemsize, "operands of different widths")
        if how.broadcast_scalar:
            b = ifm2.centred(np.array([r.integer("IFM2_SCALAR", ifm2.is_signed)]))
        else:
            repeated = how.broadcast_height, how.broadcast_width, how.broadcast_depth
            b = ifm2.read(tuple(1 if once else n for once, n in zip(repeated, shape, strict=True)))  # type: ignore[arg-type]
        a, b = (b, a) if how.operand_order else (a, b)
        return arithmetic.binary(name, a, b, r, ifm, ofm)

    def _activated(self, x: np.ndarray, ofm: FeatureMap) -> np.ndarray:
        """Adds the zero point, clamps, and looks the result up if there is a table."""
        r, activation = self.registers, self.registers.fields("ACTIVATION")
        require(activation.act_clip_range in (0, *_CLIP_TYPES), f"the clip range {activation.act_clip_range}")
        clip_type = _CLIP_TYPES.get(activation.act_clip_range, ofm.dtype)
        (low, high), signed = _LIMITS[clip_type], clip_type.kind == "i"
        x = x + ofm.zero_point if ofm.zero_point else x
        if clip_type.itemsize < 4:
            x = x.clip(max(low, r.integer("ACTIVATION_MIN", signed)), min(high, r.integer("ACTIVATION_MAX", signed)))
        else:
            require(low <= x.min() and x.max() <= high, "a result that overflows int32")
        if activation.type:
            return self._looked_up(x - low, activation.type - _FIRST_TABLE, clip_type, ofm.dtype)
        if self.stream.banks == 16:  # the small NPUs use the tables' banks for other data when there is no table
            self.internal.written[self.tables :] = 0
        return x

    def _looked_up(self, index: np.ndarray, slot: int, index_type: np.dtype, dtype: np.dtype) -> np.ndarray:
        require(0 <= slot < _TABLE_BYTES // _TABLE_SLOT, f"the activation function {slot + _FIRST_TABLE}")
        at, sizes = self.tables + slot * _TABLE_SLOT, (index_type.itemsize, dtype.itemsize)
        require(sizes in ((1, 1), (1, 4), (2, 2)), f"a table from {index_type} to {dtype}")
        if index_type.itemsize == 1:
            return self.internal.read(at, (256,), dtype)[index]
        base, slope = self.internal.read(at, (512, 2), np.int16).astype(np.int64).T[:, index >> 7]
        result = base + (slope * (index & 127) + 64 >> 7)
        require(result.min() >= -1 << 15 and result.max() < 1 << 15, "a table's result that overflows int16")
        return result
