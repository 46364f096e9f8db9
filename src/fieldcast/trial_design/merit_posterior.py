"""The joint posterior of the lines' merit before a trial, and its update by planned plots.

The errors of the predicted merit are m = F u + δ, with u ~ N(0, I) and δ independent between lines. A line's mean
over its plots at one site is m + the site's mean + an interaction + the mean of the plot errors. Site means have flat
priors. With this low-rank form, every operation is linear in the number of lines.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

# Relative to the precision of the plots: it keeps the equations regular for a site without plots.
_SITE_MEAN_PRIOR_PRECISION = 1e-6


@dataclass(frozen=True, eq=False)
class MeritPosterior:
    """What is known of each line's merit, oriented so that higher is better.

    Attributes:
        means: The predicted merit.
        factors: F, lines × rank.
        independent_variances: The variance of δ.
        interaction_variance: Of a line's deviation from its merit at one site.
        plot_variance: The error variance of one plot.
    """

    means: np.ndarray
    factors: np.ndarray
    independent_variances: np.ndarray
    interaction_variance: float
    plot_variance: float

    @property
    def variances(self) -> np.ndarray:
        """Each line's prediction error variance."""
        return np.vecdot(self.factors, self.factors) + self.independent_variances

    def compute_precisions(self, plot_counts: np.ndarray) -> np.ndarray:
        """Return the precision, as a measurement of merit, of a mean of `plot_counts` plots at one site."""
        return plot_counts / (self.interaction_variance * plot_counts + self.plot_variance)

    def condition_on_trial(self, precisions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the errors after one trial with an unknown mean, in which each line has the given `precisions`.

        Returns:
            The factors of the merit, the factors of the merit plus the trial's mean, and the independent variances.
        """
        retained = 1 / (1 + self.independent_variances * precisions)
        design = np.column_stack([self.factors, np.ones(len(retained))])
        weighted = design * np.sqrt(precisions * retained)[:, None]
        information = weighted.T @ weighted
        # Before the first plots, the trial's mean is treated as known to the precision of one entry.
        information[np.diag_indices_from(information)] += np.append(
            np.ones(self.factors.shape[1]), 1 / (self.interaction_variance + self.plot_variance)
        )
        root = linalg.lapack.dtrtri(linalg.cholesky(information, check_finite=False))[0]
        measured = retained[:, None] * (design @ root)
        return measured - root[-1], measured, self.independent_variances * retained

    def simulate_updates(self, plot_counts: np.ndarray, draw_count: int, seed: int) -> np.ndarray:
        """Return lines × draws of the change in `means` that the harvest of a plan would cause.

        Args:
            plot_counts: lines × sites.
            draw_count: The number of simulated trials.
            seed: With one seed, all plans are simulated with the same true values.
        """
        rng, (line_count, rank) = np.random.default_rng(seed), self.factors.shape
        errors = self.factors @ rng.standard_normal((rank, draw_count))
        errors += np.sqrt(self.independent_variances)[:, None] * rng.standard_normal(errors.shape)
        precisions = self.compute_precisions(plot_counts)
        line_precisions, site_precisions = precisions.sum(axis=1), precisions.sum(axis=0)
        # The precision-weighted sums of the records by line and by site are sufficient statistics. The noise of the
        # site sums is drawn conditionally on that of the line sums.
        line_noise = np.sqrt(line_precisions)[:, None] * rng.standard_normal((line_count, draw_count))
        fractions = precisions / np.where(line_precisions > 0, line_precisions, 1)[:, None]
        values, vectors = linalg.eigh(np.diag(site_precisions) - precisions.T @ fractions)
        site_noise = (vectors * np.sqrt(values.clip(0))) @ rng.standard_normal((len(values), draw_count))
        line_sums = line_precisions[:, None] * errors + line_noise
        site_sums = precisions.T @ errors + fractions.T @ line_noise + site_noise

        # Henderson's equations for u and the site means, after δ is absorbed.
        retained = 1 / (1 + self.independent_variances * line_precisions)
        conditional = (self.independent_variances * retained)[:, None]
        factors = self.factors * retained[:, None]
        cross = factors.T @ precisions
        factor_block = np.eye(rank) + factors.T @ (self.factors * line_precisions[:, None])
        site_block = np.diag(site_precisions + _SITE_MEAN_PRIOR_PRECISION * site_precisions.max())
        site_block -= precisions.T @ (conditional * precisions)
        solution = linalg.solve(
            np.block([[factor_block, cross], [cross.T, site_block]]),
            np.vstack([factors.T @ line_sums, site_sums - precisions.T @ (conditional * line_sums)]),
            assume_a="pos",
        )
        return factors @ solution[:rank] + conditional * (line_sums - precisions @ solution[rank:])
