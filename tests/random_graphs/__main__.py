"""Checks random graphs at every stage of the compiler. A run goes on from where the last one stopped."""

import argparse
import gc
import json
import os
import sys
from collections import Counter
from functools import cache
from pathlib import Path

from torch._export import utils as export_utils

from random_graphs.batches import GRAPHS, TARGETS, run_batch
from random_graphs.checks import Case, failure_of
from random_graphs.graph import Graph
from random_graphs.shrinker import shrink


def _arguments():
    parser = argparse.ArgumentParser("scripts/fuzz", description=__doc__)
    parser.add_argument("--count", type=int, default=3000, help="how many graphs")
    parser.add_argument("--seed", type=int, default=0, help=f"of the first batch, which has {GRAPHS} graphs")
    parser.add_argument("--target", choices=TARGETS, help="skip the other target's batches")
    parser.add_argument("--log", type=Path, default=Path("build/fuzz.jsonl"), help="delete it to start afresh")
    parser.add_argument("--failed", action="store_true", help="run again the batches that failed")
    parser.add_argument("--shrink", action="store_true", help="print each failure as a small row for the tests")
    return parser.parse_args()


def _cpu_seconds():
    return sum(os.times()[:4])


def main():
    arguments = _arguments()
    arguments.log.parent.mkdir(parents=True, exist_ok=True)
    arguments.log.touch()
    records = {record["seed"]: record for record in map(json.loads, arguments.log.read_text().splitlines())}
    seeds = range(arguments.seed, arguments.seed - -arguments.count // GRAPHS)
    seeds = [seed for seed in seeds if arguments.target in (None, TARGETS[seed % 2])]
    # Each export would list PyTorch's operators again, dozens of times, and here no new ones appear.
    export_utils._materialize_cpp_cia_ops = cache(export_utils._materialize_cpp_cia_ops)

    def note(seed, counts, failures):
        records[seed] = {"seed": seed, "counts": counts, "failures": failures}
        with arguments.log.open("a") as file:
            print(json.dumps(records[seed]), file=file)

    for seed in seeds:
        if seed not in records or (arguments.failed and records[seed]["failures"]):
            note(seed, {}, [{"kind": "unfinished", "message": "the process ended here"}])
            gc.freeze()  # or each collection walks through all of PyTorch
            start = _cpu_seconds()
            counts, failures = run_batch(seed)
            rows = [
                {"kind": failure.kind, "message": str(failure), "row": [str(case.graph), case.target, case.precision]}
                for case, failure in failures
            ]
            note(seed, counts | {"CPU seconds": _cpu_seconds() - start}, rows)

    totals, kinds = Counter(), Counter()
    for seed in seeds:
        totals.update(records[seed]["counts"])
        for found in records[seed]["failures"]:
            kinds[found["kind"]] += 1
            print(f"seed {seed}: {found['message']}")
            if arguments.shrink and "row" in found:
                case = Case(Graph.parse(found["row"][0]), *found["row"][1:])
                if failure := failure_of(case)[0]:
                    case, _ = shrink(case, failure)
                    print(f"    {(str(case.graph), case.target, case.precision)},")
    print(", ".join(f"{count:.0f} {name}" for name, count in totals.items()))
    print(f"Failures: {dict(kinds) or 'none'}")
    return bool(kinds)


if __name__ == "__main__":
    sys.exit(main())
