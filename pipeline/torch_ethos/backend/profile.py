"""What Vela's debug database says about each operation and tensor, tied back to the user's model."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate

from torch_ethos.backend.serialize import Serialized
from torch_ethos.backend.vela import Compiled
from torch_ethos_dialect.graph import Source


@dataclass(frozen=True)
class Operation:
    """One step of the NPU. Cycles are Vela's estimates, and sizes are in bytes."""

    source: Source
    kind: str
    time: int  # its place in the schedule, which the steps of a cascade share
    cycles: int
    macs: int
    memory_cycles: int  # on its busiest memory
    sram: int
    weight_bytes: int
    result: str  # its shape and type
    commands_end: int  # the offset in the command stream of its last run, or -1 if it is fused into another


@dataclass(frozen=True)
class Buffer:
    """A tensor, which lives from the time `start` to the time `end`."""

    description: str
    source: Source
    size: int
    start: int
    end: int


def operations(compiled: Compiled, serialized: Serialized) -> list[Operation]:
    tables = compiled.tables
    keys = {row["id"]: int(row["ext_key"]) for row in tables.get("source", []) if row["ext_key"]}
    details = {row["id"]: row for row in tables.get("perf_debug", [])}
    offsets = {row["scheduled_id"]: int(row["offset"]) for row in tables.get("queue", [])}
    found = []
    for row in tables.get("perf", []):
        detail, key = details[row["id"]], keys.get(row["source_id"], -1)
        part = "slice" if int(detail["ofm_slice_c"] or 0) else "shape"
        extents = "x".join(detail[f"ofm_{part}_{axis}"] for axis in "hwc")
        found.append(
            Operation(
                serialized.operators[key][1] if 0 <= key < len(serialized.operators) else Source(),
                row["operator"],
                int(detail["time_index"] or 0),
                int(row["op_cycles"]),
                int(row["mac_count"]),
                max(int(cycles or 0) for name, cycles in row.items() if name.endswith("_ac")),
                int(row["staging_usage"]),
                int(detail["weight_total_bytes"] or 0),
                f"{extents} {detail['ofm_dtype'].lower()}",
                offsets.get(row["id"], -1),
            )
        )
    return found


def buffers(compiled: Compiled, steps: list[Operation], memory: str = "Sram") -> list[Buffer]:
    """Each is named after the step that starts its life."""
    writers = {step.time: step for step in steps}
    found = []
    places = {
        (row["memory"], row["start_address"], row["start_time"]): row for row in compiled.tables.get("tensors", [])
    }
    for row in places.values():  # tensors that share a buffer are listed once each
        if row["memory"].lower() == memory.lower():
            start = int(row["start_time"])
            writer = writers.get(start) or writers.get(start + 1) or writers.get(start - 1)
            if row["name"].startswith("TosaInput"):
                kind = "input"
            else:
                kind = "weight buffer" if row["usage"] == "OpBuffering" else f"{row['data_type'].lower()} tensor"
            source = writer.source if writer and kind != "input" else Source()
            found.append(Buffer(kind, source, int(row["size"], 16), start, int(row["end_time"])))
    return found


def peak(tensors: list[Buffer]) -> list[Buffer]:
    """Those that are alive when SRAM is fullest, the largest first."""
    changes = sorted(change for b in tensors for change in ((b.start, b.size), (b.end + 1, -b.size)))
    totals = list(accumulate(change for _, change in changes))
    time = changes[totals.index(max(totals))][0] if tensors else 0
    return sorted((b for b in tensors if b.start <= time <= b.end), key=lambda b: -b.size)
