"""Every form of division against PyTorch."""

from functools import partial

import pytest
import torch
from hypothesis import strategies as st

import torch_ethos
from exact import INT_MAX, INT_MIN, assert_same_in_runtime, check_exact, integers, model_of
from helpers import BOTH, U55, U85, Net, check
from torch_ethos import CompileError, RunError

COUNT = 1024
KINDS = {
    "floor": lambda a, b: a // b,
    "trunc": partial(torch.div, rounding_mode="trunc"),
    "remainder": lambda a, b: a % b,
    "fmod": torch.fmod,
}


def each_kind(operands):
    """`operands` maps a name to a function that picks the dividend and the divisor."""
    return {
        f"{kind} {name}": lambda *inputs, divide=divide, pick=pick: divide(*pick(*inputs))
        for kind, divide in KINDS.items()
        for name, pick in operands.items()
    }


def nonzero(divisors):
    return divisors.map(lambda b: b + (b == 0))


def defined(pair):
    a, b = pair
    return a + ((a == torch.iinfo(a.dtype).min) & (b == -1)), b


@pytest.mark.parametrize("target", BOTH)
def test_scalar_divisors(target):
    forms = each_kind({b: lambda a, b=b: (a, b) for b in (1, 2, 7, -3, 641, INT_MAX, INT_MIN)})
    forms |= each_kind({-1: lambda a: (a.clamp(min=INT_MIN + 1), -1)})
    check_exact(forms, st.tuples(integers(torch.int32, COUNT)), target)


@pytest.mark.parametrize("target", BOTH)
def test_a_tensor_of_constant_divisors(target):
    near_powers = [sign * 2**bits + step for bits in range(32) for sign in (1, -1) for step in (-1, 0, 1)]
    scattered = torch.randint(INT_MIN, INT_MAX, (200,)) >> torch.randint(31, (200,))
    b = torch.tensor([n for n in near_powers + scattered.tolist() if n and INT_MIN <= n <= INT_MAX]).int()

    def with_multiples(a):
        """A quotient is most easily wrong next to a multiple of the divisor."""
        near = a.long() // b * b + torch.tensor([-1, 0, 1])[:, None, None]
        return defined((torch.cat([a, *near.clamp(INT_MIN, INT_MAX).int()]), b))[:1]

    check_exact(each_kind({"b": lambda a: (a, b)}), integers(torch.int32, 8, len(b)).map(with_multiples), target)


@pytest.mark.parametrize("target", BOTH)
def test_dividends_proven_natural(target):
    cases = [(3, 2**28 - 4), (1, 2**28 - 2), (7, 2**28 - 8), (2**27 - 1, 2**27), (64, 4095), (10, INT_MAX)]
    forms = each_kind({case: lambda a, case=case: (a.clamp(0, case[1]), case[0]) for case in cases})
    check_exact(forms, st.tuples(integers(torch.int32, COUNT)), target)


@pytest.mark.parametrize("target", BOTH)
def test_variable_divisors(target):
    forms = each_kind({"a, b": lambda a, b: (a, b)})
    forms |= {"scalar // b": lambda a, b: (INT_MIN + 1) // b, "scalar % b": lambda a, b: INT_MAX % b}
    pairs = st.tuples(integers(torch.int32, 4, COUNT), nonzero(integers(torch.int32, COUNT))).map(defined)
    program = check_exact(forms, pairs, target, on_npu=target == U85)
    assert len(program.cpu_ops) == (0 if target == U85 else len(forms))
    assert all("no divider" in op.reason for op in program.cpu_ops)


def test_variable_divisors_of_a_proven_range_need_no_divider():
    reach = 2**16
    forms = each_kind({"clamped": lambda a, b: (a.clamp(-reach, reach), b.clamp(-reach, reach))})
    values = integers(torch.int32, 16 * COUNT, low=-reach, high=reach)
    check_exact(forms, st.tuples(values, nonzero(values)), U55)


@pytest.mark.parametrize("target", BOTH)
def test_narrow_types_and_promotion(target):
    forms = each_kind(
        {
            "int8": lambda i8, u8, i16: (i8[:, None], i8),
            "uint8": lambda i8, u8, i16: (u8[:, None], u8),
            "int16": lambda i8, u8, i16: (i16[:, None], i16),
            "uint8 by int8": lambda i8, u8, i16: (u8[:, None], i8),
            "uint8 by a scalar": lambda i8, u8, i16: (u8, 7),
            "int8 by -1": lambda i8, u8, i16: (i8, -1),
            "int16 by an int32": lambda i8, u8, i16: (i16, torch.tensor([-300], dtype=torch.int32)),
        }
    )
    forms |= {"scalar // int8": lambda i8, u8, i16: -100 // i8, "scalar % uint8": lambda i8, u8, i16: 200 % u8}
    inputs = [nonzero(integers(dtype, 48)) for dtype in (torch.int8, torch.uint8, torch.int16)]
    check_exact(forms, st.tuples(*inputs), target)


def test_int64_is_divided_exactly_on_the_cpu():
    forms = each_kind({"a, b": lambda a, b: (a, b), "a, 7": lambda a, b: (a, -7), "int32": lambda a, b: (a.int(), b)})
    pairs = st.tuples(integers(torch.int64, COUNT), nonzero(integers(torch.int64, COUNT))).map(defined)
    assert check_exact(forms, pairs, U85, on_npu=False).cpu_ops


def test_one_quotient_proves_the_range_of_the_next():
    forms = {"digits": lambda a, b: (a % 1000) // (b % 9 + 1)}
    check_exact(forms, st.tuples(integers(torch.int32, COUNT), integers(torch.int32, COUNT)), U55)


@pytest.mark.parametrize("target", BOTH)
def test_true_division_gives_floats(target):
    samples = [(torch.randint(-100, 100, (64,)).int(), torch.randint(4, 20, (64,)).byte()) for _ in range(16)]
    check(Net(lambda a, b: (a / b, a / 3, torch.div(a, b, rounding_mode=None))), samples, target)


def test_true_division_by_small_values_of_a_wide_type():
    samples = [(torch.randint(-100, 100, (64,)).int(), torch.randint(4, 20, (64,)).int()) for _ in range(16)]
    check(Net(lambda a, b: a / b), samples)


def test_rounding_modes_on_floats():
    forms = each_kind({"a, b": lambda a, b: (a, b), "a, 2.5": lambda a, b: (a, 2.5)})
    samples = [(40 * torch.rand(256) - 20, torch.rand(256) + 1) for _ in range(12)]
    check(model_of(forms), samples, min_db=10, whole=False)


@pytest.mark.parametrize("divisor", [0, torch.tensor([3, 0], dtype=torch.int32)])
def test_a_constant_zero_divisor_is_refused(divisor):
    with pytest.raises(CompileError, match="constant zero"):
        torch_ethos.compile(Net(lambda a: a // divisor), [torch.ones(2, dtype=torch.int32)])


@pytest.mark.parametrize("target", BOTH)
def test_the_smallest_int32_over_minus_one_wraps(target):
    one = torch.ones(2, dtype=torch.int32)
    forms = each_kind({"variable": lambda a, b: (a, b), "constant": lambda a, b: (a, -1)})
    program = torch_ethos.compile(model_of(forms), [(one, one)], target)
    for name, result in program(one * INT_MIN, -one).items():
        assert result.tolist() == [INT_MIN if name.startswith(("floor", "trunc")) else 0] * 2, name
    assert_same_in_runtime(program, one * INT_MIN, -one)


@pytest.mark.parametrize("target", BOTH)
def test_a_zero_divisor_on_the_npu_spoils_only_its_own_entry(target):
    a, b = torch.tensor([[9, 9, -9], [2, 0, 2]], dtype=torch.int16)
    program = torch_ethos.compile(Net(lambda a, b: a // b), [(a, a)], target, require_npu=True)
    assert program(a, b)[::2].tolist() == [4, -5]


def test_a_zero_divisor_on_the_cpu_is_an_error():
    one = torch.ones(2, dtype=torch.int32)
    program = torch_ethos.compile(Net(lambda a, b: a // b), [(one, one)], U55)
    for run in (program, program.in_runtime()):
        with pytest.raises(RunError):
            run(one, one - 1)
