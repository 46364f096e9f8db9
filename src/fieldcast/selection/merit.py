"""A line's merit, with its uncertainty: its mean over the target environments, or an index of several traits."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from fieldcast.cache import ComputationCache
from fieldcast.data.population import PopulationSubset
from fieldcast.models.base import FittedModel, SupportsPosteriorDraws

# The fraction of `p_top_10`, and the default selection intensity.
TOP_FRACTION = 0.1
# A probability then has a Monte Carlo standard error of at most 0.011.
_JOINT_DRAW_COUNT = 2000
# Time limit on draws × lines. At the minimum count, that standard error is 0.035.
_MAX_DRAWN_VALUES, _MIN_JOINT_DRAW_COUNT = 2 * 10**8, 200
# Memory limits on one batch of draws.
_MAX_DRAWS_PER_BATCH, _MAX_VALUES_PER_BATCH = 100, 10**7


@dataclass(frozen=True, eq=False)
class Merit:
    """One entry for each line, as in `WeightedMeanPosterior`. Without uncertainty, all but `value` are NaN or empty."""

    value: np.ndarray
    error_draws: np.ndarray
    independent_sd: np.ndarray
    reliability: np.ndarray
    reliability_within_family: np.ndarray

    @property
    def sd(self) -> np.ndarray:
        """The posterior SD of `value`."""
        return np.sqrt(np.vecdot(self.error_draws, self.error_draws) + self.independent_sd**2)

    @property
    def genetic_sd(self) -> float:
        """The SD of these lines' true values: that of their predictions and their errors together."""
        return float(np.sqrt(self.value.var() + np.mean(np.nan_to_num(self.sd) ** 2)))

    def select_lines(self, selection: np.ndarray) -> Merit:
        """Return the entries at the indices or mask `selection`."""
        return Merit(*(getattr(self, item.name)[selection] for item in fields(self)))


@dataclass(frozen=True, eq=False)
class IndexTerm:
    """The term `weight` × (`merit` − `centre`) of a selection index."""

    merit: Merit
    centre: float
    weight: float


def compute_trait_merit(
    fit: FittedModel, lines: PopulationSubset, weights: np.ndarray, cache: ComputationCache
) -> Merit:
    """Return the merit of `lines` under `fit`, averaged over its responses with `weights`.

    A response without data contributes deviations from its unknown mean. `cache` is that of the lines' population.
    """
    if not isinstance(fit, SupportsPosteriorDraws):
        value = (fit.predict(lines, cache).predicted - np.where(fit.response_has_data, 0, fit.means)) @ weights
        unknown = np.full(len(value), np.nan)
        return Merit(value, np.zeros((len(value), 0)), unknown, unknown, unknown)
    posterior = fit.compute_weighted_mean_posterior(lines, weights, cache)
    return Merit(
        value=posterior.mean + np.where(fit.response_has_data, fit.means, 0) @ weights,
        error_draws=posterior.error_draws,
        independent_sd=posterior.independent_sd,
        reliability=posterior.reliability,
        reliability_within_family=posterior.reliability_within_family,
    )


def compute_index_merit(terms: Sequence[IndexTerm]) -> Merit:
    """Return the sum of `terms`, whose errors are treated as independent."""
    value = np.sum([term.weight * (term.merit.value - term.centre) for term in terms], axis=0)
    error_draws = np.hstack([term.weight * term.merit.error_draws for term in terms])
    independent_sd = np.sqrt(np.sum([(term.weight * term.merit.independent_sd) ** 2 for term in terms], axis=0))
    reliabilities = np.array([term.merit.reliability for term in terms])
    error_variances = np.array([(term.weight * term.merit.sd) ** 2 for term in terms])
    prior_variances = error_variances / np.maximum(1 - reliabilities, 1e-9)
    reliability = np.average(reliabilities, axis=0, weights=prior_variances + 1e-30)
    return Merit(value, error_draws, independent_sd, reliability, np.full(len(value), np.nan))


def compute_correlated_index_merit(
    terms: Sequence[IndexTerm], genetic: np.ndarray, residual: np.ndarray, tested_mask: np.ndarray
) -> Merit:
    """Return the sum of `terms`, whose errors are correlated.

    For a record y = g + ε with reliability r, the error is (1 − r) g − r ε. The errors of two traits then have the
    correlation ρ_g √((1 − r₁)(1 − r₂)) + ρ_ε √(r₁ r₂). A line without a record takes r = 0.

    Args:
        terms: One for each trait.
        genetic: The genetic correlations between them, ρ_g.
        residual: The residual correlations, ρ_ε.
        tested_mask: terms × lines, True where the line has a record of the trait.
    """
    merit = compute_index_merit(terms)
    if not merit.error_draws.shape[1] or np.array_equal(genetic + residual, 2 * np.eye(len(terms))):
        return merit
    sds = np.array([term.weight * term.merit.sd for term in terms])
    reliabilities = np.array([term.merit.reliability for term in terms])

    def compute_variance(loadings: np.ndarray, correlations: np.ndarray) -> np.ndarray:
        return np.maximum(np.sum(loadings * (correlations @ loadings), axis=0), 1e-30)

    own = reliabilities * tested_mask
    variance = compute_variance(sds * np.sqrt(1 - own), genetic) + compute_variance(sds * np.sqrt(own), residual)
    prior_variance = compute_variance(sds / np.sqrt(np.maximum(1 - reliabilities, 1e-9)), genetic)
    factors = np.sqrt(variance / np.maximum(merit.sd**2, 1e-30))
    return replace(
        merit,
        error_draws=merit.error_draws * factors[:, None].astype(merit.error_draws.dtype),
        independent_sd=merit.independent_sd * factors,
        reliability=np.clip(1 - variance / prior_variance, 0, 1),
    )


def estimate_top_probability(merit: Merit, sign: int, rng: np.random.Generator) -> np.ndarray:
    """Return each line's probability of being in the top tenth by `sign` × `merit`.

    Standard normal combinations of the simulated errors, drawn from `rng`, are joint draws from the posterior.
    """
    line_count, simulation_count = merit.error_draws.shape
    if not simulation_count:
        return np.full(line_count, np.nan)
    # If a tenth is not an integer, the next line counts by the remainder.
    top_count, remainder = int(TOP_FRACTION * line_count), TOP_FRACTION * line_count % 1
    counts = np.zeros(line_count)
    batch_size = int(np.clip(_MAX_VALUES_PER_BATCH // line_count, 1, _MAX_DRAWS_PER_BATCH))
    batch_count = int(np.clip(_MAX_DRAWN_VALUES // line_count, _MIN_JOINT_DRAW_COUNT, _JOINT_DRAW_COUNT)) // batch_size
    for _ in range(batch_count):
        combinations = rng.standard_normal((batch_size, simulation_count), dtype=merit.error_draws.dtype)
        draws = sign * merit.value + combinations @ merit.error_draws.T
        draws += merit.independent_sd * rng.standard_normal(draws.shape, dtype=np.float32)
        order = np.argpartition(-draws, top_count, axis=1)
        counts += np.bincount(order[:, :top_count].ravel(), minlength=line_count)
        counts += remainder * np.bincount(order[:, top_count], minlength=line_count)
    return counts / (batch_count * batch_size)
