"""`Auto` with auxiliary traits, by the factorisation p(target, auxiliary) = p(auxiliary) p(target | auxiliary).

If g = β gₐ + g* and ε = γ εₐ + ε*, then E[y | yₐ] = μ + β ĝₐ + γ ε̂ₐ, where ĝₐ and ε̂ₐ come from the auxiliary trait's
own fit. β carries the genetic covariance and γ the residual one. Both parts are subtracted before g* is fitted, and
only the genetic part is added to the predictions. See docs/traits.md.

Source: the recursive model of Gianola and Sorensen (2004), Genetics 167, 1407–1424.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fieldcast.data.observations import Observations
from fieldcast.models.auto import Auto
from fieldcast.models.auto_effects import AutoPosterior
from fieldcast.models.base import MAX_FOLD_DRAW_COUNT, FitContext, FittedModel, TrainingData
from fieldcast.models.fitted_kernel import FittedKernelModel
from fieldcast.models.fitted_multi_trait import AuxiliaryTerm, FittedMultiTraitModel
from fieldcast.solvers.grouped_ridge import NUISANCE_GROUP, solve_grouped_ridge

# Time limit on records × coefficients, and on coefficients. Above either, all environments share one slope.
_MAX_COVARIATE_VALUES, _MAX_SLOPE_COUNT = 4e6, 400
# The coefficients are estimated under the single-trait covariance, and again under that of the remainder.
_REFIT_COUNT = 2
# Of conjugate gradients: well below the coefficients' standard errors.
_SOLVER_TOLERANCE = 1e-3
# A convention: the auxiliary traits leave at least this fraction of a known error variance.
_MIN_ERROR_FRACTION = 0.1
# The columns of one auxiliary trait's covariates.
_MAIN, _INTERACTION, _RESIDUAL = range(3)


@dataclass(frozen=True, eq=False)
class _AuxiliaryFit:
    """The `fit` of an auxiliary trait, and its `inverse_scales`, which are 0 in the environments without data."""

    fit: FittedKernelModel
    inverse_scales: np.ndarray
    observations: Observations

    @property
    def weights(self) -> np.ndarray:
        """The weights of the standardised mean over environments."""
        return self.inverse_scales / self.fit.response_has_data.sum()

    def compute_covariates(self, data: TrainingData, context: FitContext) -> np.ndarray:
        """Return training lines of `data` × environments × (main effect, interaction, residual), standardised."""
        lines = data.training_lines
        predicted = self.fit.predict(lines, context.cache).predicted
        genetic = predicted - self.fit.means
        main = np.broadcast_to((genetic @ self.weights)[:, None], genetic.shape)
        interaction = (genetic * self.inverse_scales - main) * self.fit.response_has_data
        residual = np.nan_to_num(self.observations.values[lines.indices] - predicted) * self.inverse_scales
        return np.stack([main, interaction, residual], axis=-1)


def fit_multi_trait(
    model: Auto, data: TrainingData, auxiliary: Sequence[Observations], context: FitContext, *, with_tables: bool
) -> FittedModel:
    """Fit the trait of `data`. Without evidence of a genetic covariance, the result is the single-trait fit.

    Args:
        model: Fits every trait.
        data: The target trait.
        auxiliary: From `select_auxiliary_traits`, in the environments of `data`.
        context: Of the target's fit.
        with_tables: Whether the summary has tables, which describe the single-trait fit.
    """
    single, posterior = model.fit_posterior(data, context, with_tables=with_tables)
    observations, records = data.observations, posterior.model.design.records
    has_data, scales = observations.response_has_data, posterior.scales
    columns = observations.observed_response_indices[records.response_indices]
    fits = [_fit_auxiliary(model, data, item, context) for item in auxiliary]
    covariates = np.stack([fit.compute_covariates(data, context)[records.line_indices, columns] for fit in fits], 1)
    scaled_covariates, offsets = covariates * scales[records.response_indices, None, None], np.zeros(len(records))
    for _ in range(_REFIT_COUNT):
        slopes = _estimate_slopes(posterior, scaled_covariates, offsets)
        is_used = slopes[..., [_MAIN, _INTERACTION]].any(axis=(0, 2))
        if not is_used.any():
            return single
        contributions = np.sum(scaled_covariates * slopes[records.response_indices], axis=1)
        offsets = contributions.sum(axis=1)
        shared_variances = records.average_by_response(contributions[:, _RESIDUAL] ** 2) @ data.extension_matrix
        values, error_variances = observations.values.copy(), observations.error_variances
        values[observations.observed_line_indices[records.line_indices], columns] -= offsets
        if error_variances is not None:
            fractions = 1 - shared_variances / np.maximum(single.error_variances, np.finfo(float).tiny)
            error_variances = error_variances * np.maximum(fractions, _MIN_ERROR_FRACTION)
        adjusted = replace(data, observations=Observations(observations.responses, values, error_variances))
        remainder, posterior = model.fit_posterior(adjusted, context, with_tables=False)

    # Auxiliary traits are correlated, so the variance of their sum is not the sum of their variances.
    mean_slopes = slopes.mean(axis=0)
    parts = covariates[..., _MAIN] * mean_slopes[:, _MAIN]
    variance_factor = parts.sum(axis=1).var() / max(parts.var(axis=0).sum(), np.finfo(float).tiny)
    terms = []
    for index in np.flatnonzero(is_used):
        fit, interactions = fits[index], np.zeros(len(has_data))
        interactions[has_data] = slopes[:, index, _INTERACTION] * scales
        reliability = fit.fit.compute_weighted_mean_posterior(
            data.training_lines, fit.weights, context.cache
        ).reliability
        # In a cell with both traits, the errors of ĝₐ and ε̂ₐ cancel, so the remainder receives β − γ times the former.
        overlap = np.mean(covariates[:, index, _RESIDUAL] != 0)
        slope = mean_slopes[index, _MAIN]
        absorbed = min((1 - overlap * mean_slopes[index, _RESIDUAL] / slope) ** 2, 1) if slope else 1
        terms.append(
            AuxiliaryTerm(
                fit=fit.fit,
                weights=fit.weights,
                slopes=(slopes[:, index, _MAIN] * scales) @ data.extension_matrix,
                interaction_slopes=interactions * fit.fit.response_has_data,
                absorbed_error_fraction=float(absorbed * (1 - reliability.mean())),
                variance_factor=float(variance_factor),
            )
        )
    summary = replace(
        single.summary,
        converged=all(fit.summary.converged for fit in [single, remainder, *(term.fit for term in terms)]),
        parameters=single.summary.parameters | {"auxiliary_traits": len(terms)},
    )
    remainder = replace(remainder, error_variances=remainder.error_variances + shared_variances)
    return FittedMultiTraitModel(single.responses, has_data, remainder.means, summary, remainder, terms)


def _fit_auxiliary(model: Auto, data: TrainingData, observations: Observations, context: FitContext) -> _AuxiliaryFit:
    """Fit one auxiliary trait. Folds and targets that have the same values of it share the fit."""
    draw_count = min(context.draw_count, MAX_FOLD_DRAW_COUNT)

    def fit() -> _AuxiliaryFit:
        fitted, posterior = model.fit_posterior(
            replace(data, observations=observations),
            FitContext(context.seed, draw_count, cache=context.cache),
            with_tables=False,
        )
        inverse_scales = np.zeros(len(fitted.means))
        inverse_scales[fitted.response_has_data] = 1 / posterior.scales
        return _AuxiliaryFit(fitted, inverse_scales, observations)

    variances = observations.error_variances
    key = (
        (model, context.seed, draw_count, data.environments.to_csv()),
        (observations.values.tobytes(), None if variances is None else variances.tobytes()),
    )
    return context.cache.get_or_compute(f"auxiliary fit of {observations.responses[0][0]}", key, fit)


def _estimate_slopes(posterior: AutoPosterior, covariates: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Regress the target on `covariates` by generalised least squares, and return responses with data × traits × 3.

    Each slope is a common one plus its environment's deviation. The common slope on a residual is always fitted, so
    that shared error cannot pass to a genetic slope.

    Args:
        posterior: Of the target less `offsets`. It gives the covariance between records.
        covariates: records × traits × 3, in the target's units.
        offsets: For each record, in the same units.
    """
    records, equations = posterior.model.design.records, posterior.result.equations
    record_scales, response_count = posterior.scales[records.response_indices], records.response_count
    group_ids = np.arange(covariates[0].size).reshape(1, -1, 3)
    groups = np.where(np.arange(3) == _RESIDUAL, NUISANCE_GROUP, group_ids)
    # responses × sets of coefficients: the common set, and then each environment's deviations.
    incidence = np.ones((response_count, 1))
    slope_limit = min(_MAX_SLOPE_COUNT, _MAX_COVARIATE_VALUES / len(records))
    if response_count > 1 and group_ids.size * response_count <= slope_limit:
        incidence = np.hstack([incidence, np.eye(response_count)])
        groups = np.concatenate([groups, np.repeat(group_ids + group_ids.size, response_count, axis=0)])
    matrix = (incidence[records.response_indices, :, None, None] * covariates[:, None]).reshape(len(records), -1)
    matrix /= record_scales[:, None]
    matrix -= records.average_by_response(matrix)[records.response_indices]
    is_variable = matrix.std(axis=0) > 1e-6
    matrix, coefficients = matrix[:, is_variable], np.zeros(groups.size)
    if is_variable.any():
        # Residuals divided by their variances are P times the values.
        variances = equations.covariances.residuals
        effects = equations.estimate_effects(equations.solve(matrix.astype(np.float32), _SOLVER_TOLERANCE))
        projected = effects.residuals / variances[:, None]
        scores = (posterior.result.effects.residuals[:, 0] / variances) @ matrix + (offsets / record_scales) @ projected
        information = matrix.T @ projected
        coefficients[is_variable] = solve_grouped_ridge(
            (information + information.T) / 2, scores, groups.ravel()[is_variable]
        )
    return np.tensordot(incidence, coefficients.reshape(groups.shape), 1)
