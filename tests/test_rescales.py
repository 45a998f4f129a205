import pytest
import torch

from helpers import BOTH, U55, Net, check, draws
from torch_ethos.backend.vela import largest_arena, run_vela
from torch_ethos.target import Target

SHAPE = (1, 8, 8, 16)


def pairs(ratio):
    """The second input has `ratio` times the range of the first, so 1 gives equal scales."""
    return [(x + 0.5, (x.flip(-1) + 0.5) * ratio) for (x,) in draws(SHAPE)]


@pytest.mark.parametrize("target", BOTH)
@pytest.mark.parametrize(("precision", "min_db"), [("int8", 25), ("int16", 45)])
def test_operands_with_different_scales(target, precision, min_db):
    def body(x, y):
        return x + y, y - x, x * y, torch.maximum(x, y), torch.minimum(x, y), (x - y).abs(), y.sum(-1)

    check(Net(body), pairs(3.7), target, min_db=min_db, precision=precision)


def test_an_operand_far_smaller_than_the_other():
    check(Net(lambda x, y: (x + y, x - y)), pairs(1e-6))


@pytest.mark.parametrize("precision", ["int8", "int16"])
@pytest.mark.parametrize("ratio", [1, 0.37])
def test_add_and_sub_are_one_operation_each_on_u55(ratio, precision):
    program = check(Net(lambda x, y: (x + y, x - y)), pairs(ratio), U55, precision=precision)
    target = Target.named(U55)
    operations = run_vela(program.delegates[0].tosa, target, [largest_arena(target)])[0].tables["perf"]
    assert len(operations) == 2
