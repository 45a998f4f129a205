import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from torch_ethos_dialect.fixed_point import MAX_SHIFT, MIN_SHIFT, common_scale, multiplier_and_shift, quant_for

magnitudes = st.floats(1e-9, 1e9)
bounds = st.just(0.0) | magnitudes | magnitudes.map(lambda number: -number)


@given(bounds, bounds, st.sampled_from([8, 16]))
def test_a_type_covers_its_range_and_holds_zero(first, second, bits):
    kind = quant_for(min(first, second), max(first, second), bits)
    assert kind.limits[0] <= kind.zero_point <= kind.limits[1]
    assert kind.dequantize(kind.quantize(0.0)) == 0
    for bound in (first, second):
        assert abs(kind.dequantize(kind.quantize(bound)) - bound) <= 0.501 * kind.scale


@given(magnitudes, magnitudes)
def test_a_type_wastes_few_levels(below, above):
    assert quant_for(-below, above, 8).scale <= (below + above) / 253
    assert quant_for(-below, above, 16).scale == pytest.approx(max(below, above) / 32767)
    assert quant_for(-below, above, 16).zero_point == 0


@given(st.floats(1e-9, 1e3) | st.integers(-20, 10).map(lambda n: np.nextafter(2.0**n, 0)), st.sampled_from([16, 32]))
def test_a_multiplier_uses_all_its_bits(factor, bits):
    (multiplier,), (shift,) = multiplier_and_shift(factor, bits)
    assert 2 ** (bits - 2) <= multiplier < 2 ** (bits - 1)
    assert abs(multiplier / 2.0**shift / factor - 1) <= 2.0 ** (1 - bits)


@given(st.floats(0, 1e30))
def test_any_factor_gives_a_legal_rescale(factor):
    (multiplier,), (shift,) = multiplier_and_shift(factor)
    assert 0 <= multiplier < 2**31
    assert MIN_SHIFT <= shift <= MAX_SHIFT


@given(magnitudes, magnitudes)
def test_a_common_scale_is_close_to_both(first, second):
    *factors, scale = common_scale(first, second)
    for factor, wanted in zip(factors, (first, second), strict=True):
        assert 0 <= factor < 2**15
        assert abs(factor * scale - wanted) <= max(first, second) / 32767


def test_equal_scales_need_no_factor():
    assert common_scale(0.3, 0.3) == (1, 1, 0.3)
