"""Recurrent layers, and buffers that carry over from one call to the next."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import torch_ethos
from helpers import BOTH, U55, U85, Net, check, draws, outputs, sqnr_db

on_both = pytest.mark.parametrize("target", BOTH)

LAYERS = {
    "lstm": lambda: nn.LSTM(5, 8, 2, bidirectional=True, batch_first=True),
    "gru": lambda: nn.GRU(5, 8, 2, bidirectional=True),
    "rnn": lambda: nn.RNN(5, 8, 2, bidirectional=True),
}


@pytest.mark.parametrize("kind, target", [("lstm", U55), ("gru", U85), ("rnn", U55)])
def test_stacked_and_bidirectional(kind, target):
    check(Net(lambda x, layer: layer(x), LAYERS[kind]()), draws((2, 3, 5)), target)


def test_given_states_projections_and_no_batch():
    def body(x, hidden, memory, lstm, gru, rnn):
        return lstm(x, (hidden, memory)), gru(x, memory), rnn(x[:, 0])

    layers = nn.LSTM(5, 8, proj_size=4), nn.GRU(5, 8, bias=False), nn.RNN(5, 8, nonlinearity="relu")
    check(Net(body, *layers), draws((3, 2, 5), (1, 2, 4), (1, 2, 8)), U85)


class Streaming(nn.Module):
    """A causal convolution that remembers its last inputs, then an LSTM and a GRU cell that remember their states."""

    def __init__(self):
        super().__init__()
        self.conv, self.lstm, self.gru = nn.Conv1d(4, 6, 3), nn.LSTM(6, 8), nn.GRUCell(8, 8)
        self.past, self.summary = nn.Buffer(torch.randn(1, 4, 2)), nn.Buffer(torch.zeros(1, 8))
        self.hidden, self.memory = nn.Buffer(torch.zeros(1, 1, 8)), nn.Buffer(torch.zeros(1, 1, 8))

    def forward(self, x):
        window = torch.cat([self.past, x], 2)
        self.past.copy_(window[..., -2:])
        y, (hidden, memory) = self.lstm(self.conv(window).permute(2, 0, 1), (self.hidden, self.memory))
        self.hidden.copy_(hidden)
        self.memory.copy_(memory)
        self.summary.copy_(self.gru(y[-1], self.summary))
        return y, self.summary.clone()


class Cached(nn.Module):
    """One step of attention over a cache of keys and values, which `write` updates."""

    LENGTH = 6

    def __init__(self, write):
        super().__init__()
        self.write, self.project = write, nn.Linear(8, 24)
        self.keys, self.values = (nn.Buffer(torch.zeros(1, 2, self.LENGTH, 4)) for _ in range(2))

    def forward(self, x, position):
        query, key, value = self.project(x).view(1, 6, 1, 4).chunk(3, 1)
        self.write(self.keys, key, position)
        self.write(self.values, value, position)
        return F.scaled_dot_product_attention(
            query, self.keys, self.values, torch.arange(self.LENGTH)[None] <= position
        )


class Counting(Cached):
    """Keeps the position itself."""

    def __init__(self, write):
        super().__init__(write)
        self.position = nn.Buffer(torch.zeros(1, dtype=torch.int32))

    def forward(self, x):
        y = super().forward(x, self.position)
        self.position.copy_((self.position + 1) % self.LENGTH)
        return y


def by_index_copy(cache, new, position):
    cache.index_copy_(2, position.long(), new)


def by_index(cache, new, position):
    cache[:, :, position] = new


def by_slices(cache, new, _):
    cache[:, :, 1:] = cache[:, :, :-1].clone()
    cache[:, :, :1] = new


def check_state(model, samples, target):
    """A run of unseen samples: against the float model, after a reset, and in the ExecuTorch runtime."""
    before, run = copy.deepcopy(model.eval()), samples[-6:]
    program = torch_ethos.compile(model, samples[:-6], target)
    assert (len(program.delegates), program.cpu_ops) == (1, [])
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)

    forgetful = outputs(lambda *inputs: copy.deepcopy(before)(*inputs), run)
    results = outputs(program, run)
    for expected, actual, without_state in zip(outputs(model, run), results, forgetful, strict=True):
        assert sqnr_db(expected, without_state) < 15 < 25 < sqnr_db(expected, actual)
    program.reset()
    for runner in (program, program.in_runtime()):
        torch.testing.assert_close(outputs(runner, run), results)


@on_both
def test_recurrent_state_carries_over(target):
    check_state(Streaming(), draws((1, 4, 2), count=30), target)


@pytest.mark.parametrize("write, target", [(by_index_copy, U55), (by_index_copy, U85), (by_slices, U55)])
def test_a_cache_carries_over(write, target):
    samples = [(x, torch.tensor([index % 6]).int()) for index, (x,) in enumerate(draws((1, 8), count=30))]
    check_state(Cached(write), samples, target)


@on_both
def test_an_output_that_is_transposed_again_is_kept(target):
    """As the keys in a cache are. Vela would merge the transposes, and drop the output."""

    def body(x, y):
        keys, turned = x + y, (x - y).mT
        return keys, x @ keys.mT, turned, y @ turned

    check(Net(body), draws((2, 3, 4), (2, 3, 4)), target)


@on_both
def test_a_counter_carries_over(target):
    check_state(Counting(by_index), draws((1, 8), count=30), target)
