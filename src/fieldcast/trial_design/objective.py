"""The selection objective of a design, from a model that was trained on the earlier trials."""

from dataclasses import replace

import numpy as np
from scipy import special

from fieldcast.arrays import subsample_evenly
from fieldcast.cache import ComputationCache
from fieldcast.config.predict import PredictOptions
from fieldcast.covariance.basis import build_basis
from fieldcast.covariance.kernels import Kernel
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.directions import get_sign
from fieldcast.data.population import PopulationSubset
from fieldcast.errors import InputError
from fieldcast.models.artifact import ModelArtifact
from fieldcast.selection.merit import IndexTerm, Merit, compute_index_merit, compute_trait_merit
from fieldcast.selection.ranking import INDEX, compute_index_coefficients, get_environment_weights
from fieldcast.selection.selection import get_selection_count
from fieldcast.trial_design.constraints import DesignProblem
from fieldcast.trial_design.merit_posterior import MeritPosterior
from fieldcast.trial_design.reliability import DEFAULT_CORRELATION
from fieldcast.trial_design.selection_gain import SelectionObjective

# Time limits on the kernel's factors. The variance that they miss is treated as independent between lines.
_MAX_RANK, _MAX_LANDMARKS = 128, 800
# A convention: the fraction of the genetic variance that is a line's own, whatever the kernel.
_MIN_INDEPENDENT_FRACTION = 0.1
# A convention: a line that is less likely to meet a threshold is not planned for.
_MIN_PASS_PROBABILITY = 0.05
# A bound for noisy estimates: the fraction of the ranking's genetic variance that recurs in other environments.
_MIN_RECURRING_FRACTION = 0.3
_MIN_VARIANCE = 1e-30


def create_objective(
    dataset: BreedingDataset, problem: DesignProblem, model: ModelArtifact, criteria: PredictOptions, kernel: Kernel
) -> SelectionObjective:
    """Describe the selection that `predict` would make among the candidates.

    Merit is the value in environments like the target. Its means and SDs follow from those of the ranking, and the
    correlations of its errors from `kernel` and from the number of environments in which each line was tested.

    Args:
        dataset: The earlier trials.
        problem: The candidates and the checks.
        model: Trained on `dataset`. Without an index, its first trait is the one to select on.
        criteria: From `resolve_criteria`.
        kernel: Between lines.
    """
    population, first_trait = problem.lines.population, next(iter(model.fits))
    index_coefficients = compute_index_coefficients(model, criteria)
    coefficients = index_coefficients or {first_trait: (0.0, get_sign(model.directions, first_trait))}
    environment_counts = np.mean(
        [dataset.observations_by_trait[trait].observed_mask.sum(axis=1) for trait in coefficients], axis=0
    )
    other_tested = np.setdiff1d(np.flatnonzero(environment_counts), problem.lines.indices)
    lines, cache = population.select(np.append(problem.lines.indices, other_tested)), ComputationCache()
    merits = {
        trait: compute_trait_merit(fit, lines, get_environment_weights(model, trait, criteria), cache)
        for trait, fit in model.fits.items()
    }
    # An index is treated as one trait, which each plot measures with the summed errors of its terms.
    merit = compute_index_merit([IndexTerm(merits[trait], *term) for trait, term in coefficients.items()])
    tested_mask = environment_counts[lines.indices] > 0
    interaction_variance, plot_variance, sampled_variance = sum(
        weight**2 * _estimate_noise_variances(dataset, model, trait, criteria, merits[trait].select_lines(tested_mask))
        for trait, (_, weight) in coefficients.items()
    ) + np.array([0, _MIN_VARIANCE, 0])
    # The ranking is a mean over a sample of environments, whose interactions will not recur. Merit is regressed on it.
    ranked_variance = max(merit.select_lines(tested_mask).genetic_sd ** 2, _MIN_VARIANCE)
    slope = max(1 - sampled_variance / ranked_variance, _MIN_RECURRING_FRACTION)

    factors, independent = _factorise_kernel(kernel, lines, ranked_variance, cache)
    prior = MeritPosterior(slope * merit.value.astype(float), factors, independent, interaction_variance, plot_variance)
    factors, _, independent = prior.condition_on_trial(
        environment_counts[lines.indices] / (interaction_variance + plot_variance)
    )
    scales = slope**2 * merit.sd**2 / (np.vecdot(factors, factors) + independent + _MIN_VARIANCE)
    # Relatives share their interactions, so the residual of that regression has the correlations of the prior.
    residual_fraction, planned = slope * (1 - slope), slice(len(problem.lines))
    factors, truncated = _truncate_factors(
        np.hstack([factors * np.sqrt(scales)[:, None], prior.factors * np.sqrt(residual_fraction)])[planned]
    )
    independent = (independent * scales + residual_fraction * prior.independent_variances)[planned] + truncated
    posterior = replace(prior, means=prior.means[planned], factors=factors, independent_variances=independent)

    is_candidate = (np.arange(len(problem.lines)) < problem.candidate_count) & ~problem.lines.names.isin(
        criteria.checks
    )
    is_eligible = is_candidate.copy()
    for trait, bounds in criteria.thresholds.items():
        value, sd = merits[trait].value[planned], merits[trait].sd[planned] + _MIN_VARIANCE
        lower, upper = special.ndtr((np.array(bounds.interval)[:, None] - value) / sd)
        is_eligible &= upper - lower >= _MIN_PASS_PROBABILITY
    if not is_eligible.any():
        raise InputError(
            "No candidate can be selected, given predict.thresholds and predict.checks. Relax them, or set "
            "design.objective=mean."
        )
    return SelectionObjective(
        name=INDEX if index_coefficients else first_trait,
        posterior=posterior,
        is_eligible=is_eligible,
        selection_count=min(get_selection_count(int(is_candidate.sum()), criteria), int(is_eligible.sum())),
        baseline=float(posterior.means[is_candidate].mean()),
    )


def _estimate_noise_variances(
    dataset: BreedingDataset, model: ModelArtifact, trait: str, criteria: PredictOptions, tested_merit: Merit
) -> np.ndarray:
    """Return the variances of the interaction at a site, of the plot error, and of the interaction in the merit."""
    observations, estimates = dataset.observations_by_trait[trait], model.fits[trait].summary.tables["heritability"]
    targets = model.environments.index[get_environment_weights(model, trait, criteria) > 0]
    is_target = estimates["environment"].isin(targets)
    estimates = estimates[is_target] if is_target.any() else estimates
    genetic, residual = estimates[["genetic_variance", "error_variance"]].mean().fillna(0)
    # The mean over n environments holds 1/n of the interaction variance. One environment cannot show any.
    count, mean_variance = len(estimates), tested_merit.genetic_sd**2
    interaction = (
        max(genetic - mean_variance, 0) * count / (count - 1)
        if count > 1
        else mean_variance * (1 - DEFAULT_CORRELATION)
    )
    if observations.error_variances is None:
        return np.array([interaction, residual, interaction / count])
    # The residual is that of a mean of plots. Replicates separate the plot error from the rest of it.
    mean_error = min(np.nanmean(observations.error_variances), residual)
    plots_per_mean = np.median(dataset.count_plots(trait)[np.isfinite(observations.error_variances)])
    return np.array([interaction + residual - mean_error, mean_error * plots_per_mean, interaction / count])


def _factorise_kernel(
    kernel: Kernel, lines: PopulationSubset, variance: float, cache: ComputationCache
) -> tuple[np.ndarray, np.ndarray]:
    """Return the factors and the independent variances of the centred `kernel`, scaled to a mean of `variance`."""
    landmarks = lines.population.select(subsample_evenly(lines.indices, _MAX_LANDMARKS))
    basis, _ = build_basis(kernel, lines, landmarks, cache, max_rank=_MAX_RANK, is_centred=True)
    features, variances = basis.compute_features(lines, cache)
    scale = (1 - _MIN_INDEPENDENT_FRACTION) * variance / max(variances.mean(), _MIN_VARIANCE)
    remainder = np.maximum(variances - np.vecdot(features, features), 0)
    return features.astype(float) * np.sqrt(scale), scale * remainder + _MIN_INDEPENDENT_FRACTION * variance


def _truncate_factors(factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading principal components of `factors`, and each line's variance in the others."""
    components = factors @ np.linalg.eigh(factors.T @ factors).eigenvectors[:, ::-1]
    return components[:, :_MAX_RANK], np.sum(components[:, _MAX_RANK:] ** 2, axis=1)
