import pytest

from shoal import DataFieldClustering
from shoal.datasets.points import blobs
from shoal.methods.choice import choose_point_method


@pytest.mark.parametrize(
    ("rows", "columns", "count_given", "geographic", "expected"),
    [
        (10**7, 2, False, False, "data-field"),
        (10**7, 2, True, False, "propagation"),
        (10**6, 4, False, True, "data-field"),
        (10**6, 5, False, True, "propagation"),
        (10**6, 7, False, False, "landmark"),
        (342, 4, True, False, "propagation"),
        (342, 40, False, False, "propagation"),
        (70_000, 784, True, False, "landmark"),
    ],
)
def test_the_choice_follows_size_and_width(rows, columns, count_given, geographic, expected):
    method, reason = choose_point_method(rows, columns, count_given=count_given, geographic=geographic)
    assert method == expected and reason.endswith(".")


def test_the_widest_input_sent_to_the_data_field_is_one_it_takes():
    chosen = {n: choose_point_method(20_000, n, count_given=False, geographic=True)[0] for n in range(1, 20)}
    widest = max(columns for columns, method in chosen.items() if method == "data-field")
    assert DataFieldClustering().fit(blobs(20_000, widest)[0]).n_clusters_ == 3
