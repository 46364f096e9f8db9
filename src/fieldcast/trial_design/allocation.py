"""Allocations that need no markers. A plan is a mask of candidates × sites."""

import numpy as np

from fieldcast.trial_design.constraints import DesignProblem
from fieldcast.trial_design.links import connect_sites, find_linking_plots


def allocate_balanced(problem: DesignProblem, rng: np.random.Generator) -> np.ndarray:
    """Return a plan for `problem` whose lines differ by at most one site. `rng` breaks ties."""
    total_count = problem.entry_counts.sum()
    # Each link between sites takes a second plot of some line, which reduces the number of different lines.
    line_indices = rng.permutation(problem.candidate_count)[: total_count - problem.link_count]
    site_counts = np.bincount(np.resize(line_indices, total_count), minlength=problem.candidate_count)
    return assign_sites(problem, site_counts, rng)


def assign_sites(problem: DesignProblem, site_counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a connected plan for `problem` with each candidate at its feasible `site_counts`. `rng` breaks ties."""
    remaining_counts = site_counts.copy()
    plan_mask = np.zeros((problem.candidate_count, len(problem.entry_counts)), dtype=bool)
    # Assigning the lines with the most remaining plots first is always feasible (Ryser's construction).
    for site, entry_count in enumerate(problem.entry_counts):
        selected = np.argsort(rng.random(problem.candidate_count) - remaining_counts)[:entry_count]
        plan_mask[selected, site] = True
        remaining_counts[selected] -= 1
    if problem.link_count:
        connect_sites(plan_mask, rng)
    return plan_mask


def allocate_randomly(problem: DesignProblem, rng: np.random.Generator) -> np.ndarray:
    """Return a plan in which each site draws its candidates from `rng`, within the constraints of `problem`."""
    plan_mask = allocate_balanced(problem, rng)
    for site, entry_count in enumerate(problem.entry_counts):
        other_site_counts = plan_mask.sum(axis=1) - plan_mask[:, site]
        is_required = find_linking_plots(problem, plan_mask, rng)[:, site] | (
            other_site_counts < problem.options.min_per_line
        )
        is_at_limit = other_site_counts >= problem.max_sites_per_line
        priority = rng.random(problem.candidate_count) - is_required + is_at_limit
        plan_mask[:, site] = False
        plan_mask[np.argsort(priority)[:entry_count], site] = True
    return plan_mask


def count_plots(
    problem: DesignProblem, plan_mask: np.ndarray, rng: np.random.Generator, priorities: np.ndarray | None = None
) -> np.ndarray:
    """Return the number of plots of each line, checks included, at each site.

    Args:
        problem: Gives the replicates, and the extra plots of partial replication.
        plan_mask: The plan.
        rng: Breaks ties.
        priorities: The value of an extra plot of each candidate. Unset: equal, which spreads them evenly.
    """
    counts = plan_mask * problem.options.replicates
    values, extra_counts = np.ones(len(counts)) if priorities is None else priorities, np.zeros(len(counts))
    for site in np.flatnonzero(problem.extra_plot_counts):
        order = np.lexsort((rng.random(len(counts)), -values / (1 + extra_counts), ~plan_mask[:, site]))
        selected = order[: problem.extra_plot_counts[site]]
        counts[selected, site] += 1
        extra_counts[selected] += 1
    return np.pad(counts, ((0, problem.check_count), (0, 0)), constant_values=problem.options.check_plots)
