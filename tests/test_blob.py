import pytest
from executorch.backends.arm.arm_vela import vela_compile
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import Linear

from helpers import U55, U85, Net, check, draws
from models import IMAGE, classifier
from torch_ethos.blob import Blob, BlobError, Port

SMALL = Blob(b"COP1", b"weights", 32, [Port((1, 1, 1, 1, 2, 8), 1, 0, 1)], [Port((1, 1, 1, 1, 1, 8), 2, 16, 1)])


def assert_as_arm_packs_it(program):
    (delegate,) = program.delegates
    expected = vela_compile(delegate.tosa, [*delegate.vela_args, "--output-format=raw"]).processed_bytes
    assert delegate.blob.pack() == expected
    assert program.pte.index(expected) % 16 == 0


@pytest.mark.parametrize("target", [U55, "ethos-u65-256", U85])
def test_the_blob_is_what_arms_backend_makes_of_the_same_tosa(target):
    assert_as_arm_packs_it(check(classifier(), draws(IMAGE), target))


def test_several_inputs_and_outputs_keep_their_order():
    model = Net(lambda x, y, linear: (linear(y), x + y), Linear(5, 2))
    assert_as_arm_packs_it(check(model, draws((3, 5), (1, 5))))


def test_round_trip():
    assert Blob.unpack(SMALL.pack()) == SMALL


@given(st.integers(0, len(SMALL.pack()) - 1))
def test_a_blob_cut_short_is_refused(length):
    with pytest.raises(BlobError, match="cut short"):
        Blob.unpack(SMALL.pack()[:length])


@pytest.mark.parametrize("offset", [-1, 17])
def test_a_port_outside_scratch_is_refused(offset):
    with pytest.raises(BlobError, match="32 bytes of scratch"):
        Blob(b"", b"", 32, [Port((16,), 1, offset, 1)], [])
