"""`report.json`, and `report.html`, which shows the same facts."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict
from importlib.resources import files
from math import isfinite
from typing import Any

import jinja2

from torch_ethos.backend.delegates import Delegate
from torch_ethos.backend.profile import peak
from torch_ethos.boundary import Port
from torch_ethos.budget import in_units
from torch_ethos.report.summary import Report

FORMAT = 1


def report_files(
    report: Report, delegates: Sequence[Delegate], inputs: Sequence[Port], outputs: Sequence[Port]
) -> dict[str, bytes]:
    facts = _facts(report) | {
        "inputs": [_port(port) for port in inputs],
        "outputs": [_port(port) for port in outputs],
        "delegates": [_delegate(delegate) for delegate in delegates],
    }
    jinja = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters |= {"size": in_units, "commas": "{:,}".format, "percent": "{:.1%}".format}
    page = jinja.from_string((files("torch_ethos.report") / "page.html").read_text("utf-8")).render(facts)
    return {
        "report.json": f"{json.dumps(facts, indent=1, allow_nan=False)}\n".encode(),
        "report.html": page.encode(errors="backslashreplace"),  # a file's name need not be Unicode
    }


def _finite(number: float | None) -> float | None:
    """JSON has no infinity, which is the SQNR of an exact output."""
    return number if number is not None and isfinite(number) else None


def _facts(report: Report) -> dict[str, Any]:
    target, accuracy = report.target, report.accuracy
    return {
        "format": FORMAT,
        "target": {key: getattr(target, key) for key in ("name", "system_config", "memory_mode", "clock_hz")},
        "cycles": report.cycles,
        "seconds": report.seconds,
        "sram": report.sram,
        "memory": asdict(report.memory) | {"total": report.memory.total},
        "sram_limit": report.sram_limit,
        "flash": report.flash,
        "flash_limit": report.flash_limit,
        "accuracy": {
            "sqnr_db": _finite(accuracy.sqnr_db),
            "target_db": _finite(report.accuracy_target),
            "samples": accuracy.samples,
            "held_out": report.held_out,
            "warning": report.warning,
            "outputs": [
                {"name": y.name, "sqnr_db": _finite(y.sqnr_db) if y.is_float else None, "exact_share": y.exact_share}
                for y in accuracy.outputs
            ],
        },
        "layers": [asdict(layer) | {"noise_share": _finite(float(layer.noise_share)) or 0} for layer in report.layers],
        "cpu_ops": [asdict(op) for op in report.cpu_ops],
    }


def _port(port: Port) -> dict[str, Any]:
    return asdict(port) | {"dtype": str(port.dtype).removeprefix("torch.")}


def _delegate(delegate: Delegate) -> dict[str, Any]:
    """A moment is a place in the schedule, which the steps of a cascade share. It lasts two of Vela's ticks."""

    def in_use(time: int) -> int:
        return sum(buffer.size for buffer in delegate.buffers if buffer.start <= time <= buffer.end)

    sources: dict[int, dict[Any, None]] = {}
    for step in delegate.operations:
        sources.setdefault(step.time, {})[step.source] = None
    return {
        "cycles": delegate.cycles,
        "sram": delegate.sram,
        "vela_args": delegate.vela_args,
        "moments": [
            {
                "sram": max(in_use(time), in_use(time + 1)),
                "sources": [asdict(source) for source in sources[time]],
            }
            for time in sorted(sources)
        ],
        "peak": [asdict(buffer) for buffer in peak(delegate.buffers)],
    }
