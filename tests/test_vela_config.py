"""A board maker's Vela configuration."""

import subprocess
import sysconfig
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import torch_ethos
from helpers import draws
from models import IMAGE, classifier
from torch_ethos import CompileError
from torch_ethos.target import Target

BOARD = """\
; Carte d'évaluation
[System_Config.Base]
core_clock=200e6
axi0_port=Sram
axi1_port=OffChipFlash
Sram_clock_scale=1.0
Sram_read_latency=32
OffChipFlash_clock_scale=0.05
OffChipFlash_read_latency=64

[System_Config.Board]
inherit=System_Config.Base
core_clock=400e6

[Memory_Mode.Shared]
const_mem_area=Axi1
arena_mem_area=Axi0
cache_mem_area=Axi0
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my board.ini"


def read(path, content, name="Board"):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Target.named("ethos-u55-128", name, vela_config=path)


@pytest.mark.parametrize(
    "content",
    [
        *(BOARD.replace("\n", "\r\n").encode(code) for code in ("utf-8-sig", "utf-16", "cp1252")),
        ("\ufeff" + BOARD).encode("utf-16-be"),
        BOARD.replace("\n", "\r"),
        BOARD.replace("\n", " ; a note\n"),
        BOARD.replace("\n", "# 100%\n"),
        BOARD.replace("\naxi", "\n\taxi").replace("=", " = "),
        BOARD.replace("core_clock=400e6", "core_clock=1e6\ncore_clock=400e6"),
        BOARD.replace("Sram", "SRAM"),
        BOARD + "vendor=Some Maker\n[Tools]\npath=C:\\tools\n",
    ],
    ids=lambda _: "",
)
def test_however_it_was_saved_it_means_the_same(path, content):
    target = read(path, content)
    assert (target.clock_hz, target.memory_of("const")) == (400e6, "OffChipFlash")
    assert target == read(path, BOARD)


def test_a_wrong_name_gets_the_right_ones(path):
    with pytest.raises(CompileError, match="'Bored'; choose one of: Base, Board"):
        read(path, BOARD, "Bored")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        *(("400e6", clock, f"core_clock={clock}; give a number") for clock in ("400MHz", "0", "nan", "")),
        ("0.05", "0,05", "clock_scale=0,05"),
        ("=64", "=-1", "latency=-1; give a whole number"),
        ("=OffChipFlash", "=Mram", "choose one of: Sram, Dram"),
        ("=OffChipFlash", "=Dram", "uses Dram, but does not describe it"),
        ("Sram_read_latency", "Sram_read_latancy", "did you mean Sram_read_latency"),
        ("axi1_port=OffChipFlash", "", "does not set axi1_port"),
        ("arena_mem_area=Axi0", "arena_mem_area=Axi1", "puts the arena in OffChipFlash"),
        ("=System_Config.Base", "=System_Config.Board", "missing or circular"),
        ("axi0_port=Sram", "axi0_port", r"cannot read.*line +4"),
    ],
)
def test_nonsense_is_named(path, old, new, message):
    with pytest.raises(CompileError, match=message):
        read(path, BOARD.replace(old, new))


def test_velas_own_systems_pass_the_checks():
    systems = ["Ethos_U55_Deep_Embedded", "Ethos_U65_Embedded", "Ethos_U65_Client_Server", "Ethos_U85_SYS_DRAM_High"]
    for system, mode in product(systems, ["Sram_Only", "Shared_Sram"]):
        assert Target.named("ethos-u85-256", system, mode).memory_of("arena") == "Sram"


def test_the_vela_command_gives_the_same_commands_with_the_same_file(path):
    path.write_text(BOARD, "utf-8")
    program = torch_ethos.compile(classifier(), draws(IMAGE, count=2), system_config="Board", vela_config=path)
    (delegate,) = program.delegates
    assert f"--config={path}" in delegate.vela_args
    script, tosa = Path(sysconfig.get_path("scripts"), "vela"), path.with_name("model.tosa")
    tosa.write_bytes(delegate.tosa)
    command = [script, tosa, *delegate.vela_args, "--output-format=raw", f"--output-dir={path.parent}"]
    subprocess.run(command, check=True, capture_output=True)
    with np.load(next(path.parent.glob("*.npz"))) as saved:
        assert saved["cmd_data"].tobytes() == delegate.blob.commands
        assert saved["weight_data"].tobytes() == delegate.blob.weights
