"""Compiles samples, and judges each program against PyTorch."""

import re
import traceback
import warnings
from unittest import mock

import torch

import torch_ethos
from helpers import sqnr_db
from survey.cases import Together, run, samples_of
from torch_ethos import compiler

TARGETS = ("ethos-u85-256", "ethos-u55-128")
MIN_DB = 20
FAULTS = ("wrong", "crash")
_NUDGES = 64
_PLACE = re.compile(r"(^| )(in|at) (\S+ \()?\S*(\.py:\d+|calls\.\d)\S*?\)?(?=[ :])")
_OF_THE_OPERATOR = re.compile(
    "no rule converts it|Only dense tensors|a dynamic shape|cannot capture|cannot be imported"
)

# Their float results jump, as every integer result does.
STEPPED = {
    *("ceil", "floor", "round", "trunc", "frac", "sign", "angle", "heaviside", "copysign", "atan2"),
    *("fmod", "remainder", "floor_divide", "div.floor_rounding", "div.trunc_rounding"),
    *("nn.functional.threshold", "nn.functional.hardshrink", "nn.Threshold", "nn.Hardshrink"),
}


def survey(name, targets=TARGETS, checks=()):
    """A list of verdicts for each target. `check(program, draws)` raises AssertionError if it finds a fault."""
    if not (samples := samples_of(name)):
        return {target: [] for target in targets}
    together, alone, verdicts = Together(samples), [Together([sample]) for sample in samples], {}
    with _capturing_once():
        for target in targets:
            first = judge(name, together, target, checks)
            is_fault = first["outcome"] in FAULTS
            may_hide_others = is_fault or (first["outcome"] == "refused" and not _OF_THE_OPERATOR.search(first["why"]))
            found = [judge(name, model, target, checks) for model in alone if may_hide_others and len(alone) > 1]
            only_together = is_fault and not any(verdict["outcome"] in FAULTS for verdict in found)
            verdicts[target] = [*found, first] if only_together or not found else found
    return verdicts


def _capturing_once():
    """Capture is a third of the time, and does not depend on the target."""

    def once(function):
        known = {}
        return lambda x, *args, **kwargs: known.get(x) or known.setdefault(x, function(x, *args, **kwargs))

    return mock.patch.multiple(compiler, export=once(compiler.export), decompose=once(compiler.decompose))


def judge(name, model, target, checks=()):
    verdict, program = {"samples": model.numbers}, None
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch_ethos.compile(model, model.draws, target)
            verdict |= _placement(program) | _accuracy(name, model, program)
        for check in checks:
            check(program, model.draws)
    except torch_ethos.InternalError as error:
        return verdict | {"outcome": "crash", "why": str(error)}
    except torch_ethos.CompileError as error:
        return verdict | {"outcome": "refused", "why": _PLACE.sub("", str(error)).lstrip(": ")}
    except Exception as error:
        if isinstance(error, AssertionError) and program:
            return verdict | {"outcome": "wrong", "why": str(error)}
        return verdict | {"outcome": "crash", "why": traceback.format_exc(limit=-4)}
    return verdict


def _placement(program):
    if not program.cpu_ops:
        return {"outcome": "npu" if program.delegates else "nothing"}
    assert all(op.reason for op in program.cpu_ops), "an operator is on the CPU without a reason"
    reasons = dict.fromkeys(f"{op.name}: {op.reason}" for op in program.cpu_ops)
    return {"outcome": "partly" if program.delegates else "cpu", "why": "; ".join(reasons)}


def _stacked(model, draws):
    return [torch.stack(column) for column in zip(*(run(model, draw) for draw in draws), strict=True)]


def _accuracy(name, model, program):
    expected, actual = _stacked(model, model.draws), _stacked(program, model.draws)
    assert [(x.shape, x.dtype) for x in actual] == [(x.shape, x.dtype) for x in expected], "the types differ"
    lowest, at_steps = torch.inf, False
    for index, (wanted, given) in enumerate(zip(expected, actual, strict=True)):
        if (db := agreement_db(wanted, given)) < MIN_DB and (name in STEPPED or not wanted.is_floating_point()):
            db, at_steps = agreement_db(_nearest_nudged(model, index, wanted, given), given), True
        assert db >= MIN_DB, f"output {index}, {given.dtype} {list(given.shape[1:])}: {db:.1f} dB"
        lowest = min(lowest, db)
    return {"db": None if lowest == torch.inf else round(lowest, 1), "at_steps": at_steps}


def agreement_db(expected, actual):
    """The SQNR. Integers, infinities and NaNs must be exact, or it is minus infinity."""
    exact = ~expected.isfinite() | ~actual.isfinite() | (not expected.is_floating_point())
    if not ((expected == actual) | (expected.isnan() & actual.isnan()))[exact].all():
        return -torch.inf
    return sqnr_db(expected[~exact], actual[~exact])


def _nearest_nudged(model, index, expected, actual):
    """For each entry, the nearest that PyTorch gives when each float input moves by at most one int8 step."""
    generator = torch.Generator().manual_seed(0)
    steps = [_step(torch.stack(column)) for column in zip(*model.draws, strict=True)]

    def nudged(x, step):
        if not step:
            return x
        moves = torch.randint(-1, 2, x.shape, generator=generator)
        return torch.where((moves == 0) & (x.abs() <= step), 0, x + step * moves)  # some jump at zero alone

    for _ in range(_NUDGES):
        other = torch.stack([run(model, map(nudged, draw, steps))[index] for draw in model.draws])
        nearer = (other.double() - actual.double()).abs() < (expected.double() - actual.double()).abs()
        expected = torch.where(nearer, other, expected)
    return expected


def _step(values):
    if not values.is_floating_point() or not values.numel():
        return 0
    values = values.nan_to_num(0, 0, 0)
    return float(values.max().clamp(min=0) - values.min().clamp(max=0)) / 255
