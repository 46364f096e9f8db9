import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.in_memory import run_ingestion
from fieldcast.data.kinship import Kinship
from fieldcast.preprocessing.kinship_merging import MIN_SHARED_LINES, merge_kinships

NAMES = pd.Index([f"L{index:02d}" for index in range(90)])


def simulate_features(seed, marker_count=300):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(6, marker_count))[np.arange(90) % 6] + rng.normal(size=(90, marker_count))


def create_kinship(features, rows, source):
    centred = features[rows] - features[rows].mean(axis=0)
    return Kinship(NAMES[rows], centred @ centred.T / features.shape[1], source)


def get_matrix(kinship):
    order = kinship.lines.argsort()
    return kinship.matrix[np.ix_(order, order)]


def test_consistent_kinships_give_the_conditional_expectation():
    features = simulate_features(0)
    kinships = [create_kinship(features, slice(60), "a"), create_kinship(features, slice(30, None), "b")]
    (merged,), _ = merge_kinships(kinships, {})
    centred = features - features[30:60].mean(axis=0)
    expected = centred @ centred.T / 300
    expected[:30, 60:] = expected[:30, 30:60] @ np.linalg.pinv(expected[30:60, 30:60], 1e-8) @ expected[30:60, 60:]
    expected[60:, :30] = expected[:30, 60:].T
    np.testing.assert_allclose(get_matrix(merged), expected, atol=1e-4)


@given(st.integers(0, 1000), st.floats(0.1, 10))
def test_different_markers_and_scales_give_a_semidefinite_matrix(seed, scale):
    features = simulate_features(seed)
    first = create_kinship(features[:, :25], slice(60), "a")
    (merged,), _ = merge_kinships([first, create_kinship(scale * features[:, 25:], slice(30, None), "b")], {})
    assert np.linalg.eigvalsh(merged.matrix)[0] > -1e-4 * merged.matrix.diagonal().mean()
    diagonal = get_matrix(merged).diagonal()
    assert diagonal[:30].mean() == pytest.approx(diagonal[60:].mean(), rel=0.35)


def test_kinships_that_share_few_lines_or_disagree_stay_separate():
    features = simulate_features(0)
    first = create_kinship(features, slice(60), "a")
    few = create_kinship(features, slice(61 - MIN_SHARED_LINES, None), "b")
    assert merge_kinships([first, few], {}) == ([first, few], [])
    shuffled = create_kinship(np.random.default_rng(0).permutation(features), slice(30, None), "b")
    remaining, (notice,) = merge_kinships([first, shuffled], {})
    assert remaining == [first, shuffled]
    assert "not combined" in notice


def test_ingestion_combines_kinships_through_synonyms():
    features = simulate_features(0)
    second = create_kinship(features, slice(30, None), "b")
    aliased = Kinship("x" + second.lines, second.matrix, "b")
    synonyms = {f"x{name}": name for name in NAMES[30:60]}
    datasets = run_ingestion(kinships=[create_kinship(features, slice(60), "a"), aliased], synonyms=synonyms)
    assert len(datasets["lines"]) == 90
    assert "combined into one" in datasets["ingestion.qc"]["kinship_notices"][0]
