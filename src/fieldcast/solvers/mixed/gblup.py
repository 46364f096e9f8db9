"""The posterior of y = μ + E + g + gE + ε under BGLR's default priors.

Rotating each environment by the eigenvectors of its own lines' kinship makes gE + ε independent.
That leaves one system in the kinship's features and the environments' means. The four
variances are set to their posterior mode on the log scale by average-information steps, and the
curvature there gives their intervals (Laplace's approximation).

Sources: Pérez and de los Campos (2014), Genetics 198, 483–495, for the priors; Gilmour et al. (1995), Biometrics 51,
1440–1450, for the steps.
"""

import numpy as np
from scipy.linalg import blas, lapack

from fieldcast.solvers.mixed.rotation import Rotator

COMPONENTS = ("environment", "genetic", "interaction", "residual")
# BGLR's defaults: scaled inverse chi-square priors, whose modes give the three random terms this fraction of var(y).
PRIOR_DEGREES_OF_FREEDOM, PRIOR_EXPLAINED_FRACTION = 5.0, 0.5
_DRAWS_PER_BATCH = 8
DEFAULT_TOLERANCE = 0.02
DEFAULT_MAX_ITERATIONS = 50


def compute_prior_scales(variance: float, mean_eigenvalues: np.ndarray) -> np.ndarray:
    """Return the priors' scales from the `variance` of y and the `mean_eigenvalues` of the three kernels."""
    return (
        variance
        * (PRIOR_DEGREES_OF_FREEDOM + 2)
        * np.append(PRIOR_EXPLAINED_FRACTION / 3 / mean_eigenvalues, 1 - PRIOR_EXPLAINED_FRACTION)
    )


class GblupPosterior:
    """The posterior of the variances and the effects.

    Args:
        rotator: Holds the kinship's spectrum.
        table: Its lines × environments, with NaN where missing. Each environment needs a value.
        scales: The result of `compute_prior_scales`.
        tolerance: The largest step in a log variance at convergence.
        max_iterations: The limit on the steps.

    Attributes:
        variances: In the order of `COMPONENTS`.
        log_covariance: The posterior covariance of their logarithms.
        effects: Of the features in each environment, g + gE.
        means: μ + E.
    """

    def __init__(
        self,
        rotator: Rotator,
        table: np.ndarray,
        scales: np.ndarray,
        tolerance: float = DEFAULT_TOLERANCE,
        max_iterations: int = DEFAULT_MAX_ITERATIONS,
    ) -> None:
        spectrum, centre = rotator.spectrum, np.nanmean(table)
        self._data = rotator.rotate(table - centre)
        self._rank, self._record_count = len(spectrum.values), np.count_nonzero(np.isfinite(table))
        self._centring = np.eye(table.shape[1]) - 1 / table.shape[1]
        within_variance = np.nanmean((table - np.nanmean(table, axis=0)) ** 2) / (
            1 + PRIOR_DEGREES_OF_FREEDOM / self._record_count
        )
        mean_diagonal = max(spectrum.values.sum() / len(table), 1e-6)
        degrees = np.array([table.shape[1] - 1, *[len(table) / 5] * 2, self._record_count])
        initial_variances = [
            np.var(np.nanmean(table, axis=0)),
            *[within_variance / 4 / mean_diagonal] * 2,
            within_variance / 2,
        ]
        variances = (scales + degrees * initial_variances) / (PRIOR_DEGREES_OF_FREEDOM + degrees)
        for iteration in range(max_iterations):
            gradient, information = self._compute_derivatives(variances)
            gradient += (scales / variances - PRIOR_DEGREES_OF_FREEDOM) / 2
            self.log_covariance = np.linalg.inv(information + np.diag(scales / variances / 2))
            step = self.log_covariance @ gradient
            self.converged, self.iteration_count = bool(np.abs(step).max() < tolerance), iteration + 1
            if self.converged:
                break
            variances = variances * np.exp(step / max(1, np.abs(step).max()))
        effects, means = self._estimate_effects(self._data.values[None])
        self.effects, self.means = effects[:, 0], means[0] + centre

    def compute_variance(self, features: np.ndarray, prediction_mask: np.ndarray) -> np.ndarray:
        """Return the posterior variance of mean + `features` @ effects in the cells of `prediction_mask`."""
        data, rank, interaction = self._data, self._rank, self.variances[2]
        result = np.zeros(prediction_mask.shape)
        for row_slice, columns in data.groups:
            rows = np.flatnonzero(prediction_mask[:, columns].any(axis=1))
            line_features = features[rows].astype(float)
            cross_kernel = line_features @ data.features[row_slice].T
            interaction_weights = interaction * cross_kernel / self._row_variances[row_slice]
            effect_coefficients = line_features - interaction_weights @ data.features[row_slice]
            mean_coefficients = (1 - interaction_weights @ data.rotated_ones[row_slice, columns[0]])[:, None]
            covariances = effect_coefficients @ self._covariance[:rank]
            effect_variances = np.vecdot(covariances[:, :rank], effect_coefficients)
            effect_variances += interaction * (
                np.vecdot(line_features, line_features) - np.vecdot(interaction_weights, cross_kernel)
            )
            mean_variances = self._covariance.diagonal()[rank + columns]
            result[np.ix_(rows, columns)] = effect_variances[:, None] + mean_coefficients * (
                2 * covariances[:, rank + columns] + mean_coefficients * mean_variances
            )
        return result

    def simulate(self, draw_count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return `draw_count` effects from the prior, their estimates from simulated data, and the means' errors."""
        data, environment_count = self._data, len(self.means)
        sds = np.sqrt(self.variances)
        true_effects = sds[1] * rng.standard_normal((self._rank, draw_count, 1))
        true_effects = true_effects + sds[2] * rng.standard_normal((self._rank, draw_count, environment_count))
        means = sds[0] * rng.standard_normal((draw_count, environment_count))
        estimates, mean_errors = np.empty_like(true_effects), np.empty_like(means)
        for start in range(0, draw_count, _DRAWS_PER_BATCH):
            batch = slice(start, start + _DRAWS_PER_BATCH)
            tables = means[batch, None] * data.rotated_ones
            for row_slice, columns in data.groups:
                genetic = np.tensordot(data.features[row_slice], true_effects[:, batch][..., columns], 1).swapaxes(0, 1)
                tables[:, row_slice, columns] += genetic + sds[3] * rng.standard_normal(genetic.shape)
            estimates[:, batch], estimated_means = self._estimate_effects(tables)
            mean_errors[batch] = means[batch] - estimated_means
        return true_effects, estimates, mean_errors

    def _compute_derivatives(self, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the restricted likelihood's gradient and average information in the log variances."""
        data, rank = self._data, self._rank
        self.variances = environment, genetic, interaction, residual = variances
        self._row_variances = interaction * data.eigenvalues + residual
        system = self._compute_gram(1 / self._row_variances, np.float64)
        system[np.arange(rank), np.arange(rank)] += 1 / genetic
        system[rank:, rank:] += self._centring / environment
        lower = lapack.dpotri(lapack.dpotrf(system, lower=1, overwrite_a=1)[0], lower=1, overwrite_c=1)[0]
        self._covariance = lower + lower.T
        self._covariance.flat[:: len(lower) + 1] /= 2

        main, means, duals = self._solve(data.values[None])
        working_variates = np.stack(
            [
                data.rotated_ones * (means @ self._centring),
                data.incidence * (data.features @ main.T),
                interaction * data.eigenvalues[:, None] * duals[0],
                residual * duals[0],
            ]
        )
        flat = working_variates.reshape(4, -1)
        squares, information = flat @ duals.ravel(), flat @ self._solve(working_variates)[2].reshape(4, -1).T
        squares[3] += data.residual_sum_of_squares / residual
        information[3, 3] += data.residual_sum_of_squares / residual

        interaction_fractions = interaction * data.eigenvalues / self._row_variances
        # Single precision is sufficient, because this sum only enters the gradient.
        leverage = self._compute_gram(interaction_fractions / self._row_variances, np.float32)
        traces = [
            len(self._centring) - 1 - np.sum(self._covariance[rank:, rank:] * self._centring) / environment,
            rank - self._covariance.diagonal()[:rank].sum() / genetic,
            interaction_fractions @ data.incidence.sum(axis=1)
            - (2 * np.einsum("ij,ij", leverage, lower) - leverage.diagonal() @ lower.diagonal()),
        ]
        return (squares - [*traces, self._record_count - 1 - sum(traces)]) / 2, information / 2

    def _compute_gram(self, weights: np.ndarray, dtype: type) -> np.ndarray:
        """Return the lower triangle of XᵀWX, where X holds the features and the environments' indicators."""
        data, rank = self._data, self._rank
        gram = np.zeros((rank + len(self._centring),) * 2, order="F")
        if rank:
            roots = np.sqrt(weights * data.incidence.sum(axis=1))[:, None]
            weighted = np.multiply(data.features, roots, dtype=dtype, casting="same_kind")
            gram[:rank, :rank] = blas.get_blas_funcs("syrk", [weighted])(1.0, weighted.T, lower=1)
        gram[rank:, :rank] = (data.rotated_ones * weights[:, None]).T @ data.features
        gram[rank:, rank:] = np.diag(weights @ data.rotated_ones**2)
        return gram

    def _solve(self, tables: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return, for each of the rotated `tables`, the main effects, the means, and Py."""
        data = self._data
        weighted = tables / self._row_variances[:, None]
        sums = np.hstack([weighted.sum(axis=2) @ data.features, np.einsum("tre,re->te", weighted, data.rotated_ones)])
        main, means = np.split(sums @ self._covariance, [self._rank], axis=1)
        fitted = (main @ data.features.T)[..., None] * data.incidence + means[:, None] * data.rotated_ones
        return main, means, weighted - fitted / self._row_variances[:, None]

    def _estimate_effects(self, tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        main, means, duals = self._solve(tables)
        effects = np.repeat(main.T[..., None], means.shape[1], axis=2)
        for row_slice, columns in self._data.groups:
            interactions = np.tensordot(self._data.features[row_slice], duals[:, row_slice, columns], (0, 1))
            effects[..., columns] += self.variances[2] * interactions
        return effects, means
