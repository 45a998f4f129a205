"""Runs PyTorch's OpInfo and ModuleInfo samples through the compiler, and writes docs/operators.md."""

import argparse
import gc
import json
import multiprocessing
import pkgutil
import signal
import sys
import time
from fnmatch import fnmatchcase
from pathlib import Path

from torch._export import utils as export_utils

from survey.cases import entries
from survey.verdicts import FAULTS, TARGETS, survey

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 120  # for one operator


def read(path):
    """An operator's last line counts."""
    rows = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return {row["name"]: row["verdicts"] for row in rows if row["name"] in entries()}


def faults(verdicts):
    return [(target, v) for target, found in verdicts.items() for v in found if v["outcome"] in FAULTS]


def record(path, name, verdicts, seconds=0):
    with path.open("a") as file:
        print(json.dumps({"name": name, "verdicts": verdicts}), file=file)
    outcomes = ["/".join(verdict["outcome"] for verdict in found) or "no sample" for found in verdicts.values()]
    print(f"{name:<48}{seconds:5.1f} s  {'  '.join(outcomes)}", flush=True)


def work(names, done, path, checks):
    survey("abs", TARGETS[:1])  # imports the rest; not before the fork, which autograd does not survive
    gc.freeze()
    # PyTorch would look up all its operators again 160 times in each compile, which is a fifth of the time.
    export_utils._materialize_cpp_cia_ops = lambda: None
    for name in names[done.value :]:
        signal.alarm(PATIENCE_SECONDS)
        start = time.monotonic()
        record(path, name, survey(name, checks=checks), time.monotonic() - start)
        done.value += 1


def run_all(names, path, checks):
    """In a child, which starts again at the next operator if it dies or hangs."""
    forking = multiprocessing.get_context("fork")
    done = forking.Value("i", 0)
    while done.value < len(names):
        child = forking.Process(target=work, args=(names, done, path, checks))
        child.start()
        child.join()
        if child.exitcode:
            crash = {"samples": [], "outcome": "crash", "why": f"the process ended with status {child.exitcode}"}
            record(path, names[done.value], {target: [crash] for target in TARGETS})
            done.value += 1


def main():
    parser = argparse.ArgumentParser(prog="scripts/survey", description=__doc__)
    parser.add_argument("--only", nargs="+", metavar="PATTERN", help="run these again, such as add 'nn.Conv*'")
    parser.add_argument("--faults", action="store_true", help="run again what was wrong or crashed")
    parser.add_argument("--fresh", action="store_true", help="forget earlier results, where the default is to resume")
    parser.add_argument("--results", type=Path, default=ROOT / "build/survey.jsonl", help="default: %(default)s")
    parser.add_argument(
        "--check",
        action="append",
        default=[],
        type=pkgutil.resolve_name,
        metavar="MODULE:FUNCTION",
        help="also call function(program, inputs) on each program; an AssertionError makes it wrong",
    )
    options = parser.parse_args()
    patterns = options.only or []
    if unknown := [pattern for pattern in patterns if not any(fnmatchcase(name, pattern) for name in entries())]:
        parser.error(f"no operator matches {', '.join(unknown)}")

    options.results.parent.mkdir(parents=True, exist_ok=True)
    if options.fresh:
        options.results.unlink(missing_ok=True)
    results = read(options.results)
    again = {name for name in entries() if any(fnmatchcase(name, pattern) for pattern in patterns)}
    again |= {name for name in results if options.faults and faults(results[name])}
    wanted = again if options.only or options.faults else entries().keys() - results
    run_all([name for name in entries() if name in wanted], options.results, options.check)

    results = read(options.results)
    if results.keys() == entries().keys():
        from survey.page import page

        (ROOT / "docs/operators.md").write_text(page(results))
    found = [(name, *fault) for name in (wanted if options.only else results) for fault in faults(results[name])]
    for name, target, verdict in found:
        print(f"{verdict['outcome']}: {name}, samples {verdict['samples']}, {target}: {verdict['why']}")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
