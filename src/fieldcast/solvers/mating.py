"""The choice of crosses that maximise total merit under limits on coancestry and on each parent's use.

    maximise Σ u_c x_c   subject to   Σ x_c = N,   n = A x ≤ max_per_parent,   nᵀ K n / (2N)² ≤ limit,   x binary

A is the parents × crosses incidence matrix, and K the coancestry matrix: optimum contribution selection (Meuwissen
1997, Journal of Animal Science 75, 934–940), with the contributions n made by whole crosses.

HiGHS solves the problem without the quadratic constraint exactly. Exchanges under an increasing penalty on coancestry
then trace the frontier over all crosses. For a given limit, HiGHS solves an outer approximation of the
quadratic constraint on a shortlist (Duran and Grossmann 1986, Mathematical Programming 36, 307–339), and exchanges
within the exact limit improve its solutions. That plan is feasible, but not proven to be the best.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # Its submodule optimize is slow to import, and loads on first use.
from scipy import sparse

# Penalties on coancestry, in SDs of merit. They range from almost no effect to almost no weight on merit.
_RELATIVE_PENALTIES = np.geomspace(0.25, 4096, 29)
_MAX_EXCHANGE_SWEEPS = 20
# Size limits on the integer programmes. The node limit, unlike a time limit, keeps the result reproducible.
_MAX_SHORTLIST_SIZE, _MAX_REFINED_CROSSES, _MAX_NODES, _MAX_CUTS = 20_000, 100, 20, 5
_RELATIVE_GAP = 1e-3


@dataclass(frozen=True, eq=False)
class MatingProblem:
    """The candidates and the linear constraints. A plan is an array of cross indices.

    Attributes:
        merits: Of each cross, where higher is better.
        parent_indices: 2 × crosses.
        coancestry: parents × parents.
        cross_count: The number of crosses in a plan.
        max_per_parent: The limit on each parent's use.
    """

    merits: np.ndarray
    parent_indices: np.ndarray
    coancestry: np.ndarray
    cross_count: int
    max_per_parent: int

    def count_uses(self, plan: np.ndarray) -> np.ndarray:
        """Return how often `plan` uses each parent."""
        return np.bincount(self.parent_indices[:, plan].ravel(), minlength=len(self.coancestry))

    def compute_group_coancestry(self, plan: np.ndarray) -> float:
        """Return the mean coancestry of the parents of `plan`, each weighted by its use and paired with itself too."""
        parents = self.parent_indices[:, plan].ravel()
        return float(self.coancestry[np.ix_(parents, parents)].mean())

    @cached_property
    def standardised_merits(self) -> np.ndarray:
        """`merits` with mean 0 and SD 1, so that the solvers' tolerances do not depend on the units."""
        return (self.merits - self.merits.mean()) / (self.merits.std() or 1)

    def create_incidence(self, crosses: np.ndarray) -> sparse.csr_array:
        """Return parents × `crosses`, the number of times that each cross uses each parent."""
        cells = self.parent_indices[:, crosses].ravel(), np.tile(np.arange(len(crosses)), 2)
        return sparse.csr_array((np.ones(2 * len(crosses)), cells), shape=(len(self.coancestry), len(crosses)))


def maximise_merit(problem: MatingProblem) -> np.ndarray:
    """Return the best plan without a limit on coancestry. It is shorter than `cross_count` if no full plan exists."""
    order = np.argsort(-problem.merits, kind="stable")
    if problem.count_uses(order[: problem.cross_count]).max() <= problem.max_per_parent:
        return order[: problem.cross_count]
    # If one parent has more than 3N better crosses, one of them has a free partner and is not in the plan.
    parents = problem.parent_indices[:, order].T.ravel()
    by_parent = np.argsort(parents, kind="stable")
    ranks = np.empty(len(parents), dtype=int)
    ranks[by_parent] = np.arange(len(parents)) - np.searchsorted(parents[by_parent], parents[by_parent])
    crosses = order[ranks.reshape(-1, 2).max(axis=1) <= 3 * problem.cross_count]
    crosses = crosses[: max(_MAX_SHORTLIST_SIZE, 12 * problem.cross_count**2 // problem.max_per_parent)]
    constraints = [
        scipy.optimize.LinearConstraint(problem.create_incidence(crosses), ub=problem.max_per_parent),
        scipy.optimize.LinearConstraint(np.ones(len(crosses)), ub=problem.cross_count),
    ]
    # The constant makes one more cross worth more than any difference in merit.
    merits = problem.standardised_merits[crosses]
    gains = merits - merits.min() + problem.cross_count * np.ptp(merits) + 1
    result = scipy.optimize.milp(
        -gains, constraints=constraints, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 0}
    )
    return crosses[result.x > 0.5]


def trace_frontier(problem: MatingProblem, best_plan: np.ndarray) -> list[np.ndarray]:
    """Return plans of decreasing coancestry and merit, starting with `best_plan` from `maximise_merit`."""
    plans, plan = [best_plan], best_plan
    for penalty in _RELATIVE_PENALTIES:
        plan = _exchange_crosses(problem, plan, penalty)
        if problem.compute_group_coancestry(plan) < problem.compute_group_coancestry(plans[-1]) - 1e-9:
            plans.append(plan)
    return plans


def refine_plan(problem: MatingProblem, frontier: list[np.ndarray], max_coancestry: float) -> np.ndarray | None:
    """Return the best plan found whose coancestry is at most `max_coancestry`, or None if `frontier` has none."""
    coancestries = np.array([problem.compute_group_coancestry(plan) for plan in frontier])
    if coancestries[-1] > max_coancestry:
        return None
    if not (index := int(np.argmax(coancestries <= max_coancestry))):
        return frontier[0]
    # Shortlist the crosses by their reduced merit, with the frontier's slope as the price of coancestry.
    infeasible, feasible = frontier[index - 1], frontier[index]
    price = (problem.merits[infeasible].mean() - problem.merits[feasible].mean()) / (
        coancestries[index - 1] - coancestries[index]
    )
    costs = price * problem.coancestry @ problem.count_uses(feasible) / (2 * len(feasible))
    reduced_merits = problem.merits - costs[problem.parent_indices].sum(axis=0)
    crosses = np.union1d(np.r_[infeasible, feasible], np.argsort(-reduced_merits, kind="stable")[:_MAX_REFINED_CROSSES])
    visited = [infeasible, feasible]
    for _ in range(_MAX_CUTS):
        if (plan := _solve_outer_approximation(problem, crosses, visited, max_coancestry)) is None:
            break
        visited.append(plan)
        if problem.compute_group_coancestry(plan) <= max_coancestry:
            break
    plans = [_exchange_crosses(problem, plan, 0, max_coancestry) for plan in visited]
    feasible_plans = [plan for plan in plans if problem.compute_group_coancestry(plan) <= max_coancestry]
    return max([feasible, *feasible_plans], key=lambda plan: problem.merits[plan].sum())


def _exchange_crosses(problem: MatingProblem, start: np.ndarray, penalty: float, limit: float = np.inf) -> np.ndarray:
    """Maximise mean merit − `penalty` × coancestry by replacing one cross at a time with the best other.

    No exchange leads to a coancestry above `limit`, and one that leads from above it to below it is always made.
    """
    (females, males), coancestry, plan = problem.parent_indices, problem.coancestry, start.copy()
    own_terms = coancestry.diagonal()[females] + coancestry.diagonal()[males] + 2 * coancestry[females, males]
    selfings, uses = np.flatnonzero(females == males), problem.count_uses(plan)
    for _ in range(_MAX_EXCHANGE_SWEEPS):
        previous = plan.copy()
        for slot, cross in enumerate(previous):
            np.subtract.at(uses, problem.parent_indices[:, cross], 1)
            used = np.flatnonzero(uses)
            products = uses[used] @ coancestry[used]
            costs = np.where(uses < problem.max_per_parent, 2 * products, np.inf)
            # nᵀKn with each cross in this slot.
            totals = own_terms + (costs + products @ uses)[females] + costs[males]
            totals[selfings[uses[females[selfings]] + 2 > problem.max_per_parent]] = np.inf
            is_allowed = totals < limit * (2 * len(plan)) ** 2
            gains = (
                problem.standardised_merits - penalty / (4 * len(plan)) * totals
                if penalty
                else problem.standardised_merits
            )
            gains = np.where(is_allowed, gains, -np.inf)
            current = gains[cross]
            gains[plan] = -np.inf
            if gains[best := gains.argmax()] > current + 1e-12:
                plan[slot] = best
            np.add.at(uses, problem.parent_indices[:, plan[slot]], 1)
        if np.array_equal(plan, previous):
            break
    return plan


def _solve_outer_approximation(
    problem: MatingProblem, crosses: np.ndarray, visited: list[np.ndarray], limit: float
) -> np.ndarray | None:
    """Solve over `crosses`, with the convex nᵀKn replaced by its tangent planes at the `visited` plans."""
    incidence, uses = problem.create_incidence(crosses), np.array([problem.count_uses(plan) for plan in visited])
    gradients, count = 2 * uses @ problem.coancestry, len(visited[0])
    constraints = [
        scipy.optimize.LinearConstraint(
            gradients @ incidence, ub=limit * (2 * count) ** 2 + np.vecdot(gradients, uses) / 2
        ),
        scipy.optimize.LinearConstraint(incidence, ub=problem.max_per_parent),
        scipy.optimize.LinearConstraint(np.ones(len(crosses)), count, count),
    ]
    options = {"node_limit": _MAX_NODES, "mip_rel_gap": _RELATIVE_GAP}
    merits = problem.standardised_merits[crosses]
    result = scipy.optimize.milp(-merits, constraints=constraints, integrality=1, bounds=(0, 1), options=options)
    return None if result.x is None else crosses[result.x > 0.5]
