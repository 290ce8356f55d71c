import numpy as np
import pytest

from references.propagation import bottlenecks
from shoal.methods.propagation.bottleneck import bottleneck_distances


@pytest.mark.parametrize("seed", range(10))
def test_bottlenecks_equal_the_reference_with_ties_and_unlinked_parts(seed):
    rng = np.random.default_rng(seed)
    starts = rng.integers(40, size=30 + 15 * seed)
    ends, lengths = (starts + rng.integers(1, 40, len(starts))) % 40, rng.integers(1, 20, len(starts)) / 4
    expected = bottlenecks(40, zip(starts, ends, lengths, strict=True))[starts, ends]
    np.testing.assert_array_equal(bottleneck_distances(starts, ends, lengths), expected)
