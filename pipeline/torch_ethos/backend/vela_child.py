"""Runs Vela's core on one request from stdin, and answers on stdout.

It is a script, run in a process of its own, because Vela can crash, holds the GIL and prints.
"""

import ctypes
import os
import pickle
import resource
import signal
import sys
from typing import Any

_PR_SET_PDEATHSIG = 1


def compile_tosa(architecture: str, tosa: bytes, system: str, options: str) -> dict[str, Any]:
    from ethosu import regor

    model = regor.compile(architecture, tosa, "TOSA", system, options=options)
    report = model.perf_report
    return {
        "commands": bytes(model.command_stream),
        "weights": bytes(model.read_only.data),
        "scratch": model.scratch.size,
        "fast_scratch": model.scratch_fast.size,
        "inputs": [(tuple(t.shape), t.element_size, t.address, t.region) for t in model.inputs],
        "outputs": [(tuple(t.shape), t.element_size, t.address, t.region) for t in model.outputs],
        "cycles": report.totalCycles,
        "peaks": {name: memory.peakUsage for name, memory in report.memories.items()},
        "tables": {name: (list(t.header), list(t.data)) for name, t in model.opt_database.tables.items()},
    }


def leave_nothing_behind(parent: int) -> None:
    """No core file, and no process once the parent is gone, however that ends."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


if __name__ == "__main__":
    leave_nothing_behind(int(sys.argv[1]))
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with answer:
        pickle.dump(compile_tosa(*pickle.load(sys.stdin.buffer)), answer)
