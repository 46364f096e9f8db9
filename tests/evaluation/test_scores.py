from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from fieldcast.evaluation.enrichment import compare_sources
from fieldcast.evaluation.metrics import compute_metrics
from fieldcast.evaluation.summary import summarise_metrics


def create_family_predictions(observed, predicted, **labels):
    keys = {
        "trait": "t",
        "environment": "e",
        "family": "f",
        "model": "m",
        "split": "s",
        "lower": np.nan,
        "upper": np.nan,
    }
    return pd.DataFrame(
        {"observed": np.array(observed, float), "predicted": np.array(predicted, float), **keys | labels}
    )


def create_sparse_predictions(observed, predicted, scheme, **labels):
    """From lines × environments."""
    lines, environments = np.indices(np.shape(observed)).reshape(2, -1).astype(str)
    labels = {"line": lines, "environment": environments, "target": "T", "test_fraction": 0.5, **labels}
    return create_family_predictions(np.ravel(observed), np.ravel(predicted), scheme=scheme, **labels)


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 3)), min_size=5, max_size=5), st.booleans())
def test_matching_is_the_expectation_over_the_orders_of_ties(pairs, lower_is_better):
    observed, predicted = np.array(pairs).T
    assume(np.ptp(observed))
    select_top = min if lower_is_better else max
    top_indices = [
        [select_top(order, key=values.__getitem__) for order in permutations(range(5))]
        for values in (observed, predicted)
    ]
    metrics = compute_metrics(
        create_family_predictions(observed, predicted), {"t": "lower"} if lower_is_better else {}
    ).iloc[0]
    assert metrics["pm_10"] == metrics["pm_20"] == pytest.approx(100 * np.equal.outer(*top_indices).mean())


@given(st.integers(0, 10**6), st.integers(10, 60))
def test_scores_equal_their_definitions(seed, line_count):
    observed, predicted = np.random.default_rng(seed).normal(50, 3, (2, line_count))
    rmse, top_count = np.sqrt(np.mean((observed - predicted) ** 2)), line_count // 5
    expected = {
        "cor": np.corrcoef(observed, predicted)[0, 1],
        "nrmse_mean": rmse / observed.mean(),
        "nrmse_sd": rmse / observed.std(ddof=1),
        "pm_20": 100
        * len(set(np.argsort(-observed)[:top_count]) & set(np.argsort(-predicted)[:top_count]))
        / top_count,
        "coverage": np.mean(np.abs(observed - predicted) <= 4),
        "n": line_count,
    }
    other = create_family_predictions([1, 2, 4], [3, 1, 2], family="other")
    metrics = compute_metrics(
        pd.concat(
            [other, create_family_predictions(observed, predicted, lower=predicted - 4, upper=predicted + 4)],
            ignore_index=True,
        )
    )
    assert metrics.iloc[1][list(expected)].to_dict() == pytest.approx(expected, abs=1e-7)


def test_a_constant_prediction_has_no_correlation():
    assert compute_metrics(create_family_predictions([1, 2, 3, 5], [0.1 + 0.2, 0.3, 0.3, 0.3]))["cor"].item() == 0


@pytest.mark.parametrize("scheme", ["target", "cv2", "cv1", "cv0"])
def test_environment_means_never_count_as_accuracy(scheme):
    means, noise = np.array([0, 100, 1000]), np.random.default_rng(0).normal(size=(20, 3))
    unbalanced = (
        create_sparse_predictions(means + noise, means + 0 * noise, scheme)
        .sample(frac=0.6, random_state=0)
        .reset_index(drop=True)
    )
    assert compute_metrics(unbalanced)["cor"].item() == 0


def test_scheme_target_scores_line_means_and_the_others_each_environment():
    observed, predicted = np.random.default_rng(0).normal(size=(2, 20, 3))
    correlation_of_means = np.corrcoef(observed.mean(axis=1), predicted.mean(axis=1))[0, 1]
    within = np.mean([np.corrcoef(observed[:, e], predicted[:, e])[0, 1] for e in range(3)])
    assert compute_metrics(create_sparse_predictions(observed, predicted, "target"))[["cor", "n"]].iloc[
        0
    ].tolist() == pytest.approx([correlation_of_means, 20])
    assert compute_metrics(create_sparse_predictions(observed, predicted, "cv2"))[["cor", "n"]].iloc[
        0
    ].tolist() == pytest.approx([within, 60])


def test_gains_follow_each_papers_formula():
    other_columns = dict.fromkeys(["nrmse_mean", "pm_10", "pm_20", "coverage"], 1.0) | {"trait": "t"}
    mismatch = {
        "model": ["Mean", "Ridge", "WRidge_authors", "WRidge_authors"],
        "nrmse_sd": [2, 1.5, 1.1, 1.3],
        "cor": 0.0,
    }
    row = (
        summarise_metrics(pd.DataFrame(mismatch | other_columns))
        .query("model == 'WRidge_authors' and metric == 'nrmse_sd'")
        .iloc[0]
    )
    expected = {
        "mean": 1.2,
        "min": 1.1,
        "max": 1.3,
        "sd": 0.02**0.5,
        "se": 0.1,
        "difference": -0.8,
        "gain_over_twin_percent": 25,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)
    enriched = {"model": ["GBLUP", "GBLUP_Ad"], "cor": [0.2, 0.3], "nrmse_sd": 1.0, "scheme": "target"}
    row = (
        summarise_metrics(pd.DataFrame(enriched | other_columns))
        .query("model == 'GBLUP_Ad' and metric == 'cor'")
        .iloc[0]
    )
    assert (row["difference"], row["gain_percent"]) == pytest.approx((0.1, 50))


def test_sources_are_resampled_by_line_so_repeated_partitions_do_not_narrow_the_interval():
    observed, noise, other = np.random.default_rng(1).normal(size=(3, 80, 2))
    errors_by_source = {"": noise, " + good": 0.2 * noise, " + bad": 9 * noise, " + alike": noise + 0.1 * other}

    def compare_with_partitions(partitions):
        parts = [
            create_sparse_predictions(observed, observed + errors, "target", model=f"GBLUP{name}", split=str(split))
            for name, errors in errors_by_source.items()
            for split in range(partitions)
        ]
        return compare_sources(pd.concat(parts, ignore_index=True), seed=0).set_index("source")

    assert compare_with_partitions(1)["verdict"].to_dict() == {
        "good": "helps",
        "bad": "hurts",
        "alike": "too close to call",
    }
    pd.testing.assert_frame_equal(compare_with_partitions(5), compare_with_partitions(1))


def test_an_environment_with_three_lines_is_excluded_from_the_score():
    observed = np.random.default_rng(0).normal(size=(20, 2))
    predictions = create_sparse_predictions(observed, observed * [1, -1], "cv2").query(
        "environment == '0' or line in ['0', '1', '2']"
    )
    assert compute_metrics(predictions.reset_index(drop=True))[["cor", "n"]].iloc[0].tolist() == pytest.approx([1, 20])
