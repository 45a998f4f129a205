"""LSTM, GRU and RNN, unrolled. One layer projects the inputs of all steps, and one serves all gates of a step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np

from torch_ethos.convert.operands import floats, weights
from torch_ethos.convert.pointwise import apply
from torch_ethos.convert.registry import Call, converts
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import scalar
from torch_ethos_dialect.types import Value, shape

State = list[Value]  # each [batch, width]: the output first, and then an LSTM's cell


class Cell(NamedTuple):
    input_weight: np.ndarray
    hidden_weight: np.ndarray
    input_bias: np.ndarray
    hidden_bias: np.ndarray
    projection: np.ndarray | None


def _is_zero(x: Value) -> bool:
    return scalar(x) == 0


def _gates(inputs: Value, hidden: Value, weight: np.ndarray) -> Value:
    return inputs if _is_zero(hidden) else ops.Add.of(inputs, build.linear(hidden, weight))


def _parts(x: Value, count: int) -> list[Value]:
    width = shape(x)[1] // count
    return [build.cut(x, 1, index * width, (index + 1) * width) for index in range(count)]


def _lstm_step(inputs: Value, state: State, cell: Cell) -> State:
    gates, width = _gates(inputs, state[0], cell.hidden_weight), shape(state[1])[1]
    write, forget, show = _parts(apply("sigmoid", build.cut(gates, 1, 0, 3 * width)), 3)
    memory = ops.Mul.of(write, apply("tanh", build.cut(gates, 1, 3 * width, 4 * width)))
    if not _is_zero(state[1]):
        memory = ops.Add.of(ops.Mul.of(forget, state[1]), memory)
    hidden = ops.Mul.of(show, apply("tanh", memory))
    return [hidden if cell.projection is None else build.linear(hidden, cell.projection), memory]


def _gru_step(inputs: Value, state: State, cell: Cell) -> State:
    (hidden,) = state
    width = shape(hidden)[1]
    if _is_zero(hidden):
        recurrent = build.const(cell.hidden_bias[None], "f32")
    else:
        recurrent = build.linear(hidden, cell.hidden_weight, cell.hidden_bias)
    both = ops.Add.of(*(build.cut(x, 1, 0, 2 * width) for x in (inputs, recurrent)))
    reset, keep = _parts(apply("sigmoid", both), 2)
    new = apply("tanh", ops.Add.of(_parts(inputs, 3)[2], ops.Mul.of(reset, _parts(recurrent, 3)[2])))
    return [ops.Add.of(new, ops.Mul.of(keep, ops.Sub.of(hidden, new)))]


_STEPS: dict[str, Callable[[Value, State, Cell], State]] = {
    "lstm": _lstm_step,
    "gru": _gru_step,
    "rnn_tanh": lambda x, state, cell: [apply("tanh", _gates(x, state[0], cell.hidden_weight))],
    "rnn_relu": lambda x, state, cell: [ops.Clamp.of(_gates(x, state[0], cell.hidden_weight), low=0, high=inf)],
}


def _cell(kind: str, parameters: Sequence[Value], has_biases: bool) -> Cell:
    first, second, *rest = map(weights, parameters)
    biases, rest = (rest[:2], rest[2:]) if has_biases else ([np.zeros(len(first))] * 2, rest)
    if kind != "gru":
        biases = [biases[0] + biases[1], 0 * biases[1]]
    rows = np.arange(len(first))
    if kind == "lstm":  # the three sigmoid gates side by side
        rows = rows.reshape(4, -1)[[0, 1, 3, 2]].ravel()
    return Cell(first[rows], second[rows], biases[0][rows], biases[1][rows], rest[0] if rest else None)


def _run(kind: str, x: Value, state: State, cell: Cell, backwards: bool) -> tuple[Value, State]:
    """`x` is [steps, batch, width]."""
    steps, batch, _ = shape(x)
    projected, outputs = build.linear(build.reshape(x, (steps * batch, -1)), cell.input_weight, cell.input_bias), {}
    for step in reversed(range(steps)) if backwards else range(steps):
        state = _STEPS[kind](build.cut(projected, 0, step * batch, (step + 1) * batch), state, cell)
        outputs[step] = state[0]
    return build.reshape(build.concat([outputs[step] for step in range(steps)], 0), (steps, batch, -1)), state


@converts(*(f"{kind}.input" for kind in _STEPS))
def recurrent(x: Value, first: Any, parameters: Sequence[Value], *settings: Any, call: Call) -> list[Value]:
    has_biases, layers, _dropout, _training, bidirectional, batch_first = settings
    floats(x)
    initial, directions = first if isinstance(first, list) else [first], 1 + bidirectional
    count, finals = len(parameters) // (layers * directions), []
    x = build.move_axis(x, int(batch_first), 0)
    for layer in range(layers):
        outputs = []
        for index in range(layer * directions, (layer + 1) * directions):
            cell = _cell(call.name, parameters[index * count : (index + 1) * count], has_biases)
            state = [build.reshape(build.cut(part, 0, index, index + 1), shape(part)[1:]) for part in initial]
            output, final = _run(call.name, x, state, cell, backwards=index % directions == 1)
            outputs.append(output)
            finals.append(final)
        x = build.concat(outputs, 2)
    return [build.move_axis(x, 0, int(batch_first)), *(build.concat(parts, 0) for parts in zip(*finals, strict=True))]
