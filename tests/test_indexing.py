"""Finding positions, and reading and writing at them, against PyTorch."""

import pytest
import torch
from hypothesis import strategies as st

import torch_ethos
from exact import check_exact, integers, model_of
from helpers import BOTH, U55, U85, Net, check, draws
from torch_ethos import CompileError, RunError


def indices(extent, *shape, low=0):
    return integers(torch.int32, *shape, low=low, high=extent - 1)


@pytest.mark.parametrize("target", BOTH)
def test_the_first_extreme_of_integers(target):
    forms = {
        "argmax": lambda i8, u8, i32: i8.argmax(1).int(),
        "argmin of all": lambda i8, u8, i32: i8.argmin().int(),
        "uint8": lambda i8, u8, i32: u8.argmax(0, keepdim=True).int(),
        "int32": lambda i8, u8, i32: i32.argmin(-1).int(),
        "max": lambda i8, u8, i32: i32.max(0).values + i32.max(0).indices.int(),
    }
    inputs = integers(torch.int8, 3, 300), integers(torch.uint8, 9, 5), integers(torch.int32, 5, 11)
    check_exact(forms, st.tuples(*inputs), target)


@pytest.mark.parametrize("target", BOTH)
def test_the_first_extreme_of_floats(target):
    """Ties are exact and other gaps are wide, so quantization changes no answer."""

    def peaks(*shape):
        x = torch.randint(-3, 4, shape).float()
        x.view(-1)[torch.randint(x.numel(), (4,))] = torch.tensor([5.0, 5, -5, -5])
        return x

    forms = {
        "short": lambda x, long: x.argmax(-1),
        "middle": lambda x, long: x.argmin(1, keepdim=True),
        "all": lambda x, long: x.argmax(),
        "single": lambda x, long: x[:1].argmax(0),
        "long": lambda x, long: long.argmax(),
        "rows": lambda x, long: long.view(20, -1).argmin(1),
        "row": lambda x, long: long.argmin() // 200,
        "column": lambda x, long: long.argmin() % 200,
    }
    check(model_of(forms), [(peaks(3, 130, 7), peaks(70000)) for _ in range(8)], target)


@pytest.mark.parametrize("target", BOTH)
def test_reading(target):
    table = torch.randint(-128, 128, (200,), dtype=torch.int8)
    wide, order = torch.randint(-(2**31), 2**31, (6, 3), dtype=torch.int32), torch.randperm(60)
    forms = {
        "bytes": lambda x, i, j: table[i * 33],
        "rows of bytes": lambda x, i, j: table.view(-1, 8)[i],
        "unsigned": lambda x, i, j: table.to(torch.uint8).view(-1, 2)[i],
        "booleans": lambda x, i, j: (table > 0)[i],
        "constant rows": lambda x, i, j: wide[i],
        "from the end": lambda x, i, j: x[:, j],
        "adjacent": lambda x, i, j: x[i, j],
        "apart": lambda x, i, j: x[i[:, None], :, j % 2],
        "index_select": lambda x, i, j: x.index_select(0, i),
        "gather": lambda x, i, j: x.gather(0, i.long().view(2, 2, 2)),
        "constant index": lambda x, i, j: x[[4, -1, 0]][:, torch.tensor([[0, 2], [4, 1]])],
        "shuffle": lambda x, i, j: x.flatten()[order],
    }
    check_exact(forms, st.tuples(integers(torch.int32, 6, 5, 2), indices(6, 8), indices(5, 8, low=-5)), target)


@pytest.mark.parametrize("target", BOTH)
def test_writing(target):
    def distinct(i):
        return torch.stack([i[0], (i[0] + 2) % 6])

    forms = {
        "index_put": lambda x, i, v: x.index_put((distinct(i),), v[:2]),
        "accumulate": lambda x, i, v: x.index_put((i - 6,), v, accumulate=True),
        "two axes": lambda x, i, v: x.index_put((i, i % 5), v[0, 0]),
        "constant": lambda x, i, v: x.index_put((torch.tensor([4, -6, 2]),), v),
        "mask": lambda x, i, v: x.index_put((x > 0,), torch.tensor(7, dtype=x.dtype)),
        "scatter": lambda x, i, v: x.scatter(0, distinct(i).long()[:, None].expand(2, 4), v),
        "scatter a value": lambda x, i, v: x.scatter(1, i.long()[:, None] % 5, -9),
        "scatter_add": lambda x, i, v: x.scatter_add(0, i.long()[:, None].expand(3, 5), v),
    }
    check_exact(forms, st.tuples(integers(torch.int16, 6, 5), indices(6, 3), integers(torch.int16, 3, 5)), target)


@pytest.mark.parametrize("target", BOTH)
def test_floats_are_looked_up_and_written(target):
    forms = {
        "embedding": lambda x, i, embedding: embedding(i),
        "gather": lambda x, i, embedding: x.gather(0, i.long()),
        "index": lambda x, i, embedding: x[i[0]].tanh(),
        "cache": lambda x, i, embedding: x.index_put((i[0, :1],), 2 * x[:1]),
    }
    model = Net(lambda *args: {name: form(*args) for name, form in forms.items()}, torch.nn.Embedding(20, 16))
    check(model, [(x, torch.randint(20, (2, 4), dtype=torch.int32)) for (x,) in draws((20, 8))], target)


def test_a_large_table_is_read_on_the_cpu_of_a_u55():
    table = torch.randint(-1000, 1000, (5000, 4), dtype=torch.int32)
    forms = {"rows": lambda i: table[i] + 1}
    program = check_exact(forms, st.tuples(integers(torch.int64, 16, low=-5000, high=4999)), U55, on_npu=False)
    assert any("no GATHER" in op.reason for op in program.cpu_ops)


def test_an_index_out_of_range():
    x, i = torch.arange(6, dtype=torch.int32), torch.zeros(1, dtype=torch.int32)
    with pytest.raises(RunError, match="out of range"):
        torch_ethos.compile(Net(lambda x, i: x[i]), [(x, i)], U85)(x, i + 6)


@pytest.mark.parametrize(
    "body",
    [
        lambda x, i: x[i],
        lambda x, i: x.view(2, 3)[i * 0, i // 2],
        lambda x, i: x.gather(0, i),
        lambda x, i: x.index_select(0, i),
        lambda x, i: x.index_put((-1 - i,), x[:2]),
        lambda x, i: x.scatter(0, i, 1),
    ],
)
def test_a_constant_index_out_of_range_is_refused(body):
    with pytest.raises(CompileError, match="constant index is out of range"):
        torch_ethos.compile(Net(lambda x: body(x, torch.tensor([0, 6]))), [torch.ones(6)])


@pytest.mark.parametrize("target", BOTH)
def test_an_index_without_axes(target):
    table = torch.arange(35, dtype=torch.int32).reshape(5, 7) * 3

    def lookup(x):
        peak = x.argmax()
        return table[peak // 7, peak % 7], table[:, peak % 7]

    check(Net(lookup), [(torch.randperm(35).float(),) for _ in range(12)], target)
