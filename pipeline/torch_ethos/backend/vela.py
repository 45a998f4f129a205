"""Vela, in a child process, with the settings that its own command would use."""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import Any

from torch_ethos.backend.serialize import ToolError, memory_file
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
    arena: int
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


def run_vela(tosa: bytes, target: Target, arenas: Sequence[int]) -> list[Compiled]:
    """Once for each arena, the SRAM that the scheduler aims to stay within. The runs go side by side."""
    cores = 2 if target.name == "ethos-u65-512" else 1
    system = (
        f"[architecture]\nmacs={target.macs // cores}\ncores={cores}\n"
        f"[vela]\nsystem_config_name={target.system_config}\nmemory_mode_name={target.memory_mode}\n"
    ) + target.config_text()
    with ExitStack() as stack:
        children = []
        for arena in arenas:
            request = stack.enter_context(memory_file())
            pickle.dump((f"Ethos{target.family.upper()}", tosa, system, _OPTIONS.format(arena=arena)), request)
            request.seek(0)
            command = [sys.executable, "-P", str(_CHILD), str(os.getpid())]
            children.append(stack.enter_context(subprocess.Popen(command, stdin=request, stdout=PIPE, stderr=PIPE)))
            stack.callback(children[-1].wait)  # Popen itself does not, after an interrupt
            stack.callback(children[-1].kill)
        return [_compiled(_answer(child), target, arena) for child, arena in zip(children, arenas, strict=True)]


def _answer(child: subprocess.Popen[bytes]) -> dict[str, Any]:
    try:
        output, complaints = child.communicate(timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        raise ToolError(f"Vela did not finish within {TIMEOUT_SECONDS} s") from None
    if child.returncode == -signal.SIGKILL:
        raise MemoryError("Vela was killed, most likely because this machine ran out of memory")
    if child.returncode:
        how = f"crashed ({signal.strsignal(-child.returncode)})" if child.returncode < 0 else "failed"
        said = [line for line in complaints.decode(errors="replace").splitlines() if line and not line[0].isspace()]
        raise ToolError(f"Vela {how}: {' '.join(line for line in said[-4:] if 'Traceback' not in line)}".rstrip(": "))
    try:
        return dict(pickle.loads(output))
    except (EOFError, pickle.UnpicklingError):
        raise ToolError("Vela ended without a result") from None


def _compiled(answer: dict[str, Any], target: Target, arena: int) -> Compiled:
    inputs, outputs = ([Port(*port) for port in answer[key]] for key in ("inputs", "outputs"))
    return Compiled(
        Blob(answer["commands"], answer["weights"], answer["scratch"], inputs, outputs),
        vela_arguments(target, arena),
        arena,
        int(answer["cycles"]),
        sum(peak for name, peak in answer["peaks"].items() if name.lower() == "sram"),
        answer["fast_scratch"] if target.has_dedicated_sram else 0,
        {name: [dict(zip(head, row, strict=False)) for row in rows] for name, (head, rows) in answer["tables"].items()},
    )
