"""The plans of all methods for a problem, and what each would give at several budgets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fieldcast.arrays import concatenate_with_key
from fieldcast.solvers.threads import limit_threads_for_size
from fieldcast.trial_design.allocation import allocate_balanced, allocate_randomly, assign_sites, count_plots
from fieldcast.trial_design.constraints import DesignProblem
from fieldcast.trial_design.exchange import exchange_lines
from fieldcast.trial_design.reliability import MAX_SIMULATED_CELLS, DesignCovariances, ReliabilityEvaluator
from fieldcast.trial_design.selection_gain import SelectionObjective, choose_site_counts

_BUDGET_FACTORS = (0.25, 0.5, 1.0, 1.5, 2.0)


@dataclass(frozen=True, eq=False)
class Plans:
    """The result of `create_plans`.

    Attributes:
        plans: Every method's plan for the requested budget.
        budgets: Each method's `reliability` and `expected_gain` at each budget. The gain is NaN without an objective.
    """

    plans: pd.DataFrame
    budgets: pd.DataFrame


@dataclass(frozen=True, eq=False)
class _ScoredPlan:
    plot_counts: np.ndarray
    reliability: float
    expected_gain: float


def create_plans(
    problem: DesignProblem,
    covariances: DesignCovariances,
    seed: int,
    objective: SelectionObjective | None = None,
    budget_factors: Sequence[float] = _BUDGET_FACTORS,
) -> Plans:
    """Plan by every method and at several budgets.

    Args:
        problem: The constraints.
        covariances: Of the planned plots.
        seed: Of all random choices.
        objective: What the optimised plan maximises. Unset: the reliability of the candidates' means.
        budget_factors: The budgets as multiples of the requested one. They must include 1.
    """
    scaled_problems = [scaled for scaled in map(problem.scale_entries, budget_factors) if not scaled.find_conflict()]
    tables, rows = {}, []
    with limit_threads_for_size(problem.candidate_count):
        # With an objective, reliability decides nothing, so a quarter of the draws is enough.
        evaluator = ReliabilityEvaluator(problem, covariances, seed, MAX_SIMULATED_CELLS // (4 if objective else 1))
        for total, scaled in {scaled.entry_counts.sum(): scaled for scaled in scaled_problems}.items():
            is_requested, sizes = total == problem.entry_counts.sum(), scaled.plot_counts
            for method, plan in _compare_methods(scaled, evaluator, objective, seed).items():
                rows.append((method, sizes.sum(), sizes.mean(), plan.reliability, is_requested, plan.expected_gain))
                if is_requested:
                    tables[method] = _tabulate_plan(scaled, plan.plot_counts)
    columns = ["method", "plots", "plots_per_environment", "reliability", "requested", "expected_gain"]
    return Plans(concatenate_with_key(tables, "method"), pd.DataFrame(rows, columns=columns))


def _compare_methods(
    problem: DesignProblem, evaluator: ReliabilityEvaluator, objective: SelectionObjective | None, seed: int
) -> dict[str, _ScoredPlan]:
    rng = np.random.default_rng(seed)

    def score_plan(plan_mask: np.ndarray, priorities: np.ndarray | None = None) -> _ScoredPlan:
        plot_counts = count_plots(problem, plan_mask, np.random.default_rng(seed), priorities)
        gain = objective.simulate_gain(plot_counts, seed) if objective else np.nan
        return _ScoredPlan(plot_counts, evaluator.compute_reliability(plan_mask), gain)

    balanced = allocate_balanced(problem, rng)
    if objective:
        site_counts, priorities = choose_site_counts(problem, objective)
        optimised = score_plan(assign_sites(problem, site_counts, rng), priorities)
    else:
        optimised = score_plan(exchange_lines(problem, evaluator, balanced, rng))
    plans = {
        "optimised": optimised,
        "incomplete_block": score_plan(balanced),
        "random": score_plan(allocate_randomly(problem, rng)),
    }
    # Both optimisers follow an approximation, so another plan may score higher.
    best = max(plans.values(), key=lambda plan: plan.expected_gain if objective else plan.reliability)
    return plans | {"optimised": best}


def _tabulate_plan(problem: DesignProblem, plot_counts: np.ndarray) -> pd.DataFrame:
    site_indices, line_indices = np.nonzero(plot_counts.T)
    return pd.DataFrame(
        {
            "environment": problem.environments[site_indices],
            "line": problem.lines.names[line_indices],
            "family": problem.lines.families[line_indices],
            "check": line_indices >= problem.candidate_count,
            "plots": plot_counts[line_indices, site_indices],
        }
    )
