"""The mating plan for a table of predicted crosses, and its gain against its diversity."""

import math

import numpy as np
import pandas as pd

from fieldcast.config.cross import CrossOptions
from fieldcast.errors import InputError
from fieldcast.solvers.mating import MatingProblem, maximise_merit, refine_plan, trace_frontier

DEFAULT_CROSS_COUNT = 10
# Time limit: the exchanges are linear in this number.
MAX_CROSS_COUNT = 500
FRONTIER_COLUMNS = ["coancestry", "usefulness", "mean", "parents", "chosen"]


def choose_crosses(
    crosses: pd.DataFrame, sign: int, coancestry: pd.DataFrame, options: CrossOptions
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the chosen rows of `crosses`, and a table of `FRONTIER_COLUMNS` with one row for each alternative plan.

    Args:
        crosses: One trait's rows from `predict_crosses`, the most useful first.
        sign: -1 if a lower usefulness is better, and otherwise 1.
        coancestry: parents × parents, indexed by name.
        options: The size of the plan and its limits.

    Raises:
        InputError: No plan meets the limits.
    """
    count = options.count or DEFAULT_CROSS_COUNT
    if count > MAX_CROSS_COUNT:
        raise InputError(f"cross.count is {count:,}, and the limit is {MAX_CROSS_COUNT}. Lower it.")
    parent_indices = np.array([coancestry.index.get_indexer(crosses[key]) for key in ("female", "male")])
    merits = sign * crosses["usefulness"].to_numpy()
    problem = MatingProblem(merits, parent_indices, coancestry.to_numpy(), count, options.max_per_parent or 2 * count)
    plan = maximise_merit(problem)
    if len(plan) < (options.count or 1):
        cause = f"cross.max_per_parent={options.max_per_parent} allows" if len(plan) < len(crosses) else "there are"
        raise InputError(f"cross.count is {count}, but {cause} only {len(plan)} crosses. Lower it, or add parents.")
    frontier = trace_frontier(problem, plan)
    if options.max_coancestry is not None:
        refined = refine_plan(problem, frontier, options.max_coancestry)
        if refined is None:
            lowest = math.ceil(1000 * problem.compute_group_coancestry(frontier[-1])) / 1000
            raise InputError(
                f"cross.max_coancestry is {options.max_coancestry:g}, but the lowest coancestry found for "
                f"{len(plan)} crosses is {lowest:g}. Raise the limit or cross.count, or add less related parents."
            )
        plan = refined
    rows = [
        (
            problem.compute_group_coancestry(item),
            *crosses[["usefulness", "mean"]].take(item).mean(),
            np.count_nonzero(problem.count_uses(item)),
            item is plan,
        )
        for item in [plan, *(other for other in frontier if other is not plan)]
    ]
    table = pd.DataFrame(rows, columns=FRONTIER_COLUMNS).sort_values("coancestry", ascending=False, ignore_index=True)
    return crosses.take(np.sort(plan)).reset_index(drop=True), table
