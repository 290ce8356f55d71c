import numpy as np
import pandas as pd
import pytest

from shoal.summary.sparklines import column_sparklines


@pytest.mark.parametrize("unit", [1.0, 1e-200, 1e200])
def test_a_tables_sparklines_do_not_depend_on_its_unit(unit):
    features = [f"f{index}" for index in range(64)]
    pattern = np.r_[np.tile([1, 1, 1, -1], 8), -np.ones(32)]
    profiles = pd.DataFrame(
        {"cluster": np.repeat([0, 1], 64), "feature": features * 2, "mean": np.r_[pattern, -pattern] * unit}
    ).assign(spread=0.0)
    heading, lines = column_sparklines(profiles, features)
    assert heading == "f0, f1, f2, f3, ..."
    assert lines == {0: "▇▅" * 8 + "▂" * 16, 1: "▂▅" * 8 + "▇" * 16}
