"""Integer arithmetic, casts, logic and bits against PyTorch."""

import operator

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_mlir import ir
from torch_mlir.dialects import func

import torch_ethos
from exact import INT_MAX, INT_MIN, check_exact, integers, model_of
from helpers import BOTH, U55, U85, Net, check, draws
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.aten import ELEMENTS
from torch_ethos_dialect.base import new_context
from torch_ethos_dialect.bounds import bounds
from torch_ethos_dialect.types import tensor_type

DTYPES = (torch.int8, torch.uint8, torch.int16, torch.int32)
OF_EACH_TYPE = st.tuples(*(integers(dtype, 2, 512) for dtype in DTYPES))


def for_each_type(forms):
    """Forms of two operands, as forms of the tensors of `OF_EACH_TYPE`."""
    return {
        f"{name} {dtype}": lambda *inputs, form=form, place=place: form(inputs[place][0], inputs[place][1])
        for name, form in forms.items()
        for place, dtype in enumerate(DTYPES)
    }


@pytest.mark.parametrize("target", BOTH)
def test_arithmetic_wraps(target):
    forms = {
        "add": operator.add,
        "sub": operator.sub,
        "mul": operator.mul,
        "abs": lambda a, b: a.abs(),
        "neg": lambda a, b: -a,
        "cube": lambda a, b: a**3,
        "chain": lambda a, b: torch.add(100 - a, b, alpha=3) * 5 + 77,
        "clamp": lambda a, b: torch.maximum(a, b).clamp(3, 100),
    }
    mixed = {"int8 + uint8": lambda i8, u8, i16, i32: i8 + u8, "int16 * int32": lambda i8, u8, i16, i32: i16 * i32[0]}
    check_exact(for_each_type(forms) | mixed, OF_EACH_TYPE, target)


@pytest.mark.parametrize("target", BOTH)
def test_reductions(target):
    forms = for_each_type({"max": lambda a, b: a[:37].amax(), "min": lambda a, b: a.view(4, -1).amin(0)})
    forms |= for_each_type({"any": lambda a, b: a.view(-1, 2).any(1), "all": lambda a, b: a.view(-1, 2).all(1)})
    forms |= {
        "sum": lambda i8, u8, i16, i32: i16.sum(1).int(),
        "sum down": lambda i8, u8, i16, i32: u8.sum(0, dtype=torch.int32),
        "count": lambda i8, u8, i16, i32: (i32 > 0).sum().int(),
    }
    check_exact(forms, OF_EACH_TYPE, target)


@pytest.mark.parametrize("target", BOTH)
def test_casts_between_integers(target):
    forms = {f"to {to}": lambda a, b, to=to: a.to(to) for to in (*DTYPES, torch.bool)}
    forms |= {"there and back": lambda a, b: a.to(torch.int8).int(), "via bool": lambda a, b: a.bool().to(a.dtype)}
    forms |= {"via int64": lambda a, b: (a.long() * 3 + b).int()}
    check_exact(for_each_type(forms), OF_EACH_TYPE, target)


@pytest.mark.parametrize("target", BOTH)
def test_comparisons_and_logic(target):
    forms = for_each_type({name: getattr(operator, name) for name in ("eq", "ne", "lt", "ge")})
    forms |= for_each_type({"where": lambda a, b: torch.where(a > b, a, b // 2)})
    forms |= {
        "ends": lambda i8, u8, i16, i32: (i32 <= INT_MIN) | (i32 >= INT_MAX),
        "promoted": lambda i8, u8, i16, i32: i8 < u8,
        "masked_fill": lambda i8, u8, i16, i32: i32.masked_fill(i8[0] < 0, INT_MIN),
        "and": lambda i8, u8, i16, i32: torch.logical_and(i8, i32),
        "or": lambda i8, u8, i16, i32: torch.logical_or(u8, i16 > 0),
        "xor": lambda i8, u8, i16, i32: (i8 > 0) ^ ~(i16 > 0),
        "not": lambda i8, u8, i16, i32: torch.logical_not(i32),
        "bool sum": lambda i8, u8, i16, i32: (i8 > 0) + (i16 > 0) * (i32 > 0),
    }
    check_exact(forms, OF_EACH_TYPE, target)


@pytest.mark.parametrize("target", BOTH)
def test_shifts_and_masks(target):
    forms = {
        "<<": operator.lshift,
        ">>": operator.rshift,
        "<< 3": lambda a, b: a << 3,
        ">> 3": lambda a, b: a >> 3,
        "not": lambda a, b: ~a,
        "and": lambda a, b: a & 0x73,
        "or": lambda a, b: 0x0C | a,
        "xor": lambda a, b: a ^ 0x41,
    }
    wide = {
        ">> 31": lambda i8, u8, i16, i32: i32 >> 31,
        ">> small": lambda i8, u8, i16, i32: i32 >> (u8 % 32),
        "top bits": lambda i8, u8, i16, i32: i32 ^ 0x7F0000FF,
    }
    check_exact(for_each_type(forms) | wide, OF_EACH_TYPE, target)


@pytest.mark.parametrize("target", BOTH)
def test_bitwise_operators_of_two_tensors(target):
    forms = for_each_type({"and": operator.and_, "or": operator.or_, "xor": operator.xor})
    program = check_exact(forms, OF_EACH_TYPE, target, on_npu=target == U85)
    assert len(program.cpu_ops) == (6 if target == U55 else 0)  # those of int16 and int32


def test_the_cpu_kernels_lose_no_bit():
    """Several of ExecuTorch's kernels compute on integers as floats, which small samples would not show."""
    names = ("add", "sub", "mul", "maximum", "minimum", "eq", "gt", "ge", "bitwise_xor")
    names += ("bitwise_left_shift", "bitwise_right_shift")
    forms = {name: lambda a, b, name=name: getattr(torch, name)(a, b) for name in names}
    forms |= {name: lambda a, b, name=name: getattr(a, name)(0) for name in ("sum", "amax", "amin", "cumsum", "prod")}
    forms |= {
        "neighbours": lambda a, b: (a | 1) > a,
        "abs": lambda a, b: a.abs(),
        "where": lambda a, b: torch.where(a > 0, a, b),
        "pad": lambda a, b: torch.nn.functional.pad(a, (1, 1), value=2**24 + 1),
        "cube": lambda a, b: a**3,
        "sign": lambda a, b: a.sign(),
        "topk": lambda a, b: a.topk(3).values,
        "product": lambda a, b: a @ b.T,
    }
    check_exact(forms, st.tuples(integers(torch.int64, 3, 64), integers(torch.int64, 3, 64)), U85, on_npu=False)


def test_int64_is_never_narrowed_on_the_evidence_of_calibration():
    forms = {
        "arithmetic": lambda a, b: a * 3 + b,
        "square": lambda a, b: b.long() * b,
        "compare": lambda a, b: a > b,
        "truth": lambda a, b: a.bool(),
        "shift": lambda a, b: (a >> 33).int(),
        "clamp": lambda a, b: a.clamp(-5, 5).int() * b,
        "sum": lambda a, b: b.sum(),
        "argmax": lambda a, b: a.argmax(),
        "abs": lambda a, b: b.long().abs(),
    }
    check_exact(forms, st.tuples(integers(torch.int64, 256), integers(torch.int32, 256)), U85, on_npu=False)


@pytest.mark.parametrize("target", BOTH)
def test_a_cast_to_float_costs_nothing(target):
    """The same convolution takes the same cycles whether its input is a float or an int8."""
    conv = torch.nn.Conv2d(8, 8, 3)
    samples = [(torch.randint(-128, 128, (1, 8, 8, 8), dtype=torch.int8),) for _ in range(12)]
    cast = check(Net(lambda x, conv: conv(x.float()), conv), samples, target)
    plain = check(Net(lambda x, conv: conv(x), conv), [(x.float(),) for (x,) in samples], target)
    assert cast.report.cycles <= plain.report.cycles


@pytest.mark.parametrize("target", BOTH)
def test_wide_integers_are_rescaled_to_floats(target):
    ranges = [(torch.uint8, 0, 256), (torch.int16, -30000, 30000), (torch.int32, -(10**9), 10**9), (torch.bool, 0, 2)]
    ranges += [(torch.int32, 0, 1000), (torch.int32, -3, 4)]
    samples = [tuple(torch.randint(low, high, (4, 16)).to(dtype) for dtype, low, high in ranges) for _ in range(12)]
    count, layers = len(ranges), [torch.nn.Linear(16, 8) for _ in ranges]
    check(Net(lambda *args: [args[count + i](args[i].float()) for i in range(count)], *layers), samples, target)


def test_one_layer_reads_integers_of_very_different_sizes():
    samples = [(torch.randint(256, (4, 16)).byte(), torch.randint(-(10**9), 10**9, (4, 16)).int()) for _ in range(12)]
    check(Net(lambda a, b, linear: (linear(a.float()), linear(b.float())), torch.nn.Linear(16, 8)), samples)


@pytest.mark.parametrize("target", BOTH)
def test_a_float_becomes_an_integer_as_in_pytorch(target):
    forms = {f"to {to}": lambda x, to=to: x.to(to) for to in (torch.int8, torch.int16, torch.int32)}
    forms |= {name: lambda x, name=name: getattr(x, name)().int() for name in ("floor", "ceil", "round", "trunc")}
    forms |= {"uint8": lambda x: x.abs().to(torch.uint8), "bool": lambda x: x.bool(), "sign": lambda x: x > 0}
    x = torch.cat([torch.arange(-8.0, 8) + 0.3, torch.arange(-8.0, 8) + 0.7, torch.zeros(1)])  # far from every step
    shuffle = torch.nn.Linear(len(x), len(x), bias=False)  # so that the floats come from the NPU
    shuffle.weight.data = torch.eye(len(x))[torch.randperm(len(x))]
    check(torch.nn.Sequential(shuffle, model_of(forms)), [(x[torch.randperm(len(x))],) for _ in range(8)], target)


def test_a_float_input_becomes_an_integer_exactly():
    x = torch.tensor([0.99999, 1, -1.00001, -0.99999, 123456.7, -2e9])
    program = torch_ethos.compile(Net(lambda x: x.int() + 1), draws((6,)))
    assert torch.equal(program(x), x.int() + 1)


def test_a_clamp_holds_for_the_integer_that_follows():
    """Its ends need not be on the quantization grid, and an index must not pass them."""
    ends = [(-7, 999), (-999, 13), (5, 700), (-301, 302)]
    ends += [(-3, 199_999), (-99_999, 100_003)]
    model = Net(lambda x: [(x @ torch.eye(4)).clamp(*pair).floor().long() for pair in ends])
    program = torch_ethos.compile(model, [(2e5 * x,) for (x,) in draws((4,))], require_npu=True)
    for (low, high), y in zip(ends, program(torch.linspace(-4e5, 4e5, 4)), strict=True):
        assert low <= y.min() < y.max() <= high


@pytest.mark.parametrize("target", BOTH)
def test_choices_between_floats(target):
    forms = {
        "where": lambda x, y, mask: torch.where(mask, x, 3 * y),
        "masked_fill": lambda x, y, mask: x.masked_fill(mask[0], -1.5),
        "masked softmax": lambda x, y, mask: x.masked_fill(mask, -torch.inf).softmax(-1),
        "product": lambda x, y, mask: x * mask,
        "larger": lambda x, y, mask: torch.where(x > y, x, y),
    }
    samples = [(x, y, torch.rand(4, 32) < 0.3) for x, y in draws((4, 32), (4, 32))]
    check(model_of(forms), samples, target)


BINARY = [
    (ops.Add, {}, torch.add),
    (ops.Sub, {}, torch.sub),
    (ops.Mul, {}, torch.mul),
    (ops.Maximum, {}, torch.maximum),
    (ops.Minimum, {}, torch.minimum),
    (ops.IntDiv, {"kind": "floor"}, torch.floor_divide),
    (ops.IntDiv, {"kind": "trunc"}, lambda a, b: torch.div(a, b, rounding_mode="trunc")),
    *((ops.IntDiv, {"kind": kind}, getattr(torch, kind)) for kind in ("remainder", "fmod")),
    *(
        (ops.Bitwise, {"kind": kind}, getattr(torch, f"bitwise_{kind}"))
        for kind in ("and", "or", "xor", "left_shift", "right_shift")
    ),
]
ENDS = st.lists(st.integers(-9, 9) | st.integers(-128, 127), min_size=2, max_size=2).map(sorted)


@settings(max_examples=150)
@given(st.sampled_from([torch.int8, torch.uint8, torch.int16]), st.sampled_from(DTYPES), ENDS, ENDS)
def test_bounds_hold_what_pytorch_computes(dtype, other, a_ends, b_ends):
    """Every pair of operands from two intervals is tried."""
    a, b = (torch.arange(low, high + 1).to(dtype) for low, high in (a_ends, b_ends))
    with new_context(), ir.Location.unknown(), ir.InsertionPoint((_module := ir.Module.create()).body):
        block = func.FuncOp("main", ([tensor_type((1, 1), "i8")], [])).add_entry_block()
        with ir.InsertionPoint(block):
            x, y = build.const(a.numpy()[:, None]), build.const(b.numpy()[None])
            pairs = [
                (ops.Abs.of(x), a.abs()),
                (ops.Cast.of(x, to=ELEMENTS[other]), a.to(other)),
                (ops.Reduce.of(x, axis=0, kind="sum"), a.sum(dtype=dtype)),
                (build.pad(x, {0: (1, 0)}, 3), torch.nn.functional.pad(a, (1, 0), value=3)),
            ]
            for op, options, compute in BINARY:
                operands = b[b != 0] if op is ops.IntDiv else b
                pairs.append((op.of(x, y, **options), compute(a[:, None], operands)))
            for value, computed in pairs:
                low, high = bounds(value)
                assert not computed.numel() or low <= int(computed.min()) <= int(computed.max()) <= high, str(value)
