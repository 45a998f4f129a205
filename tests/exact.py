"""For tests of exact results: many forms in one model, compiled once, and run on integers that hypothesis draws."""

import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from torch.utils._pytree import tree_leaves

import torch_ethos
from helpers import Net

INT_MIN, INT_MAX = -(2**31), 2**31 - 1


def model_of(forms):
    return Net(lambda *inputs: {name: form(*inputs) for name, form in forms.items()})


def integers(dtype, *shape, low=None, high=None):
    """Tensors that mix drawn values, the extremes, the neighbours of powers of two, and noise of every magnitude."""
    low = torch.iinfo(dtype).min if low is None else low
    high = torch.iinfo(dtype).max if high is None else high
    powers = [sign * 2**bits + step for bits in range(64) for sign in (1, -1) for step in (-1, 0, 1)]

    def tensor(drawn, seed):
        generator = torch.Generator().manual_seed(seed)

        def pick(values):
            values = torch.tensor([value for value in values if low <= value <= high])
            return values[torch.randint(len(values), shape, generator=generator)]

        noise = torch.randint(low, min(high + 1, 2**63 - 1), shape, generator=generator)
        smaller = (noise >> pick_shift(generator)).clamp(low, high)
        kinds = [pick(drawn), pick([low, low + 1, -1, 0, 1, high - 1, high]), pick([low, *powers]), noise, smaller]
        return torch.stack(kinds).gather(0, torch.randint(5, (1, *shape), generator=generator))[0].to(dtype)

    def pick_shift(generator):
        return torch.randint((high - low).bit_length(), shape, generator=generator)

    return st.builds(tensor, st.lists(st.integers(low, high), min_size=1, max_size=8), st.integers(0, 2**32))


def for_all(strategy, holds, examples=12):
    settings(max_examples=examples, phases=[Phase.generate])(given(strategy)(lambda drawn: holds(drawn)))()


def assert_identical(actual, expected):
    """For dicts of tensors. It names every entry that differs."""
    wrong = []
    for name, wanted in expected.items():
        got = actual[name]
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            wrong.append(f"{name}: {got.dtype} {got.shape} for {wanted.dtype} {wanted.shape}")
        elif (differs := got != wanted).any():
            wrong.append(f"{name}: {got[differs][:4].tolist()} for {wanted[differs][:4].tolist()}")
    assert not wrong, "\n".join(wrong)


def assert_same_in_runtime(program, *inputs):
    torch.testing.assert_close(program.in_runtime()(*inputs), tree_leaves(program(*inputs)), rtol=0, atol=0)


def check_exact(forms, strategy, target, on_npu=True):
    """Calibration sees nothing but ones, so no result can rest on it."""
    model, samples = model_of(forms), []
    for_all(strategy, samples.append)
    program = torch_ethos.compile(model, [tuple(map(torch.ones_like, samples[0]))], target, require_npu=on_npu)
    for sample in samples:
        assert_identical(program(*sample), model(*sample))
    assert_identical(dict(zip(forms, program.in_runtime()(*samples[-1]), strict=True)), model(*samples[-1]))
    if "u85" not in target:
        for sample in samples[-3:]:
            emulated = torch_ethos.emulate(program.pte, *sample)
            assert_identical(dict(zip(forms, emulated, strict=True)), model(*sample))
    return program
