from dataclasses import replace

import numpy as np
import pytest

from benchmarks.in_memory import ingest
from fieldcast.cache import ComputationCache
from fieldcast.config.design import DesignOptions
from fieldcast.data.simulation import simulate
from fieldcast.models.base import FitContext, TrainingData
from fieldcast.models.registry import MODELS
from fieldcast.models.training import create_training_data
from fieldcast.preprocessing.observations import hold_out_cells
from fieldcast.trial_design.allocation import allocate_balanced, allocate_randomly
from fieldcast.trial_design.constraints import create_problem
from fieldcast.trial_design.plans import create_plans
from fieldcast.trial_design.reliability import DesignCovariances, ReliabilityEvaluator


def make_problem(dataset, **options):
    return create_problem(DesignOptions(**options), dataset.population.select(), dataset.environments.index)


@pytest.fixture(scope="module")
def dataset():
    simulation = simulate(families=5, family_size=16, markers=200, traits=1, seed=6)
    return ingest(simulation.genotypes, simulation.phenotypes)


def make_covariances(problem, sites):
    alike = DesignCovariances.from_defaults(problem.lines, 4)
    correlations = np.array([[1, -0.2, -0.2, 0], [-0.2, 1, 0.9, 0.6], [-0.2, 0.9, 1, 0.6], [0, 0.6, 0.6, 1]])
    sds = np.array([0.9, 0.6, 0.6, 0.3])
    unlike = replace(alike, genetic=correlations * np.outer(sds, sds), line_sds=sds / 3, errors=1.3 - sds)
    return {"alike": alike, "unlike": unlike}[sites]


def compute_dense_reliability(problem, covariances, plan_mask):
    """1 − PEV / prior from the records × records covariance, with a fixed mean for each site."""
    lines, options = problem.lines, problem.options
    centring = np.eye(len(lines)) - 1 / len(lines)
    kernel = centring @ covariances.kernel.compute_block(lines, lines, ComputationCache()) @ centring
    line_effects = np.outer(covariances.line_sds, covariances.line_sds)
    cells = np.kron(kernel, covariances.genetic) + np.kron(centring, line_effects)
    observed_indices = np.flatnonzero(problem.append_checks(plan_mask))
    line, site = np.divmod(observed_indices, 4)
    plots = np.where(line < problem.candidate_count, options.replicates, options.check_plots)
    inverse = np.linalg.inv(
        cells[np.ix_(observed_indices, observed_indices)] + np.diag(covariances.errors[site] / plots)
    )
    means = np.eye(4)[site]
    projection = inverse - inverse @ means @ np.linalg.solve(means.T @ inverse @ means, means.T @ inverse)
    averaging = np.kron(np.eye(len(lines)), np.full(4, 1 / 4))[: problem.candidate_count]
    with_records = averaging @ cells[:, observed_indices]
    return np.trace(with_records @ projection @ with_records.T) / np.trace(averaging @ cells @ averaging.T)


def convert_to_mask(problem, plan):
    plan_mask = np.zeros((len(problem.lines), len(problem.entry_counts)), dtype=bool)
    plan_mask[problem.lines.names.get_indexer(plan["line"]), problem.environments.get_indexer(plan["environment"])] = (
        True
    )
    return plan_mask[: problem.candidate_count]


@pytest.mark.parametrize("sites", ["alike", "unlike"])
@pytest.mark.parametrize(
    "options",
    [
        {"plots": 10},
        {"plots": 80},
        {"plots": 60, "replicates": 2},
        {"plots": 30, "checks": ["F01-001", "F02-001"]},
        {"plots": 12, "candidates": ["F03"], "checks": ["F01-001", "F02-001", "F04-001"], "check_plots": 1},
    ],
)
def test_expected_reliability_matches_the_dense_formula(dataset, sites, options):
    problem = make_problem(dataset, **options)
    covariances, plan_mask = make_covariances(problem, sites), allocate_randomly(problem, np.random.default_rng(1))
    expected = ReliabilityEvaluator(problem, covariances, seed=1).compute_reliability(plan_mask)
    assert expected == pytest.approx(compute_dense_reliability(problem, covariances, plan_mask), abs=0.015)


@pytest.mark.parametrize("sites", ["alike", "unlike"])
@pytest.mark.parametrize("plots", [10, 30])
def test_the_optimised_plan_beats_twenty_of_each_other_kind(dataset, sites, plots):
    problem, rng = make_problem(dataset, plots=plots), np.random.default_rng(2)
    covariances = make_covariances(problem, sites)
    best = convert_to_mask(problem, create_plans(problem, covariances, seed=1).plans.query("method == 'optimised'"))
    others = [method(problem, rng) for method in (allocate_balanced, allocate_randomly) for _ in range(20)]
    best, *others = (compute_dense_reliability(problem, covariances, plan_mask) for plan_mask in [best, *others])
    assert best > max(others)


def test_expected_reliability_is_realised_on_simulated_trials():
    """GBLUP, which is additive like the simulator, sees only the planned plots."""
    rows, columns = [], np.arange(4)
    for seed in range(4):
        simulation = simulate(families=8, family_size=20, markers=300, seed=seed)
        dataset = ingest(simulation.genotypes, simulation.phenotypes)
        problem = make_problem(dataset, plots=60)
        plan_mask = allocate_balanced(problem, np.random.default_rng(seed))
        for trait, table in dataset.observations_by_trait.items():
            truth = simulation.genetic_values[trait].to_numpy().reshape(4, -1).T
            data = TrainingData(
                dataset.population, dataset.environments, hold_out_cells(dataset, trait, columns, ~plan_mask)
            )
            context = FitContext(seed, pool_indices=problem.lines.indices, prediction_mask=~plan_mask)
            prediction, _ = MODELS["GBLUP"].fit_predict(data, context, problem.lines)
            realised = 1 - np.mean(truth - prediction.predicted, axis=1).var() / truth.mean(axis=1).var()
            errors = np.var(table.values - truth, axis=0)
            true = replace(DesignCovariances.from_defaults(problem.lines, 4), genetic=np.cov(truth.T), errors=errors)
            fit = MODELS["Auto"].fit(create_training_data(dataset, trait), FitContext(seed, draw_count=2))
            learned = DesignCovariances.from_fit(fit, columns)
            rows.append(
                [
                    realised,
                    *(
                        ReliabilityEvaluator(problem, each, seed).compute_reliability(plan_mask)
                        for each in (true, learned)
                    ),
                ]
            )
    realised, from_true_covariances, from_learned_covariances = np.mean(rows, axis=0)
    assert from_true_covariances == pytest.approx(realised, abs=0.04)
    # Auto allows for effects that do not add up, so with its covariances a plan may promise less.
    assert realised - 0.15 < from_learned_covariances < realised + 0.04
