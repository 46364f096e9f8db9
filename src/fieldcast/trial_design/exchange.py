"""An exchange algorithm (Fedorov 1972) on a quadratic approximation of the summed prediction error variance."""

import numba
import numpy as np

from fieldcast.trial_design.constraints import DesignProblem
from fieldcast.trial_design.links import find_linking_plots
from fieldcast.trial_design.reliability import ReliabilityEvaluator

# Time limit. Later sweeps make few exchanges.
_MAX_SWEEPS = 8


def exchange_lines(
    problem: DesignProblem, evaluator: ReliabilityEvaluator, start: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Exchange lines while that lowers the candidates' summed prediction error variance.

    Args:
        problem: The constraints.
        evaluator: Gives the objective.
        start: A feasible plan.
        rng: Samples the linking plots.
    """
    plan_mask = start.copy()
    linear_gains, line_hessian, site_hessian, site_similarity = evaluator.compute_quadratic_approximation(
        plan_mask.mean()
    )
    centred_plan = (plan_mask - plan_mask.mean(axis=0)).astype(np.float32)
    site_gradient = np.ascontiguousarray((site_hessian @ centred_plan @ site_similarity).T)
    line_gradient = line_hessian @ centred_plan.sum(axis=1) - linear_gains.astype(float) / 2
    limits = problem.options.min_per_line, problem.max_sites_per_line
    for sweep in range(_MAX_SWEEPS):
        # The linking plots are sampled again for each sweep, so that no plot is fixed permanently.
        fixed_mask = find_linking_plots(problem, plan_mask, rng)
        if not _run_sweep(
            plan_mask,
            fixed_mask,
            line_gradient,
            site_gradient,
            line_hessian,
            site_hessian,
            site_similarity,
            limits,
            sweep,
        ):
            break
    return plan_mask


@numba.njit(cache=True, nogil=True)
def _run_sweep(
    plan_mask: np.ndarray,
    fixed_mask: np.ndarray,
    line_gradient: np.ndarray,
    site_gradient: np.ndarray,
    line_hessian: np.ndarray,
    site_hessian: np.ndarray,
    site_similarity: np.ndarray,
    limits: tuple[int, int],
    sweep: int,
) -> int:
    """Replace each plot's line by the best other line, or swap it with another site's. Return the number of moves.

    `line_gradient` and `site_gradient` are half the objective's gradient, and are updated in place.
    """
    line_count, site_count = plan_mask.shape
    sites_per_line, move_count = plan_mask.sum(axis=1), 0
    line_diagonal, site_diagonal = np.diag(line_hessian).copy(), np.diag(site_hessian).copy()
    for line in range(line_count):
        for site in range(site_count):
            if not plan_mask[line, site] or fixed_mask[line, site]:
                continue
            swap_site = (site + 1 + (line + sweep) % max(site_count - 1, 1)) % site_count
            site_distance = (
                site_similarity[site, site]
                + site_similarity[swap_site, swap_site]
                - 2 * site_similarity[site, swap_site]
            )
            best_change, replacement, is_swap = -1e-6 * line_diagonal[line], -1, False
            for other in range(line_count):
                if plan_mask[other, site]:
                    continue
                gradient_change = site_gradient[site, other] - site_gradient[site, line]
                site_curvature = (site_diagonal[line] + site_diagonal[other]) / 2 - site_hessian[line, other]
                if sites_per_line[line] > limits[0] and sites_per_line[other] < limits[1]:
                    line_curvature = (line_diagonal[line] + line_diagonal[other]) / 2 - line_hessian[line, other]
                    change = (
                        line_gradient[other]
                        - line_gradient[line]
                        + line_curvature
                        + gradient_change
                        + site_similarity[site, site] * site_curvature
                    )
                    if change < best_change:
                        best_change, replacement, is_swap = change, other, False
                if plan_mask[other, swap_site] and not fixed_mask[other, swap_site] and not plan_mask[line, swap_site]:
                    change = (
                        gradient_change
                        + site_gradient[swap_site, line]
                        - site_gradient[swap_site, other]
                        + site_distance * site_curvature
                    )
                    if change < best_change:
                        best_change, replacement, is_swap = change, other, True
            if replacement < 0:
                continue
            move_count += 1
            plan_mask[line, site], plan_mask[replacement, site] = False, True
            if is_swap:
                plan_mask[line, swap_site], plan_mask[replacement, swap_site] = True, False
            else:
                sites_per_line[line] -= 1
                sites_per_line[replacement] += 1
                line_gradient += line_hessian[replacement] - line_hessian[line]
            difference = site_hessian[replacement] - site_hessian[line]
            for site_index in range(site_count):
                weight, row = (
                    site_similarity[site_index, site] - is_swap * site_similarity[site_index, swap_site],
                    site_gradient[site_index],
                )
                for other in range(line_count):
                    row[other] += weight * difference[other]
    return move_count
