"""Runs Vela's core on one request from stdin, and answers on stdout.

It is a script, run in a process of its own, because Vela can crash, holds the GIL and prints.
"""

import os
import pickle
import sys
from typing import Any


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


if __name__ == "__main__":
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with answer:
        pickle.dump(compile_tosa(*pickle.load(sys.stdin.buffer)), answer)
