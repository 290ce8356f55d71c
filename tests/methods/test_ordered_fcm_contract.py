"""What ordered fuzzy c-means promises whatever the input."""

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from shoal import OrderedFuzzyCMeans
from shoal.datasets.sequences import batches, level_shifts, pattern_changes
from shoal.engine.blocks import Blocks, Rows
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.methods.sequences import Sequences

VARIANTS = ["refined", "patent"]
CLEAR = {"level": level_shifts([300, 500, 400], columns=2, noise=0.1)[0], "pattern": pattern_changes([700, 600])[0]}
NOT_FOR_SEQUENCES = {
    "check_clustering": "its blobs are shuffled, and segments are consecutive",
    "check_methods_sample_order_invariance": "the order of the samples is the data",
    "check_methods_subset_invariance": "a sample's phase depends on those around it",
    "check_fit1d": "a 1-D array is a sequence of scalars",
    "check_fit2d_predict1d": "a 1-D array is a sequence of scalars",
}


def in_blocks(values, offsets=None, cuts=()):
    parts = np.split(values.copy(), cuts)
    for part in parts:
        part.flags.writeable = False
    samples = Blocks([Rows(part) for part in parts], [len(part) for part in parts])
    return Sequences(samples, np.array([0, len(values)]) if offsets is None else offsets)


def joined(blocks, name):
    return np.concatenate([getattr(block, name) for block in blocks])


def awkward_input(rng):
    width, parts = rng.integers(1, 4), []
    for _ in range(rng.choice([1, 1, 4])):
        size = rng.choice([2, 3, 7, 40, 300, 2500])
        ticks = np.arange(size)[:, None] + np.zeros(width)
        kinds = [rng.normal(size=ticks.shape), np.sin(ticks / 3), ticks // 9 % 3, ticks, 0 * ticks]
        part = kinds[rng.integers(5)] + kinds[rng.integers(5)] * (ticks > size / 2)
        part[rng.random(part.shape) < rng.choice([0, 0, 0.05, 0.9])] = rng.choice([np.nan, np.inf, 1e30])
        parts.append(part * rng.choice([1, 1e-20, 1e20]))
    return np.concatenate(parts), np.cumsum([0, *map(len, parts)])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(80))
def test_results_are_ordered_finite_and_repeated_by_predict(seed):
    rng = np.random.default_rng(seed)
    values, offsets = awkward_input(rng)
    sequences = in_blocks(values, offsets, np.unique(rng.integers(1, len(values), rng.integers(4))))
    method = OrderedFuzzyCMeans(
        ["auto", "auto", 1, 2, 5][rng.integers(5)],
        rng.choice([1, 1.01, 2, 10]),
        variant=VARIANTS[seed % 4 == 0],
        features=rng.choice(["auto", "level", "pattern"]).item(),
        min_length=[None, None, 1, 2, 7][rng.integers(5)],
    )
    try:
        fit = method.fit_blocks(sequences, Runner())
    except InputError as error:
        assert any(word in str(error) for word in ("at least", "only", "missing"))
        return
    labels, segments = joined(fit.assignments, "labels"), fit.segments
    other, share = joined(fit.memberships, "other"), joined(fit.memberships, "share")
    assert np.unique(labels).tolist() == list(range(method.count or labels.max() + 1))
    assert labels.tolist() == segments.phase.repeat(segments.last - segments.first + 1).tolist()
    assert (offsets[segments.sequence] <= segments.first).all()
    assert (segments.last < offsets[segments.sequence + 1]).all()
    assert (np.diff(segments.phase)[np.diff(segments.sequence) == 0] > 0).all()
    assert ((share > 0) & (share <= 1)).all() and ((other < 0) == (share == 1)).all()
    assert (abs(other - labels)[other >= 0] == 1).all() and other.max() <= labels.max()
    for phase, first, last in zip(segments.phase, segments.transition_first, segments.transition_last, strict=True):
        assert first == last == -1 or (labels + other == 2 * phase - 1)[first : last + 1].all()
    assert np.isfinite([*joined(fit.assignments, "misfit"), *(metric.value for metric in fit.metrics)]).all()
    again = method.predict_blocks(fit.model, sequences, Runner())
    assert joined(again.assignments, "labels").tolist() == labels.tolist()


@pytest.mark.parametrize("variant", VARIANTS)
def test_scikit_learn_accepts_it(variant):
    check_estimator(OrderedFuzzyCMeans(variant=variant), expected_failed_checks=NOT_FOR_SEQUENCES, on_skip=None)


@pytest.mark.parametrize("kind", CLEAR)
@pytest.mark.parametrize(
    "change",
    [
        lambda values: values * 1e-6,
        lambda values: values * 1e6,
        lambda values: values + 1e9,
        lambda values: values.astype(np.float32),
        lambda values: np.c_[values[:, 0] * 1000, values[:, 1:], np.ones(len(values))],
        lambda values: np.where(np.arange(len(values))[:, None] == 100, 1e12, values),
        lambda values: np.where(np.arange(len(values))[:, None] % 97 == 5, np.inf, values),
    ],
    ids=["small", "large", "shifted", "float32", "units", "outlier", "infinity"],
)
def test_the_split_survives(kind, change):
    expected = OrderedFuzzyCMeans().fit(CLEAR[kind]).boundaries_
    assert OrderedFuzzyCMeans().fit(change(CLEAR[kind])).boundaries_.tolist() == expected.tolist()


@pytest.mark.parametrize("count", ["auto", 2])
def test_a_spike_in_clean_data_is_no_segment(count):
    values = np.repeat([0.0, 1.0], 100)
    values[40] = 1e6
    assert OrderedFuzzyCMeans(count).fit(values).boundaries_.tolist() == [100]


def test_repeating_each_sample_keeps_the_segments():
    assert OrderedFuzzyCMeans().fit(CLEAR["level"].repeat(2, axis=0)).boundaries_.tolist() == [600, 1600]


@pytest.mark.parametrize("kind", CLEAR)
def test_neither_block_cuts_nor_threads_matter(kind, monkeypatch):
    whole = OrderedFuzzyCMeans().fit(CLEAR[kind])
    monkeypatch.setenv("SHOAL_THREADS", "3")
    fit = OrderedFuzzyCMeans().fit_blocks(in_blocks(CLEAR[kind], cuts=[5, 299, 301, 699, 700, 703]), Runner())
    assert joined(fit.assignments, "labels").tolist() == whole.labels_.tolist()
    np.testing.assert_allclose(joined(fit.assignments, "confidence"), whole.confidence_, rtol=1e-5)


@pytest.mark.parametrize("kind", CLEAR)
def test_unlike_samples_have_a_large_misfit(kind):
    method, values = OrderedFuzzyCMeans(), CLEAR[kind].copy()
    fit = method.fit_blocks(in_blocks(values), Runner())
    values[100:200] = 3 * np.random.default_rng(0).normal(size=values[100:200].shape)
    misfit = joined(method.predict_blocks(fit.model, in_blocks(values), Runner()).assignments, "misfit")
    assert np.median(misfit[100:200]) > 5 * np.median(joined(fit.assignments, "misfit"))


@pytest.mark.parametrize("variant", VARIANTS)
def test_samples_may_be_scalars_vectors_or_matrices(variant):
    values = np.repeat([0.0, 5.0], [20, 20])
    vectors = np.outer(values, np.arange(1, 7))
    for form in (values, values.tolist(), vectors.tolist(), pd.DataFrame(vectors), vectors.reshape(40, 2, 3)):
        model = OrderedFuzzyCMeans(2, variant=variant).fit(form)
        assert model.boundaries_.tolist() == [20]
        assert model.predict(form).tolist() == model.labels_.tolist()
        np.testing.assert_allclose(model.memberships_.sum(axis=1), 1)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(
    ("values", "params", "message"),
    [
        (np.empty((0, 2)), {}, "at least 2 samples.* has 0"),
        ([1.0], {}, "at least 2 samples.* has 1"),
        ([1.0, 2.0, 3.0], {"n_clusters": 5}, "at least 5 samples.* has 3"),
        (np.arange(20.0), {"n_clusters": 3, "min_length": 8}, "at least 24 samples.* has 20"),
        (batches(2, (2, 2))[0], {"n_clusters": 9}, "at least 9 samples.*longest sequence has"),
        (np.repeat([1.0, 2.0], 20), {"n_clusters": 3}, "3 segments.* only 2 distinct"),
        (np.full(9, np.nan), {}, "all 9 samples are missing"),
        (np.arange(9.0), {"fuzzifier": 0.5}, "fuzzifier is 0.5"),
    ],
)
def test_impossible_requests_are_explained(values, params, message, variant):
    with pytest.raises(InputError, match=message):
        OrderedFuzzyCMeans(variant=variant, **params).fit(values)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_states_are_dense_long_enough_and_repeated_by_predict(seed):
    rng = np.random.default_rng([seed, 1])
    values, offsets = awkward_input(rng)
    sequences = in_blocks(values, offsets, np.unique(rng.integers(1, len(values), rng.integers(4))))
    shortest = [None, 2, 7][seed % 3]
    method = OrderedFuzzyCMeans(
        ["auto", "auto", 3][rng.integers(3)],
        states=["auto", "auto", 1, 2][rng.integers(4)],
        features=rng.choice(["auto", "level", "pattern"]).item(),
        min_length=shortest,
    )
    try:
        fit = method.fit_blocks(sequences, Runner())
    except InputError as error:
        assert any(word in str(error) for word in ("at least", "only", "missing"))
        return
    labels, segments = joined(fit.assignments, "labels"), fit.segments
    lengths = segments.last - segments.first + 1
    assert np.unique(labels).tolist() == list(range(labels.max() + 1))
    assert labels.tolist() == segments.label.repeat(lengths).tolist()
    assert (lengths >= np.minimum(shortest or 1, np.diff(offsets)[segments.sequence])).all() or method.count
    assert np.isfinite(joined(fit.assignments, "misfit")).all()
    again = method.predict_blocks(fit.model, sequences, Runner())
    assert joined(again.assignments, "labels").tolist() == labels.tolist()
