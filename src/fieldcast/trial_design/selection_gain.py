"""Allocation of plots that maximises the expected merit of the lines that will be selected after the harvest.

If line i has the predicted merit μᵢ, and the trial will change that prediction with an SD of sᵢ, the k selected lines
have an expected mean of about min over t of t + Σ E[(μᵢ + sᵢ Z − t)₊] / k (Rockafellar and Uryasev 2000). Plots are
added in batches where they raise this most, as in the knowledge gradient (Frazier, Powell and Dayanik 2009).
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy  # Its submodule optimize is slow to import, and loads on first use.
from scipy import special

from fieldcast.trial_design.constraints import DesignProblem
from fieldcast.trial_design.merit_posterior import MeritPosterior

# Time limit: the posterior is updated after each batch.
_BATCH_COUNT = 24
# A line can reach every site within this many batches.
_BATCHES_TO_FILL_LINE = 8
# Time limit on draws × lines, and its bounds. An expected gain has a standard error of about 1% of a genetic SD.
_MAX_SIMULATED_VALUES, _MIN_DRAW_COUNT, _MAX_DRAW_COUNT = 200_000, 50, 1000
# A convention: gains that differ by less than this fraction of the largest are ties, and go to the better line. Once
# the contenders are served, further plots then confirm the leaders instead of testing lines that have no chance.
_TIE_FRACTION = 0.1
_MIN_VARIANCE = 1e-30


@dataclass(frozen=True, eq=False)
class SelectionObjective:
    """The selection that follows a trial.

    Attributes:
        name: The trait, or the index.
        posterior: Of the lines of the design problem.
        is_eligible: A mask of those lines that can be selected.
        selection_count: The number of lines that will be selected.
        baseline: The candidates' mean predicted merit, from which gains are counted.
    """

    name: str
    posterior: MeritPosterior
    is_eligible: np.ndarray
    selection_count: int
    baseline: float

    def compute_current_gain(self) -> float:
        """Return the expected gain of selecting now, without a trial."""
        return self._compute_gain(self.posterior.means[:, None])

    def simulate_gain(self, plot_counts: np.ndarray, seed: int) -> float:
        """Return the expected gain after a trial with `plot_counts` (lines × sites), simulated with `seed`."""
        draw_count = int(np.clip(_MAX_SIMULATED_VALUES // len(plot_counts), _MIN_DRAW_COUNT, _MAX_DRAW_COUNT))
        updates = self.posterior.simulate_updates(plot_counts, draw_count, seed)
        # Antithetic draws cancel the linear part of the Monte Carlo error.
        return self._compute_gain(self.posterior.means[:, None] + np.hstack([updates, -updates]))

    def compute_marginal_gains(self, precisions: np.ndarray, added_precision: float) -> np.ndarray:
        """Return the gain from `added_precision` on each line, in a trial that already gives them `precisions`."""
        factors, measured, independent = self.posterior.condition_on_trial(precisions)
        resolved = np.maximum(self.posterior.variances - np.vecdot(factors, factors) - independent, 0)
        record_variances = np.vecdot(measured, measured) + independent + 1 / added_precision
        shared = np.vecdot(factors, measured)
        # The gain is not concave in sᵢ², so its slope is taken over the step that the line's own plots would make.
        steps = np.maximum((shared + independent) ** 2 / record_variances, _MIN_VARIANCE)
        before, after = np.sqrt(resolved + _MIN_VARIANCE), np.sqrt(resolved + steps)
        distances = np.abs(self.posterior.means - self._find_threshold(after))
        slopes = (_compute_expected_excess(distances, after) - _compute_expected_excess(distances, before)) / steps
        slopes *= self.is_eligible
        gains = np.vecdot(measured @ (factors.T @ (slopes[:, None] * factors)), measured)
        return (gains + slopes * independent * (2 * shared + independent)) / record_variances

    def _find_threshold(self, sds: np.ndarray) -> float:
        """Return the merit that `selection_count` lines are expected to exceed, if their predictions move by `sds`."""
        means, sds = self.posterior.means[self.is_eligible], sds[self.is_eligible]
        count, margin = min(self.selection_count, len(means) - 0.5), 10 * sds.max() + 1e-9 * (1 + np.abs(means).max())
        return scipy.optimize.brentq(
            lambda threshold: special.ndtr((means - threshold) / sds).sum() - count,
            means.min() - margin,
            means.max() + margin,
        )

    def _compute_gain(self, predictions: np.ndarray) -> float:
        top = np.partition(predictions[self.is_eligible], -self.selection_count, axis=0)[-self.selection_count :]
        return float(top.mean() - self.baseline)


def choose_site_counts(problem: DesignProblem, objective: SelectionObjective) -> tuple[np.ndarray, np.ndarray]:
    """Return each candidate's number of sites in `problem`, and its priority in `objective` for one more plot."""
    counter, site_count = _SiteCounter(problem), len(problem.environments)
    posterior, options = objective.posterior, problem.options
    entry_precision, check_precision = posterior.compute_precisions(
        np.array([options.mean_replicates, options.check_plots])
    )
    check_precisions = np.full(problem.check_count, site_count * check_precision)
    step = math.ceil(site_count / _BATCHES_TO_FILL_LINE)
    batch_size = math.ceil(counter.remaining_count / _BATCH_COUNT)
    merits = np.where(objective.is_eligible, posterior.means, -np.inf)[: problem.candidate_count]
    merit_quantiles, largest_gain = np.argsort(np.argsort(merits)) / len(merits), 0.0
    while True:
        precisions = np.append(counter.counts * entry_precision, check_precisions)
        gains = objective.compute_marginal_gains(precisions, step * entry_precision)[: problem.candidate_count]
        largest_gain = max(largest_gain, gains.max(), _MIN_VARIANCE)
        priorities = gains / largest_gain + _TIE_FRACTION * merit_quantiles
        if not counter.remaining_count:
            return counter.counts, priorities
        final_count = max(counter.remaining_count - batch_size, 0)
        for line in np.argsort(-priorities):
            for _ in range(step):
                counter.add_site(line)
            if counter.remaining_count <= final_count:
                break


def _compute_expected_excess(distances: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """Return E[(sds × Z − distances)₊] for a standard normal Z."""
    scores = distances / sds
    return sds * np.exp(-(scores**2) / 2) / math.sqrt(2 * math.pi) - distances * special.ndtr(-scores)


class _SiteCounter:
    """Counts each line's sites, and accepts only counts that some connected plan of the problem has."""

    def __init__(self, problem: DesignProblem) -> None:
        total, minimum = int(problem.entry_counts.sum()), problem.options.min_per_line
        self.counts = np.full(problem.candidate_count, minimum)
        self._max_count = problem.max_sites_per_line
        # Gale and Ryser's condition: the entries beyond each line's first j must fit in all but the j largest sites.
        self._capacities = np.cumsum(np.sort(problem.entry_counts))[::-1].copy()
        self._capacities -= problem.candidate_count * np.maximum(minimum - np.arange(len(self._capacities)), 0)
        self._new_line_capacity = total - problem.link_count

    @property
    def remaining_count(self) -> int:
        return int(self._capacities[0])

    def add_site(self, line: int) -> None:
        """Add a site to `line`, unless that is infeasible."""
        count = self.counts[line]
        if count < self._max_count and self._capacities[: count + 1].all() and (count or self._new_line_capacity):
            self._capacities[: count + 1] -= 1
            self._new_line_capacity -= count == 0
            self.counts[line] += 1
