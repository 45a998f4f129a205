"""Vela, in a child process, with the settings that its own command would use."""

from __future__ import annotations

import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from torch_ethos.backend.serialize import ToolError
from torch_ethos.blob import Blob, Port
from torch_ethos.target import Target

TIMEOUT_SECONDS = 1800
_CHILD = Path(__file__).with_name("vela_child.py")

_OPTIONS = """
[compiler]
enable_db=true
output_format=Raw
cop_format=COP1
[scheduler]
optimize=Performance
arena_size_limit={arena}
disable_feature=
cpu_tensor_alignment=16
tensor_allocator=HillClimb
[graph]
softmax_int16_neg_exp_range=10.0
"""


@dataclass(frozen=True)
class Compiled:
    blob: Blob
    arguments: list[str]  # with which the `vela` command gives the same commands
    cycles: int
    sram: int
    fast_scratch: int
    tables: dict[str, list[dict[str, str]]]  # Vela's debug database


def largest_arena(target: Target) -> int:
    return int(target.memory.get("arena_cache_size", 1 << (32 if target.family == "u55" else 40)))


def vela_arguments(target: Target, arena: int) -> list[str]:
    return [
        f"--accelerator-config={target.name}",
        f"--config={target.vela_config}",
        f"--system-config={target.system_config}",
        f"--memory-mode={target.memory_mode}",
        "--optimise=Performance",
        f"--arena-cache-size={arena}",
    ]


def run_vela(tosa: bytes, target: Target, arena: int) -> Compiled:
    """`arena` is the SRAM that the scheduler aims to stay within."""
    cores = 2 if target.name == "ethos-u65-512" else 1
    system = (
        f"[architecture]\nmacs={target.macs // cores}\ncores={cores}\n"
        f"[vela]\nsystem_config_name={target.system_config}\nmemory_mode_name={target.memory_mode}\n"
    )
    request = (f"Ethos{target.family.upper()}", tosa, system + target.config_text(), _OPTIONS.format(arena=arena))
    try:
        done = subprocess.run(
            [sys.executable, "-P", _CHILD], input=pickle.dumps(request), capture_output=True, timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise ToolError(f"Vela did not finish within {TIMEOUT_SECONDS} s") from None
    if done.returncode:
        how = f"crashed with signal {-done.returncode}" if done.returncode < 0 else "failed"
        said = [line for line in done.stderr.decode(errors="replace").splitlines() if line and not line[0].isspace()]
        raise ToolError(f"Vela {how}: {' '.join(line for line in said[-4:] if 'Traceback' not in line)}")
    answer = pickle.loads(done.stdout)
    inputs, outputs = ([Port(*port) for port in answer[key]] for key in ("inputs", "outputs"))
    return Compiled(
        Blob(answer["commands"], answer["weights"], answer["scratch"], inputs, outputs),
        vela_arguments(target, arena),
        int(answer["cycles"]),
        sum(peak for name, peak in answer["peaks"].items() if name.lower() == "sram"),
        answer["fast_scratch"] if target.has_dedicated_sram else 0,
        {name: [dict(zip(head, row, strict=False)) for row in rows] for name, (head, rows) in answer["tables"].items()},
    )
