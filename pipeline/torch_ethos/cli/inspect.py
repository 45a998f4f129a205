"""`torch-ethos inspect`: what firmware must know about a `.pte`."""

from __future__ import annotations

from pathlib import Path

from torch_ethos.errors import RunError
from torch_ethos.pte_file import PteFile, PtePort, read_pte

_UNKNOWN = "not recorded in the file"


def inspect(file: Path) -> None:
    try:
        print(describe(read_pte(file.read_bytes())))
    except RunError as error:
        raise RunError(f"{file}: {error}") from None


def describe(pte: PteFile) -> str:
    systems = [
        ", ".join(filter(None, (each.target, each.system_config, each.memory_mode))) or _UNKNOWN
        for each in pte.delegates
    ]
    cycles = [each.cycles for each in pte.delegates if each.cycles is not None]
    rows = [
        *(("NPU", system) for system in dict.fromkeys(systems or ["not used"])),
        ("Delegates", str(len(pte.delegates))),
        ("Cycles", f"{sum(cycles):,} (Vela's estimate)" if len(cycles) == len(pte.delegates) else _UNKNOWN),
        ("File", _bytes(pte.size)),
        ("Planned memory", _bytes(pte.planned)),
        ("Temp allocator", f"{_bytes(pte.temp_pool)} (the NPU's scratch takes {pte.scratch:,})"),
        ("Fast scratch", _bytes(pte.fast_scratch)),
        ("Method allocator", f"at most {_bytes(pte.method_pool)}"),
        *((f"Input {port.position}", _port(port)) for port in pte.inputs),
        *((f"Output {port.position}", _port(port)) for port in pte.outputs),
        *(("CPU kernel", kernel) for kernel in pte.kernels or ["none"]),
    ]
    return "\n".join(f"{label:<18}{_printable(text)}" for label, text in rows)


def _bytes(size: int | None) -> str:
    return _UNKNOWN if size is None else f"{size:,} bytes"


def _port(port: PtePort) -> str:
    layout = "" if port.layout == "model" else f", {port.layout}"
    scale = "" if port.scale is None else f", scale {port.scale}, zero point {port.zero_point}"
    return f"{port.name}: {port.dtype} {list(port.shape)}{layout}{scale}"


def _printable(text: str) -> str:
    """Names must not steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
