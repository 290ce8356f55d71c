import numpy as np
import pytest

from references import shape as reference
from shoal.methods.shape.convolutions import count_passes, draw_filters


@pytest.mark.parametrize(("channels", "length"), [(1, 2), (1, 24), (3, 97), (1, 2500), (40, 12)])
def test_counts_equal_the_reference(channels, length):
    # Sums of whole numbers are exact, and thresholds lie just above them, so rounding decides nothing.
    curves = 3 * np.random.default_rng(length).integers(-1, 2, (6, channels, length)).astype(np.float32)
    bank = draw_filters(curves, seed=0)
    bank.thresholds[:] += 0.25
    counts = count_passes(curves, bank)
    for row in (0, 5):
        np.testing.assert_array_equal(counts[row], reference.count_passes(curves[row], **vars(bank)))


def test_narrow_filters_do_not_see_where_a_pattern_is():
    curves = np.zeros((2, 1, 200), np.float32)
    curves[0, 0, 60:70] = curves[1, 0, 120:130] = np.arange(10)
    bank = draw_filters(curves, seed=0)
    counts = count_passes(curves, bank).reshape(2, len(bank.dilations), -1)[:, bank.dilations < 10]
    np.testing.assert_array_equal(counts[0], counts[1])
