"""The NPU and the memory system to compile for."""

from __future__ import annotations

import configparser
import io
import json
import re
import textwrap
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_ethos.errors import CompileError

if TYPE_CHECKING:
    from torch_mlir import ir

ACCELERATORS = (
    *(f"ethos-u55-{macs}" for macs in (32, 64, 128, 256)),
    *(f"ethos-u65-{macs}" for macs in (256, 512)),
    *(f"ethos-u85-{macs}" for macs in (128, 256, 512, 1024, 2048)),
)
DEFAULT_ACCELERATOR = "ethos-u55-128"
_DEFAULT_SYSTEMS = {
    "u55": ("Ethos_U55_High_End_Embedded", "Shared_Sram"),
    "u65": ("Ethos_U65_High_End", "Dedicated_Sram_384KB"),
    "u85": ("Ethos_U85_SYS_DRAM_Mid", "Shared_Sram"),
}
_STOCK_CONFIG = "Arm/vela.ini"
_ATTRIBUTE = "npu.target"

_MEMORIES = ("Sram", "Dram", "OnChipFlash", "OffChipFlash")
_AREAS = ("const_mem_area", "arena_mem_area", "cache_mem_area")
_COUNTS = ("ports_used", "burst_length", "read_latency", "write_latency", "max_reads", "max_writes")
# What Vela reads: a choice of names, or a range of floats or of integers.
_SETTINGS: dict[str, tuple[Any, ...]] = {
    "core_clock": (1.0, 1e12),
    **dict.fromkeys(("axi0_port", "axi1_port"), _MEMORIES),
    **{f"{memory}_clock_scale": (1e-4, 1e3) for memory in _MEMORIES},
    **{f"{memory}_{count}": (int(count == "burst_length"), 1 << 16) for memory in _MEMORIES for count in _COUNTS},
    **dict.fromkeys(_AREAS, ("Axi0", "Axi1")),
    "arena_cache_size": (0, 1 << 40),
}


class _Ini(configparser.ConfigParser):
    def __init__(self) -> None:
        super().__init__(interpolation=None, strict=False)  # of two equal keys the last counts, as in Vela's core

    def optionxform(self, optionstr: str) -> str:
        return _spelled(optionstr, (*_SETTINGS, "inherit"))  # Vela's core minds the case


def _spelled(word: str, names: tuple[str, ...]) -> str:
    return next((name for name in names if name.lower() == word.lower()), word)


@dataclass(frozen=True)
class Target:
    name: str
    system_config: str
    memory_mode: str
    vela_config: str  # as the `vela` command takes it
    system: dict[str, str]  # the two sections, with what they inherit
    memory: dict[str, str]

    @staticmethod
    def named(
        name: str = DEFAULT_ACCELERATOR,
        system_config: str | None = None,
        memory_mode: str | None = None,
        vela_config: str | PathLike[str] | None = None,
    ) -> Target:
        if name not in ACCELERATORS:
            raise CompileError(f"unknown target {name!r}; choose one of {', '.join(ACCELERATORS)}")
        stock = vela_config is None or (str(vela_config) == _STOCK_CONFIG and not Path(vela_config).exists())
        path = Path(str(files("ethosu") / "config_files" / _STOCK_CONFIG)) if stock else Path(vela_config or "")
        config = _read_config(path)
        default_system, default_memory = _DEFAULT_SYSTEMS[name.split("-")[1]]
        system_config, system = _section(config, path, "System_Config", system_config, default_system)
        memory_mode, memory = _section(config, path, "Memory_Mode", memory_mode, default_memory)
        where = _STOCK_CONFIG if stock else str(path.resolve())
        target = Target(name, system_config, memory_mode, where, system, memory)
        if fault := target._fault():
            raise CompileError(f"in {path}, {system_config} with {memory_mode} {fault}")
        return target

    def _fault(self) -> str | None:
        """Why the two sections make no system together."""
        ports = [f"{self.memory[area].lower()}_port" for area in _AREAS if area in self.memory]
        if missing := [key for key in ("core_clock", *_AREAS, *ports) if key not in self.system | self.memory]:
            return f"does not set {missing[0]}"
        for area, allowed in (("arena", ("Sram", "Dram")), ("cache", ("Sram",))):
            if self.memory_of(area) not in allowed:
                return f"puts the {area} in {self.memory_of(area)}, but it must be in {' or '.join(allowed)}"
        for memory in map(self.system.get, ports):
            if not any(key.startswith(f"{memory}_") for key in self.system):
                return f"uses {memory}, but does not describe it; set {memory}_clock_scale"
        if self.family == "u55" and int(self.memory.get("arena_cache_size", 0)) > 1 << 32:
            return "has an arena_cache_size above the 4 GiB that Ethos-U55 can address"
        return None

    @staticmethod
    def of(module: ir.Operation) -> Target:
        """The target that a module names, so that any dump compiles on as it would have."""
        if _ATTRIBUTE not in module.attributes:
            return Target.named()
        text = module.attributes[_ATTRIBUTE].value
        return Target(**json.loads(text)) if text.startswith("{") else Target.named(text)

    def attach(self, module: ir.Operation) -> None:
        from torch_mlir import ir

        text = self.name if self == Target.named(self.name) else json.dumps(asdict(self))
        module.attributes[_ATTRIBUTE] = ir.StringAttr.get(text)

    @property
    def family(self) -> str:
        return self.name.split("-")[1]

    @property
    def is_u85(self) -> bool:
        """U55 and U65 have the same operators. U85 adds division, gather, comparisons, logic and true MATMUL."""
        return self.family == "u85"

    @property
    def macs(self) -> int:
        return int(self.name.split("-")[2])

    @property
    def clock_hz(self) -> float:
        return float(self.system.get("core_clock", 1))

    def memory_of(self, area: str) -> str:
        """Which memory (Sram, Dram, OffChipFlash, ...) holds the `const`, `arena` or `cache` area."""
        return self.system.get(f"{self.memory.get(f'{area}_mem_area', 'Axi0').lower()}_port", "Sram")

    @property
    def has_dedicated_sram(self) -> bool:
        return self.memory_of("arena") != self.memory_of("cache")

    def bytes_per_cycle(self, area: str) -> float:
        memory = self.memory_of(area)
        port_bytes = 8 if self.family == "u55" else 16
        ports = int(self.system.get(f"{memory}_ports_used", 1)) or 1
        latency = int(self.system.get(f"{memory}_read_latency", 1)) or 1
        in_flight = 1600 * ports / latency  # about what Vela allows for
        return min(port_bytes * ports * float(self.system.get(f"{memory}_clock_scale", 1)), in_flight)

    def config_text(self) -> str:
        """The two sections as a plain ini file."""
        config = _Ini()
        config[f"System_Config.{self.system_config}"] = self.system
        config[f"Memory_Mode.{self.memory_mode}"] = self.memory
        config.write(text := io.StringIO(), space_around_delimiters=False)
        return text.getvalue()


def _read_config(path: Path) -> configparser.ConfigParser:
    config = _Ini()
    try:
        content = path.read_bytes()
        lines = io.StringIO(content.decode(json.detect_encoding(content), "replace"), newline=None)
        # No value spans lines, so an indent means nothing.
        config.read_file((re.split("[;#]", line)[0].strip() for line in lines), str(path))
    except (OSError, configparser.Error) as error:
        reason = textwrap.shorten(str(error), 300 + len(str(path)))
        raise CompileError(f"cannot read the Vela configuration {path}: {reason}") from None
    return config


def _section(
    config: configparser.ConfigParser, path: Path, kind: str, name: str | None, default: str
) -> tuple[str, dict[str, str]]:
    names = [section.removeprefix(f"{kind}.") for section in config.sections() if section.startswith(f"{kind}.")]
    name = name or (names[0] if len(names) == 1 else default)
    if name not in names:
        raise CompileError(f"{path} has no {kind.lower()} {name!r}; choose one of: {', '.join(names) or '(none)'}")
    settings: dict[str, str] = {}
    chain = [f"{kind}.{name}"]
    while True:
        settings = dict(config[chain[-1]]) | settings
        if (parent := settings.pop("inherit", None)) is None:
            return name, _checked(settings, f"in {path}, [{chain[0]}]")
        if parent in chain or parent not in config:
            raise CompileError(f"in {path}, [{chain[-1]}] inherits from [{parent}], which is missing or circular")
        chain.append(parent)


def _checked(settings: dict[str, str], where: str) -> dict[str, str]:
    """Vela's core would read `1,5` as 1 and pass over a misspelt key. Keys for other tools are dropped."""
    checked = {}
    for key, text in settings.items():
        if not (allowed := _SETTINGS.get(key)):
            if meant := get_close_matches(key, [*_SETTINGS, "inherit"], 1, 0.85):
                raise CompileError(f"{where} has the unknown key {key}; did you mean {meant[0]}?")
        elif isinstance(allowed[0], str):
            checked[key] = _spelled(text, allowed)
            if checked[key] not in allowed:
                raise CompileError(f"{where} has {key}={text}; choose one of: {', '.join(allowed)}")
        else:
            (least, most), is_whole = allowed, isinstance(allowed[0], int)
            is_number = re.fullmatch(r"\d+" if is_whole else r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text, re.ASCII)
            if not (is_number and least <= float(text) <= most):
                kind = "a whole number" if is_whole else "a number"
                raise CompileError(f"{where} has {key}={text}; give {kind} from {least} to {most}, with no unit")
            checked[key] = text
    return checked
