"""The bytes of one delegate, as ExecuTorch's `EthosUBackend` reads them.

They are little-endian blocks. Each has a 32-byte header (a NUL-padded name of 16 bytes, the payload's length, and
zeros), and then the payload, padded to a multiple of 16.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

BACKEND_ID = "EthosUBackend"
_HEADER = struct.Struct("<16sI12s")
_PORT = struct.Struct("<9i")
_BLOCKS = ("vela_bin_stream", "cmd_data", "weight_data", "scratch_size", "inputs", "outputs", "vela_end_stream")


class BlobError(ValueError):
    """The bytes are no delegate that the runtime could run safely."""


class Port(NamedTuple):
    """Where an input or an output lies in scratch."""

    shape: tuple[int, ...]
    element_size: int
    offset: int
    region: int

    @property
    def size(self) -> int:
        return prod(self.shape) * self.element_size


@dataclass(frozen=True)
class Blob:
    commands: bytes
    weights: bytes
    scratch_size: int
    inputs: list[Port]
    outputs: list[Port]

    def __post_init__(self) -> None:
        for port in self.inputs + self.outputs:  # the runtime checks none of this
            if min(*port.shape, port.element_size, port.offset + 1) < 1 or port.offset + port.size > self.scratch_size:
                raise BlobError(f"{port} does not lie within the {self.scratch_size} bytes of scratch")

    @property
    def size(self) -> int:
        return len(self.pack())

    def pack(self) -> bytes:
        size = struct.pack("<I", self.scratch_size)
        payloads = (b"", self.commands, self.weights, size, _pack_ports(self.inputs), _pack_ports(self.outputs), b"")
        return b"".join(
            _HEADER.pack(name.encode(), len(payload), b"") + payload + bytes(-len(payload) % 16)
            for name, payload in zip(_BLOCKS, payloads, strict=True)
        )

    @staticmethod
    def unpack(data: bytes) -> Blob:
        blocks, at = {}, 0
        try:
            while _BLOCKS[-1] not in blocks:
                raw_name, length, reserved = _HEADER.unpack_from(data, at)
                name, at = raw_name.rstrip(b"\0").decode(errors="replace"), at + _HEADER.size
                if name not in _BLOCKS or any(reserved) or at + length > len(data):
                    raise BlobError(f"the delegate's block {name!r} is unknown, cut short or stored elsewhere")
                blocks[name], at = data[at : at + length], at + length + -length % 16
            _, commands, weights, size, inputs, outputs, _ = (blocks[name] for name in _BLOCKS)
            return Blob(commands, weights, struct.unpack("<I", size)[0], _unpack_ports(inputs), _unpack_ports(outputs))
        except (struct.error, KeyError) as error:
            raise BlobError(f"the delegate is cut short or lacks a block ({error})") from None


def _pack_ports(ports: list[Port]) -> bytes:
    rows = (_PORT.pack(*(1,) * (6 - len(port.shape)), *port.shape, *port[1:]) for port in ports)
    return struct.pack("<i", len(ports)) + b"".join(rows)


def _unpack_ports(data: bytes) -> list[Port]:
    ports = [Port(row[:6], *row[6:]) for row in _PORT.iter_unpack(data[4:])]
    if struct.unpack_from("<i", data) != (len(ports),):
        raise BlobError("the delegate's count of inputs or outputs is wrong")
    return ports
