"""Compiles a graph, and compares each stage with the model.

A random graph can be ill-conditioned, so no fixed tolerance suits. An output may differ by a few times as much as it
moves when every real value that leads to it is rounded, on grids as fine as the stage's. Integers computed from
integers do not move at all, so they must be exact.
"""

import re
import signal
from dataclasses import dataclass
from itertools import islice
from unittest import mock

import torch

import torch_ethos
from random_graphs.graph import Graph, Model, w
from torch_ethos import session
from torch_ethos.emulator import check as self_check
from torch_ethos_dialect.graph import body, functions
from torch_ethos_dialect.interpreter import Interpreter, number_values
from torch_ethos_dialect.passes import run_passes, step_name
from torch_ethos_dialect.types import Quant, element

_FLOAT_STEPS, _INT8_STEPS = 2**16, 2**7  # of a grid, over a value's range
_INT16_JITTER = 32  # a table of int16 interpolates between knots that are 128 apart
_MARGIN = 3
_MOST_CPU_SECONDS = 12
_TRIALS = 48  # a step or a tie shows in few of them


class Failure(Exception):
    def __init__(self, kind, detail, output=None):
        super().__init__(f"{kind}: {detail}")
        self.kind, self.output = kind, output


@dataclass(frozen=True)
class Case:
    graph: Graph
    target: str
    precision: str = "int8"

    @property
    def samples(self):
        """Automatic precision trades accuracy away only once it has eight, and the eighth is held out."""
        return 9 if self.precision == "auto" else 3


def _run(function, samples):
    """Each output, stacked over the samples."""
    with torch.no_grad():
        return [torch.stack(column) for column in zip(*(function(*sample) for sample in samples), strict=True)]


def _distance(a, b):
    return float((a.double() - b.double()).square().mean().sqrt().nan_to_num(torch.inf))


def _rounded(x, span, steps):
    """Mostly to one grid of a random offset, so that equal entries get equal errors, as they do on the NPU."""
    if not x.is_floating_point() or not span:
        return x
    step, offset = span / steps * (1 + float(torch.rand(())) / 2), torch.rand(x.shape if torch.rand(()) < 0.25 else ())
    return ((x / step + offset).round() - offset) * step


def rounded_models(graph, samples, steps):
    """The outputs, again and again, with each value and constant on another grid."""
    exact = [graph.values(sample) for sample in samples]
    columns = {name: torch.stack([values[name] for values in exact]).double() for name in graph.lines}
    spans = {name: float(x.max().clamp(min=0) - x.min().clamp(max=0)) for name, x in columns.items()}
    spans = {name: span * (1 + 8 / columns[name].numel() ** 0.5) for name, span in spans.items()}  # room for the unseen
    for name, line in graph.lines.items():
        if re.search("where|masked_fill|maximum|minimum", line):  # its type covers what it did not choose, too
            spans[name] = max(
                spans[x] for x in [name, *graph.operands(name)] if exact[0][x].is_floating_point() or x == name
            )

    def weight(*key):
        return w(*key) if key[-1] == "positive" else _rounded(w(*key), 2 * float(w(*key).float().abs().max()), steps)

    def model(*inputs):
        values = graph.values(inputs, lambda name, x: _rounded(x, spans[name], steps), w=weight)
        return [values[name] for name in graph.outputs]

    while True:
        yield _run(model, samples)


def jittered_programs(interpreter, kinds, samples):
    """The outputs, again and again, with each quantized value a step off: all its entries alike, or each by itself."""

    def jitter(number, x):
        if not isinstance(kind := kinds.get(number), Quant):
            return x
        steps = torch.randint(-1, 2, x.shape if torch.rand(()) < 0.5 else ())
        return (x.long() + steps * (1 if kind.bits == 8 else _INT16_JITTER)).clamp(*kind.limits).to(x.dtype)

    while True:
        yield _run(lambda *inputs: interpreter(*inputs, observe=jitter), samples)


class Oracle:
    def __init__(self, names, expected, disturbed):
        self.names, self.expected, self._trials = names, expected, islice(disturbed, _TRIALS)
        self.allowed = [0.0] * len(names)

    def check(self, stage, outputs):
        for index, (name, expected, actual) in enumerate(zip(self.names, self.expected, outputs, strict=True)):
            if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
                raise Failure(stage, f"{name} is {actual.dtype} {tuple(actual.shape[1:])}", name)
            if torch.equal(expected, actual):
                continue
            error = _distance(expected, actual)
            while error > self.allowed[index] or not self.allowed[index]:
                if (trial := next(self._trials, None)) is None:
                    size = _distance(expected, 0 * expected)
                    detail = f"{name}, of size {size:.3g}, is off by {error:.3g}; {self.allowed[index]:.3g} is allowed"
                    raise Failure(stage, detail, name)
                moves = map(_distance, self.expected, trial)
                self.allowed = [max(old, _MARGIN * move) for old, move in zip(self.allowed, moves, strict=True)]

    def sharp(self):
        """For how many outputs an error of a quarter of their size would have failed."""
        return sum(most <= _distance(x, 0 * x) / 4 for most, x in zip(self.allowed, self.expected, strict=True))


def check(case):
    """Raises a `Failure`, or returns counts of what was checked."""
    torch.manual_seed(0)
    graph, model = case.graph, Model(case.graph)
    calibration = [graph.sample(number) for number in range(case.samples)]
    samples = calibration[:3]
    expected = _run(model, samples)
    floats = Oracle(graph.outputs, expected, rounded_models(graph, samples, _FLOAT_STEPS))
    integers = Oracle(graph.outputs, expected, rounded_models(graph, calibration[:3], _INT8_STEPS))
    stages = []  # the pass, and its result
    quantized = []
    emulations = mock.patch.object(self_check, "run_blob", wraps=self_check.run_blob)  # `compile` does this check

    def run_and_keep(module, steps):
        run_passes(module, steps)
        name = step_name(steps[-1])
        stages.clear() if name == "convert-to-npu" else None  # the compiler may start again, in int16
        if not stages or stages[-1][0] != "quantize":
            block = body(functions(module.operation)[0])
            stages.append((name, Interpreter(block)))
            if name == "quantize":
                quantized.append((stages[-1][1], {n: element(value) for value, n in number_values(block).items()}))

    try:
        with mock.patch.object(session, "run_passes", run_and_keep), emulations as emulator:
            program = torch_ethos.compile(model, calibration, case.target, precision=case.precision)
    except Exception as error:
        raise Failure(type(error).__name__, error) from error

    for name, interpreter in stages:
        (integers if name == "quantize" else floats).check(f"after {name}", _run(interpreter, samples))
    results = _run(program, samples)
    integers.check("reference model", results)
    if len(quantized) == 1:
        faked = _run(quantized[0][0], samples)
        Oracle(graph.outputs, faked, jittered_programs(*quantized[0], samples)).check("lowering", results)
    first = [x[:1] for x in results]
    last_bits = [[x * (1 + 1e-6) if x.is_floating_point() else x for x in first]]  # the CPU's kernels are not PyTorch's
    runtime = Oracle(graph.outputs, first, last_bits if program.cpu_ops else [])
    runtime.check("runtime", _run(program.in_runtime(), samples[:1]))
    return {"outputs": len(graph.outputs), "sharp outputs": integers.sharp(), "emulated": emulator.called}


def _give_up(*_):
    raise TimeoutError(f"no result after {_MOST_CPU_SECONDS} CPU seconds")


def failure_of(case):
    signal.signal(signal.SIGVTALRM, _give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_CPU_SECONDS)
    try:
        return None, check(case)
    except Failure as failure:
        return failure, {}
    except Exception as error:
        return Failure(type(error).__name__, error), {}
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
