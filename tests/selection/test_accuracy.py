"""What `predict` says of its own certainty, against the simulator's truth."""

import numpy as np
import pandas as pd
import pytest
from simulated import compute_true_means, run_plan, train_on_simulation

from benchmarks.in_memory import ingest
from fieldcast.cache import ComputationCache
from fieldcast.config.predict import PredictOptions
from fieldcast.covariance.distance import compute_family_distances
from fieldcast.data.simulation import simulate
from fieldcast.evaluation.accuracy import plan_accuracy, summarise_accuracy
from fieldcast.selection.ranking import rank_candidates


@pytest.fixture(scope="module", params=["Auto", "GBLUP"])
def with_truth(request):
    """The rankings of 8 simulated traits. Values and truth are relative to the tested lines' mean."""
    tables = []
    for seed in range(4):
        simulation = simulate(families=8, family_size=20, markers=300, untested_families=2, seed=seed)
        for trait, own in rank_candidates(
            *train_on_simulation(simulation, request.param), PredictOptions(), seed
        ).groupby("trait"):
            truth = compute_true_means(simulation, trait)[own["line"]].to_numpy()
            value, truth = (each - each[own["tested"]].mean() for each in (own["value"], truth))
            scale = truth.std()
            scaled = {"value": value / scale, "truth": truth / scale, "sd": own["sd"] / scale}
            tables.append(
                own.assign(
                    **scaled, model=request.param, case=f"{seed} {trait}", is_top=truth > np.quantile(truth, 0.9)
                )
            )
    return pd.concat(tables, ignore_index=True)


@pytest.mark.parametrize("tested", [True, False])
def test_intervals_hold_the_true_genetic_values(with_truth, tested):
    own = with_truth[with_truth["tested"] == tested]
    assert 0.82 < np.mean((own["truth"] - own["value"]).abs() < 1.645 * own["sd"]) < 0.98


@pytest.mark.parametrize(("tested", "tolerance"), [(True, 0.07), (False, 0.15)])
def test_reliability_within_family_is_the_share_of_the_truth_that_is_explained(with_truth, tested, tolerance):
    own = with_truth[with_truth["tested"] == tested]
    within = own[["value", "truth"]] - own.groupby(["case", "family"])[["value", "truth"]].transform("mean")
    realised = 1 - np.mean((within["truth"] - within["value"]) ** 2) / np.mean(within["truth"] ** 2)
    stated = own["reliability_within_family"].mean()
    if not tested and own["model"].iloc[0] == "Auto":
        # Auto allows for effects that do not add up, which the simulator lacks, so it may promise less.
        assert realised / 4 < stated < realised + tolerance
    else:
        assert stated == pytest.approx(realised, abs=tolerance)


def test_probabilities_match_how_often_lines_are_truly_in_the_top_tenth(with_truth):
    bands = with_truth.groupby(pd.cut(with_truth["p_top_10"], [-1, 0.05, 0.5, 1]))[["p_top_10", "is_top"]].mean()
    np.testing.assert_allclose(bands["p_top_10"], bands["is_top"], atol=0.1)


@pytest.mark.parametrize(("untested_families", "held_out"), [(0, "lines"), (1, "families")])
def test_cross_validation_resembles_the_candidates(untested_families, held_out):
    simulation = simulate(traits=1, untested_families=untested_families, seed=2)
    dataset = ingest(simulation.genotypes, simulation.phenotypes)
    study = plan_accuracy(dataset, ["yield"], "GBLUP", seed=1)
    hidden = [task.split.holdout_line_indices for task in study.tasks]
    assert sorted(np.concatenate(hidden)) == np.flatnonzero(dataset.observations.observed_mask.any(axis=1)).tolist()
    sizes = pd.concat([pd.Series(dataset.population.families[rows]).value_counts() for rows in hidden])
    assert (sizes == 20).all() == (held_out == "families")

    predictions = run_plan(dataset, study)["predictions"]
    (scores,) = summarise_accuracy(predictions).to_dict("records")
    values = predictions[["observed", "predicted"]]
    within = values - predictions.groupby(["environment", "split", "family"])[list(values)].transform("mean")
    by_environment = [own.corr().iloc[0, 1] for _, own in within.groupby(predictions["environment"])]
    assert scores["held_out"] == held_out
    assert scores["cor_within_families"] == pytest.approx(np.mean(by_environment))


def test_distance_is_to_the_five_nearest_tested_lines():
    simulation = simulate(families=3, untested_families=1, missing_calls=0, seed=4)
    panel = ingest(simulation.genotypes, simulation.phenotypes).population
    dosages = panel.markers.dosages.astype(float)
    squared = ((dosages[:, None] - dosages[:40]) ** 2).sum(axis=2)
    nearest = np.sort(squared)[:, :5].mean(axis=1) / squared[:40].mean()
    distances = compute_family_distances(
        panel, panel.select(np.arange(40)), ComputationCache(), exclude_own_family=False
    )
    np.testing.assert_allclose(distances["distance"], nearest.reshape(3, 20).mean(axis=1), rtol=1e-4)
