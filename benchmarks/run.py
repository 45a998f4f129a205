"""Measures torch-ethos beside ExecuTorch's Arm backend, and writes the tables and the chart of docs/performance.md."""

import argparse
import json
import re
from pathlib import Path
from statistics import geometric_mean

import compilers

import models

DOCS = Path(__file__).parents[1] / "docs"
MAIN_TARGETS = ("ethos-u55-128", "ethos-u85-256")
OTHER_TARGETS = ("ethos-u55-256", "ethos-u65-256", "ethos-u85-1024")
SRAM_FLOOR = 32 * 1024  # nobody is short of less

GROUPS = {
    "Models that the rules were not tuned to": [(name, target) for name in models.UNTUNED for target in MAIN_TARGETS],
    "Other NPUs": [
        (name, target)
        for name in ("ds_cnn", "causal_tcn", "unet", "wake_words", "sensor_transformer", "mobilenet_v2")
        for target in OTHER_TARGETS
    ],
    "Models that guided the rules": [(name, target) for name in models.TUNED for target in MAIN_TARGETS],
}


def measure(results, sides):
    """Each measurement is appended as it is made, so a run can be resumed."""
    lines = results.read_text().splitlines() if results.exists() else []
    rows = {tuple(row["key"]): row for row in map(json.loads, lines)}
    for name, target in (pair for pairs in GROUPS.values() for pair in pairs):
        for side in (side for side in sides if (name, target, side) not in rows):
            row = rows[name, target, side] = getattr(compilers, side)(models.load(name), target)
            with results.open("a") as file:
                print(json.dumps(row | {"key": (name, target, side)}), file=file)
            print(name, target, side, row, flush=True)
    return rows


def ratios(ours, peer):
    return {
        "cycles": peer["cycles"] / ours["cycles"],
        "SRAM": max(peer["sram"], SRAM_FLOOR) / max(ours["sram"], SRAM_FLOOR),
        "compile time": peer["seconds"] / ours["seconds"],
    }


def table(title, pairs):
    means = {
        key: geometric_mean(ratios(*pair)[key] for pair in pairs.values()) for key in ("cycles", "SRAM", "compile time")
    }
    lines = [
        f"### {title}\n",
        "The peer's figure over ours, as geometric means: "
        + ", ".join(f"**{mean:.2f}x** in {key}" for key, mean in means.items())
        + ".\n",
        "| Model | NPU | kcycles | SRAM KiB | Peer, `--optimise Size` | Flash KiB | SQNR dB | CPU ops | Compile s |",
        "| --- | --- |" + " --: |" * 7,
    ]
    for (name, target), (ours, peer) in pairs.items():
        columns = [
            ("cycles", 1000, 0),
            ("sram", 1024, 0),
            ("flash", 1024, 0),
            ("sqnr_db", 1, 1),
            ("cpu_ops", 1, 0),
            ("seconds", 1, 0),
        ]
        cells = [f"{ours[key] / unit:,.{places}f} ({peer[key] / unit:,.{places}f})" for key, unit, places in columns]
        cells.insert(2, f"{peer['small_sram'] / 1024:,.0f} KiB, {peer['small_cycles'] / 1000:,.0f} kcycles")
        lines.append(f"| {name} | {target.removeprefix('ethos-')} | {' | '.join(cells)} |")
    return "\n".join(lines)


def chart(pairs):
    from matplotlib import pyplot as plt

    names = list(dict.fromkeys(name for name, _ in pairs))
    figure, axes = plt.subplots(1, 2, figsize=(9, 0.32 * len(names) + 1.2), sharey=True, layout="constrained")
    for plot, key in zip(axes, ("cycles", "SRAM"), strict=True):
        for shift, target in zip((-0.2, 0.2), MAIN_TARGETS, strict=True):
            found = {names.index(name) + shift: ratios(*pair)[key] for (name, t), pair in pairs.items() if t == target}
            plot.barh(list(found), list(found.values()), 0.4, label=target)
        plot.axvline(1, color="black", linewidth=1)
        plot.set(xlabel=f"the peer's {key} over ours", yticks=range(len(names)), yticklabels=names)
    axes[0].invert_yaxis()
    axes[1].legend()
    figure.savefig(DOCS / "performance.png", dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=Path("build/benchmark.jsonl"), help="delete it to measure anew")
    parser.add_argument(
        "--measure", nargs="*", choices=("ours", "peer"), default=("ours", "peer"), help="whose gaps to fill"
    )
    options = parser.parse_args()
    options.results.parent.mkdir(parents=True, exist_ok=True)
    rows = measure(options.results, options.measure)
    complete = {
        key[:2]: (row, rows[*key[:2], "peer"])
        for key, row in rows.items()
        if key[2] == "ours" and (*key[:2], "peer") in rows
    }
    groups = {title: {pair: complete[pair] for pair in pairs if pair in complete} for title, pairs in GROUPS.items()}
    if complete:
        page = DOCS / "performance.md"
        tables = "\n\n".join(table(title, pairs) for title, pairs in groups.items() if pairs)
        page.write_text(
            re.sub(r"(?s)(<!-- tables -->).*(<!-- end of tables -->)", rf"\1\n{tables}\n\2", page.read_text())
        )
        chart({pair: both for pair, both in complete.items() if pair[1] in MAIN_TARGETS})


if __name__ == "__main__":
    main()
