from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.solvers.mating import MatingProblem, maximise_merit, refine_plan, trace_frontier


def create_problem(seed, parent_count=7, cross_count=3, max_per_parent=6):
    rng = np.random.default_rng(seed)
    dosages = rng.normal(size=(parent_count, 12)) + rng.normal(size=(3, 12))[rng.integers(0, 3, parent_count)]
    pairs = np.array(np.triu_indices(parent_count, 1))
    merits = (dosages @ rng.normal(size=12))[pairs].mean(axis=0) + rng.random(pairs.shape[1])
    return MatingProblem(merits, pairs, dosages @ dosages.T / 24, cross_count, max_per_parent)


def enumerate_plans(problem):
    plans = map(np.array, combinations(range(len(problem.merits)), problem.cross_count))
    return [plan for plan in plans if problem.count_uses(plan).max() <= problem.max_per_parent]


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_without_a_coancestry_limit_the_plan_is_the_best_of_all(seed, max_per_parent):
    problem = create_problem(seed, max_per_parent=max_per_parent)
    expected = max(problem.merits[plan].sum() for plan in enumerate_plans(problem))
    assert problem.merits[maximise_merit(problem)].sum() == pytest.approx(expected)


def test_under_a_limit_the_plan_is_feasible_and_close_to_the_best_of_all():
    losses = []
    for seed in range(20):
        problem = create_problem(seed, max_per_parent=2 + seed % 2)
        plans = enumerate_plans(problem)
        coancestries = np.array([problem.compute_group_coancestry(plan) for plan in plans])
        merits, limit = np.array([problem.merits[plan].mean() for plan in plans]), np.quantile(coancestries, 0.3)
        plan = refine_plan(problem, trace_frontier(problem, maximise_merit(problem)), limit)
        assert len(set(plan)) == 3
        assert problem.count_uses(plan).max() <= problem.max_per_parent
        assert problem.compute_group_coancestry(plan) <= limit
        losses.append((merits[coancestries <= limit].max() - problem.merits[plan].mean()) / problem.merits.std())
    assert np.mean(losses) < 0.01
    assert max(losses) < 0.1


def test_the_frontier_trades_merit_for_diversity_and_an_unreachable_limit_gives_no_plan():
    problem = create_problem(1, parent_count=40, cross_count=8, max_per_parent=3)
    frontier = trace_frontier(problem, maximise_merit(problem))
    coancestries = [problem.compute_group_coancestry(plan) for plan in frontier]
    assert len(frontier) > 4
    assert (np.diff(coancestries) < 0).all()
    assert (np.diff([problem.merits[plan].sum() for plan in frontier]) < 0).all()
    assert all(problem.count_uses(plan).max() <= 3 and len(set(plan)) == 8 for plan in frontier)
    assert refine_plan(problem, frontier, coancestries[-1] - 1e-6) is None


def test_a_plan_is_shorter_if_the_parents_cannot_make_enough_crosses():
    assert len(maximise_merit(create_problem(0, cross_count=5, max_per_parent=1))) == 3
