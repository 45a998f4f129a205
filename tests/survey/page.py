"""docs/operators.md, from the survey's results."""

import html
from collections import Counter, defaultdict

import torch

from survey.cases import DRAWS, LARGEST, SAMPLES, entries, is_module
from survey.verdicts import MIN_DB, STEPPED, TARGETS

# From the worst. An entry has the worst outcome of its samples, except that both NPU and CPU make "partly".
OUTCOMES = {
    "crash": ("**crash**", "An `InternalError`, or any exception but a `CompileError`"),
    "wrong": ("**wrong**", "Compiled, but not right"),
    "refused": ("refused", "A `CompileError` for at least one sample"),
    "partly": ("NPU + CPU", "Right, with both a delegate and a CPU operator among the samples"),
    "cpu": ("CPU", "Right, with a CPU operator and no delegate"),
    "npu": ("NPU", "Right, with a delegate and no CPU operator"),
    "nothing": ("no work", "Right, with neither: the result is the input or a constant"),
}

_PAGE = """\
# Operators

`scripts/survey` generates this page. It runs PyTorch {version}'s own test samples, OpInfo and ModuleInfo, through
the compiler with the default options.

| On the NPU | {targets} |
| --- | --- | --- |
| Operators, of {operator_count} | {operators_on_npu} |
| Modules, of {module_count} | {modules_on_npu} |

An operator counts if, in all its variants, every sample is right, none is refused or has a CPU operator, and at
least one has a delegate. Quantizing the inputs and dequantizing the outputs is not counted as a CPU operator.
Aliases and in-place variants are left out.

| Outcome | Meaning | Rows, {first} | Rows, {second} |
| --- | --- | --- | --- |
{outcomes}

A row describes an operator alone, between a model's float inputs and outputs. Inside a model it can do better: a
comparison of two float inputs stays on the CPU, where it is exact, but one of two layers' results need not.

## Method

- Each row has up to {samples} of PyTorch's samples, chosen with a seed, of at most {largest:,} entries. So a row does
  not cover all of an operator's settings. Samples are float32, or else int32, int64 or bool.
- A sample's tensors are the model's inputs. The weights of convolutions, `linear`, `prelu`, the norms and modules
  are constants. Modules are in evaluation mode, and samples with `training=True` are left out.
- Each sample's values are drawn {draws} times. The same draws calibrate and test, so the survey finds faults of
  compilation, and says nothing of data outside the calibrated range.
- `program(...)` runs the draws, with delegates on the TOSA reference model. Vela compiles each, but its commands
  are not run.
- A result is right if shapes and dtypes are PyTorch's, integers, infinities and NaNs are exact, and each float output
  has an SQNR of at least {min_db} dB over the draws. The tables give the lowest among a row's compiled samples.
- A function that jumps cannot be right at a jump once its input is rounded. Where such a function misses the bar,
  each entry is compared with the nearest that PyTorch gives for inputs at most one int8 step away, and the row is
  marked †. This applies to integer results, and to {stepped}.

| Command | Effect |
| --- | --- |
| `scripts/survey` | Runs what `build/survey.jsonl` does not yet hold, and writes this page. It fails on any fault. |
| `scripts/survey --fresh` | Runs everything, in about 20 minutes on one core |
| `scripts/survey --only add 'nn.Conv*'` | Runs these again |
| `scripts/survey --faults` | Runs again what was wrong or crashed |
| `scripts/survey --check module:function` | Also calls `function(program, inputs)`; an `AssertionError` is a fault |

## OpInfo

{operators}

## ModuleInfo

{modules}

## Not surveyed

These have no sample with real tensors in and out, one right answer, a CPU kernel in PyTorch and a size within the
limit: {unsurveyed}.
"""


def outcome_of(verdicts):
    found = {verdict["outcome"] for verdict in verdicts}
    found |= {"partly"} if {"npu", "cpu"} <= found else set()
    return next(outcome for outcome in OUTCOMES if outcome in found)


def count_on_npu(results, target):
    """Variants, such as `div.floor_rounding`, count together as one."""
    by_operator = defaultdict(list)
    for name, verdicts in results.items():
        by_operator[entries()[name].name] += verdicts[target]
    return sum(outcome_of(verdicts) == "npu" for verdicts in by_operator.values())


def _note(verdicts):
    reasons = (part for verdict in verdicts for part in verdict.get("why", "").split("\n")[0].split("; "))
    text = "; ".join(dict.fromkeys(reason.strip(": ").split(". ")[0] for reason in reasons if reason))
    return html.escape(text, quote=False).replace("|", r"\|").replace("_", r"\_")


def _table(results):
    lines = [f"| Name | {' | '.join(TARGETS)} | dB | Why not the NPU |", "| --- | --- | --- | --- | --- |"]
    for name, by_target in sorted(results.items()):
        verdicts = [verdict for target in TARGETS for verdict in by_target[target]]
        cells = [OUTCOMES[outcome_of(by_target[target])][0] for target in TARGETS]
        lowest = min((verdict["db"] for verdict in verdicts if verdict.get("db")), default=None)
        db = f"{lowest:.0f}" if lowest else "exact" if any("db" in verdict for verdict in verdicts) else ""
        mark = " †" if any(verdict.get("at_steps") for verdict in verdicts) else ""
        lines.append(f"| `{name}` | {' | '.join(cells)} | {db}{mark} | {_note(verdicts)} |")
    return "\n".join(lines)


def _names(names):
    return ", ".join(f"`{name}`" for name in sorted(names))


def page(results):
    surveyed = {name: verdicts for name, verdicts in results.items() if verdicts[TARGETS[0]]}
    modules = {name: verdicts for name, verdicts in surveyed.items() if is_module(name)}
    operators = {name: verdicts for name, verdicts in surveyed.items() if name not in modules}
    first, second = (Counter(outcome_of(row[target]) for row in surveyed.values()) for target in TARGETS)
    return _PAGE.format(
        version=torch.__version__.partition("+")[0],
        targets=" | ".join(TARGETS),
        first=TARGETS[0],
        second=TARGETS[1],
        operator_count=len({entries()[name].name for name in operators}),
        module_count=len(modules),
        operators_on_npu=" | ".join(str(count_on_npu(operators, target)) for target in TARGETS),
        modules_on_npu=" | ".join(str(count_on_npu(modules, target)) for target in TARGETS),
        outcomes="\n".join(
            f"| {label} | {meaning} | {first[key]} | {second[key]} |"
            for key, (label, meaning) in reversed(OUTCOMES.items())
        ),
        samples=SAMPLES,
        largest=LARGEST,
        draws=DRAWS,
        min_db=MIN_DB,
        stepped=_names(STEPPED),
        operators=_table(operators),
        modules=_table(modules),
        unsurveyed=_names(results.keys() - surveyed),
    )
