from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import optimize
from scipy.sparse.csgraph import connected_components

from benchmarks.in_memory import ingest
from fieldcast.config.design import DesignOptions
from fieldcast.data.simulation import simulate
from fieldcast.errors import InputError
from fieldcast.trial_design.allocation import allocate_balanced, allocate_randomly, assign_sites
from fieldcast.trial_design.constraints import create_problem
from fieldcast.trial_design.exchange import exchange_lines
from fieldcast.trial_design.field_book import create_field_book
from fieldcast.trial_design.merit_posterior import MeritPosterior
from fieldcast.trial_design.plans import create_plans
from fieldcast.trial_design.reliability import DesignCovariances, ReliabilityEvaluator
from fieldcast.trial_design.selection_gain import SelectionObjective, choose_site_counts


@cache
def load_population():
    simulation = simulate(families=3, family_size=20, markers=120, traits=1, seed=5)
    return ingest(simulation.genotypes, simulation.phenotypes).population


def make_problem(lines=60, known=("A", "B", "C"), **options):
    return create_problem(DesignOptions(**options), load_population().select(np.arange(lines)), known)


def make_default_plans(problem, seed=1):
    return create_plans(problem, DesignCovariances.from_defaults(problem.lines, len(problem.entry_counts)), seed)


def make_field_book(plan, problem, seed):
    sites = pd.DataFrame({"location": problem.environments, "year": 2030, "region": ""}, problem.environments)
    return create_field_book(plan, sites, problem.options, seed)


def is_connected(plan_mask):
    return connected_components(plan_mask.T.astype(int) @ plan_mask)[0] == 1


def is_feasible(candidates, entries, min_sites, max_sites, has_checks):
    """By linear programming, whose vertices are integral here. A graph needs one edge less than its nodes."""
    sites = len(entries)
    if max(entries) > candidates or min_sites > max_sites:
        return False
    if sites > 1 and not has_checks and (max_sites < 2 or (min_sites > 0 and sum(entries) < candidates + sites - 1)):
        return False
    site_constraint = optimize.LinearConstraint(np.tile(np.eye(sites), candidates), entries, entries)
    line_constraint = optimize.LinearConstraint(np.repeat(np.eye(candidates), sites, axis=1), min_sites, max_sites)
    return optimize.milp(
        np.zeros(candidates * sites), constraints=[site_constraint, line_constraint], bounds=(0, 1)
    ).success


@st.composite
def draw_tight_constraints(draw):
    """Few lines, with limits on or beside what the plots allow."""
    candidates = draw(st.integers(2, 12))
    entries = draw(st.lists(st.integers(2, draw(st.integers(2, candidates + 1))), min_size=1, max_size=8))
    min_sites = max(sum(entries) // candidates + draw(st.sampled_from([0, 0, 0, -1, -9, 1])), 0)
    max_sites = max(-(-sum(entries) // candidates) + draw(st.sampled_from([0, 0, 0, 1, 9, -1])), 1)
    return candidates, entries, min_sites, max_sites, draw(st.sampled_from([0, 0, 0, 2]))


@settings(max_examples=200)
@given(draw_tight_constraints(), st.integers(0, 99))
@example((4, [2] * 6, 3, 3, 0), 0)
@example((7, [2] * 6, 1, 2, 0), 0)
@example((12, [2, 2, 2], 0, 2, 0), 0)
def test_every_plan_satisfies_the_constraints_and_only_infeasible_problems_are_rejected(case, seed):
    candidates, entries, min_sites, max_sites, checks = case
    options = {
        "plots": {f"S{site}": count + 2 * checks for site, count in enumerate(entries)},
        "checks": list(load_population().names[:checks]),
        "min_per_line": min_sites,
        "max_per_line": max_sites,
    }
    if not is_feasible(candidates, entries, min_sites, max_sites, checks):
        with pytest.raises(InputError, match=r"^design\.(plots|min_per_line|max_per_line) "):
            make_problem(candidates + checks, **options)
        return
    problem, rng = make_problem(candidates + checks, **options), np.random.default_rng(seed)
    evaluator = ReliabilityEvaluator(problem, DesignCovariances.from_defaults(problem.lines, len(entries)), seed)
    balanced = allocate_balanced(problem, rng)
    line_count = len(problem.lines)
    posterior = MeritPosterior(
        rng.normal(size=line_count), rng.normal(size=(line_count, 2)), rng.random(line_count), 1, 1
    )
    objective = SelectionObjective("yield", posterior, np.arange(line_count) < candidates, 1, 0)
    for plan_mask in (
        balanced,
        allocate_randomly(problem, rng),
        exchange_lines(problem, evaluator, balanced, rng),
        assign_sites(problem, choose_site_counts(problem, objective)[0], rng),
    ):
        assert plan_mask.sum(axis=0).tolist() == entries
        assert min_sites <= plan_mask.sum(axis=1).min() <= plan_mask.sum(axis=1).max() <= max_sites
        assert checks or is_connected(plan_mask)
    assert np.ptp(balanced.sum(axis=1)[balanced.any(axis=1)]) <= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plots": 61}, "design.plots asks for 61 candidates in 'A', and there are 60"),
        ({"plots": 3, "checks": ["F01-001"]}, "design.plots leaves room for fewer than 2"),
        ({"plots": 21, "replicates": 2}, "design.plots of 21 in 'A'.*design.replicates of 2. Ask for 20 or 22"),
        ({"plots": 20, "replicates": 4, "checks": ["F01-001"]}, "beside the checks.*Ask for 18 or 22"),
        ({"plots": 50, "max_per_line": 2}, "design.max_per_line allows 2"),
        ({"plots": 10, "max_per_line": 1}, "design.max_per_line of 1 leaves the sites unconnected"),
        ({"plots": 20, "min_per_line": 1}, "design.min_per_line of 1 needs 62"),
        ({"min_per_line": 4}, "design.min_per_line is 4"),
        ({"checks": ["F01-01"]}, "design.checks names 'F01-01'.*Did you mean"),
        ({"candidates": ["F09"]}, "design.candidates names 'F09'"),
        ({"candidates": ["F01-001"]}, "at least 2 candidates"),
        ({"plots": {"A": 9}, "environments": ["A", "B"]}, "differ in 'B'"),
        ({"known": ()}, "Name the sites with design.environments"),
    ],
)
def test_an_infeasible_problem_names_the_constraint(options, message):
    with pytest.raises(InputError, match=message):
        make_problem(**options)


def test_candidates_are_named_by_line_or_family():
    plans = make_default_plans(
        make_problem(plots=12, candidates=["F02", "F03-004"], checks=["F01-001"], min_per_line=1)
    ).plans
    for _, plan in plans.groupby("method"):
        assert set(plan.loc[~plan["check"], "line"]) == {*load_population().names[20:40], "F03-004"}
        assert plan.loc[plan["check"], ["environment", "line"]].to_numpy().tolist() == [[s, "F01-001"] for s in "ABC"]


def test_reliability_grows_with_the_budget_and_plans_repeat_with_the_seed():
    problem = make_problem(plots=20)
    result = make_default_plans(problem)
    by_budget = result.budgets.pivot(index="plots", columns="method", values="reliability")
    assert by_budget.index.tolist() == [15, 30, 60, 90, 120]
    assert (by_budget.diff().dropna() > 0).all(axis=None)
    assert set(result.budgets.loc[result.budgets["requested"], "plots"]) == {60}
    pd.testing.assert_frame_equal(result.plans, make_default_plans(problem).plans)
    assert not result.plans.equals(make_default_plans(problem, seed=2).plans)


@pytest.mark.parametrize(("replicates", "check_plots"), [(1, 4), (2, 2), (2, 3), (3, 1)])
def test_the_field_book_can_be_planted(replicates, check_plots):
    plots = {site: entries * replicates + 2 * check_plots for site, entries in {"A": 32, "B": 17}.items()}
    checks = ["F01-001", "F02-001"]
    problem = make_problem(plots=plots, checks=checks, replicates=replicates, check_plots=check_plots, block_size=10)
    plan = make_default_plans(problem).plans.query("method == 'optimised'")
    book = make_field_book(plan, problem, seed=1)
    for site, field in book.groupby("environment"):
        planned = plan[plan["environment"] == site].set_index("line")
        assert field["plot"].tolist() == list(range(1, plots[site] + 1))
        assert field["line"].value_counts().to_dict() == planned["plots"].to_dict()
        assert field.set_index(["replicate", "block"]).index.is_monotonic_increasing
        assert np.ptp(field.groupby("replicate").size()) <= 1
        for _, replicate in field.groupby("replicate"):
            assert sorted(replicate.loc[~replicate["check"], "line"]) == sorted(planned.index[~planned["check"]])
            blocks = replicate.groupby("block")["check"].agg(["size", "sum"])
            assert np.ptp(blocks, axis=0).max() <= 1
            assert blocks["size"].between(7, 13).all()
    assert book["line"].tolist() != make_field_book(plan, problem, seed=2)["line"].tolist()


def test_plot_positions_are_uniform():
    problem = make_problem(known=["A"], plots=12, checks=["F01-001"], block_size=4)
    plan = make_default_plans(problem).plans.query("method == 'random'")
    books = pd.concat(make_field_book(plan, problem, seed) for seed in range(100))
    np.testing.assert_allclose(books.groupby("line")["plot"].mean(), 6.5, atol=1.2)


@pytest.mark.parametrize("width", [None, 1, 7, 99])
def test_plots_have_unique_ids_and_follow_a_serpentine_path(width):
    problem = make_problem(plots={"A/B": 30, "a b": 12, "=小麦": 5}, field_width=width)
    book = make_field_book(make_default_plans(problem).plans.query("method == 'random'"), problem, seed=1)
    assert book["plot_id"].str.casefold().is_unique
    assert book["plot_id"].str.fullmatch(r"[^\s/=]+_2030_\d\d").all()
    for _, field in book.groupby("environment"):
        assert field["column"].max() == min(width or np.ceil(np.sqrt(len(field))), len(field))
        assert not field.duplicated(["row", "column"]).any()
        assert (field[["row", "column"]].diff().dropna().abs().sum(axis=1) == 1).all()


@pytest.mark.parametrize(("replicates", "expected"), [(1, {1: 30, 2: 10}), (2, {2: 16, 3: 6})])
def test_partial_replication_fills_the_plots_and_separates_a_lines_plots(replicates, expected):
    options = {"replicates": replicates, "replicated_fraction": 0.25 + 0.05 * (replicates - 1), "block_size": 9}
    problem = make_problem(plots=54, checks=["F01-001"], check_plots=4, **options)
    for _, plan in make_default_plans(problem).plans.groupby("method"):
        book = make_field_book(plan, problem, seed=1)
        for _, field in book.groupby("environment"):
            assert field.loc[~field["check"], "line"].value_counts().value_counts().to_dict() == expected
            assert not field.duplicated(["line", "replicate", "block"]).any()
