from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.in_memory import ingest, run_in_memory, run_ingestion
from fieldcast.cache import ComputationCache
from fieldcast.config.predict import PredictOptions
from fieldcast.data.simulation import simulate
from fieldcast.errors import InputError
from fieldcast.evaluation.forward import create_forward_split
from fieldcast.evaluation.plan import CrossValidationPlan, FitTask
from fieldcast.evaluation.splits import Split
from fieldcast.io.model_storage import load_model, save_model
from fieldcast.models.auxiliary_traits import MAX_AUXILIARY_TRAITS
from fieldcast.models.fitted_multi_trait import FittedMultiTraitModel
from fieldcast.models.new_environments import add_new_environments
from fieldcast.models.training import select_candidates, train_model
from fieldcast.pipelines import ingestion
from fieldcast.selection.merit import compute_trait_merit
from fieldcast.selection.ranking import INDEX, rank_candidates
from fieldcast.solvers.grouped_ridge import NUISANCE_GROUP, NUISANCE_VARIANCE, solve_grouped_ridge
from tests.simulated import run_plan


def simulate_traits(genetic, residual, seed=0, sites=3, hides_yield=True):
    """Return genotypes, phenotypes with these correlations, and true values. Every second line may lack yield."""
    simulation = simulate(families=8, family_size=30, markers=200, regions=1, sites=sites, missing_calls=0, seed=seed)
    keys, rng = simulation.phenotypes.keys, np.random.default_rng(seed)
    truth = simulation.genetic_values.groupby(keys["line"]).mean()
    first, second = (np.linalg.qr((truth - truth.mean()).to_numpy())[0] * np.sqrt(len(truth))).T
    truth = pd.DataFrame({"yield": first, "height": genetic * first + np.sqrt(1 - genetic**2) * second}, truth.index)
    errors = rng.multivariate_normal([0, 0], [[1, residual], [residual, 1]], len(keys))
    values = (20 + truth.loc[keys["line"]] + errors * [1.5, 0.8]).set_axis(keys.index)
    if hides_yield:
        values.loc[keys["line"].isin(truth.index[1::2]), "yield"] = np.nan
    return simulation.genotypes, replace(simulation.phenotypes, values=values), truth


def create_dataset(genotypes, phenotypes, secondary_traits=("height",)):
    return replace(ingest(genotypes, phenotypes), secondary_traits=secondary_traits)


def score_untested_lines(dataset, truth, **options):
    """Return the correlation with the true yields, and the root mean square of the errors divided by their SDs."""
    fit = train_model("Auto", dataset, dataset.traits, draw_count=48, **options).fits["yield"]
    lines = dataset.population.select(np.flatnonzero(~dataset.observations_by_trait["yield"].line_has_data))
    merit = compute_trait_merit(fit, lines, np.full(len(fit.means), 1 / len(fit.means)), ComputationCache())
    expected = 20 + truth.loc[lines.names, "yield"].to_numpy()
    return np.corrcoef(merit.value, expected)[0, 1], np.sqrt(np.mean(((merit.value - expected) / merit.sd) ** 2))


def test_a_correlated_trait_improves_genetic_values_with_calibrated_sds():
    scores = []
    for seed, secondary_traits in enumerate([("height",), ("height",), ()]):
        genotypes, phenotypes, truth = simulate_traits(0.8, 0, seed)
        dataset = create_dataset(genotypes, phenotypes, secondary_traits)
        correlation, error_ratio = score_untested_lines(dataset, truth)
        scores.append((correlation - score_untested_lines(dataset, truth, is_multi_trait=False)[0], error_ratio))
    gains, error_ratios = np.transpose(scores)
    assert gains.min() > 0.03
    assert error_ratios.mean() == pytest.approx(1, abs=0.25)


def test_a_near_copy_of_the_trait_does_not_remove_its_plot_error():
    genotypes, phenotypes, truth = simulate_traits(0, 0, hides_yield=False)
    values = phenotypes.values.copy()
    values["height"] = values["yield"] + np.random.default_rng(0).normal(0, 0.1, len(values))
    values.loc[phenotypes.keys["line"].isin(truth.index[1::2]), "yield"] = np.nan
    dataset = create_dataset(genotypes, replace(phenotypes, values=values))
    assert score_untested_lines(dataset, truth)[1] == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("residual", [0, 0.8])
def test_a_genetically_unrelated_trait_costs_nothing_even_if_it_shares_errors(residual):
    changes = []
    for seed in range(3):
        genotypes, phenotypes, truth = simulate_traits(0, residual, seed)
        dataset = create_dataset(genotypes, phenotypes)
        joint, single = (score_untested_lines(dataset, truth, is_multi_trait=flag)[0] for flag in (True, False))
        changes.append(joint - single)
    assert np.mean(changes) > -0.005


@pytest.mark.parametrize(("genetic", "residual", "sites"), [(0.7, -0.5, 3), (0, 0.8, 3), (-0.7, 0.5, 1)])
def test_genetic_and_residual_correlations_are_separated(genetic, residual, sites):
    dataset = create_dataset(*simulate_traits(genetic, residual, sites=sites, hides_yield=False)[:2], ())
    (row,) = train_model("Auto", dataset, dataset.traits, draw_count=2).trait_correlations.itertuples()
    tolerance = 0.15 if sites > 1 else 0.35
    np.testing.assert_allclose([row.genetic_correlation, row.residual_correlation], [genetic, residual], atol=tolerance)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_index_sd_matches_its_errors(sign):
    genotypes, phenotypes, truth = simulate_traits(0.8, 0.8, hides_yield=False)
    dataset = create_dataset(genotypes, phenotypes, ())
    model = train_model("Auto", dataset, dataset.traits, draw_count=48)
    model = replace(model, directions={"yield": "higher", "height": "higher" if sign > 0 else "lower"})
    options = PredictOptions(weights_per_unit={"yield": 1, "height": 1})
    ranking = rank_candidates(model, select_candidates(dataset, dataset.traits), options, 0)
    index = ranking[ranking["trait"] == INDEX].set_index("line")
    errors = index["value"] - (truth["yield"] + sign * truth["height"])
    assert errors.std() / index["sd"].mean() == pytest.approx(1, abs=0.25)


def test_many_secondary_traits_are_reduced_and_saved(tmp_path):
    genotypes, phenotypes, _ = simulate_traits(0.8, 0.3)
    values, rng = phenotypes.values, np.random.default_rng(0)
    bands = {f"band {index}": values["height"] + rng.normal(size=len(values)) for index in range(30)}
    dataset = create_dataset(genotypes, replace(phenotypes, values=values[["yield"]].assign(**bands)), tuple(bands))
    model = train_model("Auto", dataset, dataset.traits, draw_count=8)
    assert list(model.fits) == ["yield"]
    assert isinstance(model.fits["yield"], FittedMultiTraitModel)
    assert len(model.fits["yield"].terms) <= MAX_AUXILIARY_TRAITS
    save_model(model, tmp_path / "model")
    loaded = add_new_environments(load_model(tmp_path / "model"), ["new"], pd.DataFrame())
    trained = train_model("Auto", dataset, dataset.traits, ["new"], draw_count=8)
    columns = ["predicted", "sd", "reliability"]
    expected = trained.predict(select_candidates(dataset, dataset.traits))[columns]
    np.testing.assert_allclose(loaded.predict(genotypes)[columns], expected, atol=2e-3)


@pytest.mark.parametrize(
    ("scheme", "secondary_traits", "is_visible"),
    [("lines", (), False), ("lines", ("height",), True), ("forward", (), False), ("forward", ("height",), False)],
)
def test_only_secondary_traits_of_held_out_lines_reach_a_fold(scheme, secondary_traits, is_visible):
    genotypes, phenotypes, _ = simulate_traits(0.8, 0.3)
    dataset = create_dataset(genotypes, phenotypes, secondary_traits)
    if scheme == "forward":
        split = create_forward_split(dataset, "yield", np.array([2]), {})
        rows = phenotypes.keys["environment"] == dataset.environments.index[2]
    else:
        indices = dataset.observations_by_trait["yield"].observed_line_indices[::5]
        split = Split("yield", (indices, np.zeros_like(indices)), indices)
        rows = phenotypes.keys["line"].isin(dataset.population.names[indices])
    values = phenotypes.values.copy()
    values.loc[rows] = 40 - values.loc[rows]
    changed = create_dataset(genotypes, replace(phenotypes, values=values), secondary_traits)
    plan = CrossValidationPlan.from_batches("test", [[FitTask(split, "Auto", np.arange(3))]], 0)
    first, second = (run_plan(item, plan) for item in (dataset, changed))
    assert first["fits"]["auxiliary_traits"].tolist() == [1]
    assert (
        first["predictions"].drop(columns="observed").equals(second["predictions"].drop(columns="observed"))
        != is_visible
    )


def test_grouped_ridge_drops_noise_and_matches_the_dense_formula():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(400, 3))
    values = matrix @ [0.5, 0, 0.3] + rng.normal(size=400)
    information, scores = matrix.T @ matrix, matrix.T @ values
    coefficients = solve_grouped_ridge(information, scores, np.array([0, 1, NUISANCE_GROUP]))
    assert coefficients[1] == 0
    np.testing.assert_allclose(coefficients[[0, 2]], np.linalg.lstsq(matrix[:, [0, 2]], values)[0], atol=0.02)
    expected = matrix.T @ np.linalg.solve(matrix @ matrix.T + np.eye(400) / NUISANCE_VARIANCE, values)
    np.testing.assert_allclose(solve_grouped_ridge(information, scores, np.full(3, NUISANCE_GROUP)), expected)


def test_the_setting_matches_names_and_leaves_a_trait_to_predict():
    genotypes, phenotypes, _ = simulate_traits(0, 0)
    dataset = ingest(genotypes, phenotypes)
    inputs = run_ingestion(genotypes, phenotypes)
    pipeline = ingestion.create_pipeline().only_nodes_with_outputs("breeding_dataset")
    configured = run_in_memory(pipeline, inputs, secondary_traits=["HEIGHT"])["breeding_dataset"]
    assert (configured.traits, list(configured.secondary_observations)) == (["yield"], ["height"])
    with pytest.raises(InputError, match="none is left"):
        run_in_memory(pipeline, inputs, secondary_traits=dataset.traits)
    with pytest.raises(InputError, match="secondary_traits"):
        run_in_memory(pipeline, inputs, secondary_traits=["weight"])
