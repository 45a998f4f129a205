"""Reads the driver's payload: which NPU it is for, and its operations with the registers that each sees."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace

from ethosu.vela.ethos_u55_regs import ethos_u55_regs as isa

from torch_ethos.errors import RunError

_CONFIG, _COMMANDS, _NOP = 1, 2, 5  # the driver's actions
_U85 = 2
_HAS_PAYLOAD = 0x4000
_NAMES = {code.value: code.name for code in isa.cmd0} | {code.value | _HAS_PAYLOAD: code.name for code in isa.cmd1}
_REGISTERS = {code: name.removeprefix("NPU_SET_") for code, name in _NAMES.items() if name.startswith("NPU_SET_")}


class EmulationError(RunError):
    """The commands do something that is wrong, or whose effect on the NPU is not known."""

    offset: int | None = None  # of the operation, in bytes from the first command


class Registers(dict[str, int]):
    """A command with a payload keeps its 16-bit parameter above the payload's 32 bits."""

    def __missing__(self, name: str) -> int:
        raise EmulationError(f"{name} is used before it is set")

    def fields(self, name: str) -> SimpleNamespace:
        return _fields(name, self[name])

    def integer(self, name: str, signed: bool) -> int:
        return (self[name] ^ 0x8000) - 0x8000 if signed else self[name]

    def scale(self, name: str) -> tuple[int, int]:
        """A multiplier and a shift."""
        shift, multiplier = divmod(self[name], 1 << 32)
        require(shift < 64, f"a shift of {shift} in {name}")
        return multiplier, shift


def require(known: object, what: str) -> None:
    if not known:
        raise EmulationError(f"the emulator does not know what the NPU does with {what}")


@cache
def _fields(name: str, value: int) -> SimpleNamespace:
    layout = getattr(isa, f"npu_set_{name.lower()}_t")
    command = layout.from_buffer_copy(struct.pack("<I", value << 16))
    fields = {field: getattr(command, field) for field, *_ in layout._fields_}
    require(not any(bits for field, bits in fields.items() if "reserved" in field), f"{name} = {value:#x}")
    return SimpleNamespace(**fields)


@dataclass(frozen=True)
class Stream:
    is_u65: bool
    cores: int
    macs: int  # of all cores
    banks: int  # of 1 KiB, in each core's own memory
    words: tuple[int, ...]

    @staticmethod
    def parse(payload: bytes) -> Stream:
        if payload[:4] != b"COP1" or len(payload) % 4:
            raise EmulationError("the delegate holds no Ethos-U command stream")
        words, at, config = struct.unpack(f"<{len(payload) // 4}I", payload), 1, None
        while at + 1 < len(words) and (action := words[at] & 0xFF) != _COMMANDS:
            require(action in (_CONFIG, _NOP), f"the driver action {action}")
            config, at = (words[at + 1], at + 3) if action == _CONFIG else (config, at + 1)
        if config is None or at >= len(words) or (words[at] >> 16 | (words[at] & 0xFF00) << 8) != len(words) - at - 1:
            raise EmulationError("the command stream is cut short or names no NPU")
        npu = isa.config_r(word=config).bits
        if npu.product == _U85:
            raise EmulationError("this program is for Ethos-U85; the emulator runs only Ethos-U55 and U65")
        known = {(0, 5, 16), (0, 6, 16), (0, 7, 24), (0, 8, 48), (1, 8, 48), (1, 9, 96)}
        require((npu.product, npu.macs_per_cc, npu.shram_size) in known, f"the configuration {config:#x}")
        cores = 2 if npu.macs_per_cc == 9 else 1
        return Stream(npu.product == 1, cores, 1 << npu.macs_per_cc, npu.shram_size // cores, words[at + 1 :])

    def operations(self, registers: Registers) -> Iterator[tuple[int, str, int]]:
        """The offset, name and parameter of each operation before the stop. It sets `registers` on the way."""
        words = enumerate(self.words)
        for index, word in words:
            code, value = word & 0xFFFF, word >> 16
            if code not in _NAMES:
                raise EmulationError(f"the command {code:#06x} at offset {4 * index:#x} is unknown")
            if code & _HAS_PAYLOAD:
                value = value << 32 | next(words, (0, 0))[1]
            if code in _REGISTERS:
                registers[_REGISTERS[code]] = value
            elif _NAMES[code] == "NPU_OP_STOP":
                return
            else:
                yield 4 * index, _NAMES[code].removeprefix("NPU_OP_"), value
        raise EmulationError("the command stream ends without a stop")
