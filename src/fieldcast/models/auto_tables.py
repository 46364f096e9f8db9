"""The tables that describe a fit of `Auto`."""

import numpy as np
import pandas as pd

from fieldcast.arrays import Tables
from fieldcast.models.auto_effects import AutoPosterior
from fieldcast.models.fitted_kernel import Effects

# Size limit: `genetic_correlations` has a row for each pair of this many environments, those with the most lines.
MAX_CORRELATED_ENVIRONMENTS = 300
# A convention: the environments that `similar_environments` lists for each one.
SIMILAR_ENVIRONMENT_COUNT = 3
# A regression on fewer environments leaves no deviation.
MIN_STABILITY_ENVIRONMENTS = 3
_LINES_PER_BLOCK = 4096


def compute_realised_covariance(posterior: AutoPosterior, values: np.ndarray) -> np.ndarray:
    """Return the posterior mean of the genetic covariance among the training lines, given standardised `values`.

    Unlike the prior covariance, it does not depend on the weight of the family term. Where replicates identify the
    error, the rest of the values' variance is genetic, as in ingestion.
    """
    design, result, scales = posterior.model.design, posterior.result, posterior.scales
    roots = np.sqrt(design.eigenvalues / max(design.records.line_count - 1, 1)).astype(np.float32)
    estimates, errors = result.effects.features[0] * roots, result.feature_errors * roots
    covariance = estimates @ estimates.T + np.mean(errors @ errors.mT, axis=0, dtype=float)
    covariance += result.equations.covariances.lines.mean() + np.diag(posterior.cell_variances)
    counts = design.records.counts_by_response
    totals = design.records.average_by_response(values**2) * counts / np.maximum(counts - 1, 1)
    is_identified = posterior.model.response_is_replicated & (counts > 1)
    variances = np.where(is_identified, np.maximum(totals - posterior.error_variances, 0), covariance.diagonal())
    # A larger variance is the environment's own, and leaves the covariances. A smaller one leaves the correlations.
    factors = np.sqrt(np.minimum(variances / covariance.diagonal(), 1))
    covariance *= np.outer(factors, factors)
    np.fill_diagonal(covariance, variances)
    return covariance * np.outer(scales, scales)


def tabulate_environments(
    environments: pd.Index, line_counts: np.ndarray, genetic: np.ndarray, errors: np.ndarray, is_variable: np.ndarray
) -> Tables:
    """Return `heritability`, `genetic_correlations` and `similar_environments`.

    Args:
        environments: The names.
        line_counts: Of each environment.
        genetic: The genetic covariance between the environments.
        errors: Their error variances.
        is_variable: False for an environment whose values are all equal, which has no genetic variance.
    """
    variances = np.where(is_variable, genetic.diagonal(), np.nan)
    heritability = {
        "environment": environments,
        "lines": line_counts,
        "genetic_variance": variances,
        "error_variance": errors,
        "heritability": variances / (variances + errors),
    }
    correlations = np.clip(genetic / np.sqrt(np.outer(variances, variances) + 1e-300), -1, 1)

    def tabulate_pairs(rows: np.ndarray, columns: np.ndarray) -> pd.DataFrame:
        names = {"environment": environments[rows], "other_environment": environments[columns]}
        return pd.DataFrame(names | {"correlation": correlations[rows, columns]})

    largest = np.sort(np.argsort(-line_counts, kind="stable")[:MAX_CORRELATED_ENVIRONMENTS])
    others = np.where(np.eye(len(errors), dtype=bool), np.nan, correlations)
    nearest = np.argsort(-others, axis=1, kind="stable")[:, :SIMILAR_ENVIRONMENT_COUNT]
    rows, ranks = np.nonzero(np.isfinite(np.take_along_axis(others, nearest, axis=1)))
    return {
        "heritability": pd.DataFrame(heritability),
        "genetic_correlations": tabulate_pairs(largest.repeat(len(largest)), np.tile(largest, len(largest))),
        "similar_environments": tabulate_pairs(rows, nearest[rows, ranks]),
    }


def tabulate_stability(posterior: AutoPosterior, effects: Effects, line_names: pd.Index, means: np.ndarray) -> Tables:
    """Return `stability`, from each training line's predicted values in the environments with data.

    `slope` is their regression on the environments' `means` (Finlay and Wilkinson 1963, Australian Journal of
    Agricultural Research 14, 742–754), and `interaction_sd` is the SD of their deviations from those means.
    """
    design, count = posterior.model.design, len(means)
    if count < MIN_STABILITY_ENVIRONMENTS:
        return {}
    records, cells, centred_means = design.records, posterior.cell_records, means - means.mean()
    cell_lines, cell_responses, parts = records.line_indices[cells], records.response_indices[cells], []
    for start in range(0, records.line_count, _LINES_PER_BLOCK):
        block = slice(start, start + _LINES_PER_BLOCK)
        deviations = design.features[block] @ effects.features[:, 0]
        deviations += effects.lines[block] * posterior.line_sd * posterior.scales
        is_in_block = cell_lines // _LINES_PER_BLOCK == start // _LINES_PER_BLOCK
        deviations[cell_lines[is_in_block] - start, cell_responses[is_in_block]] += effects.cells[is_in_block, 0]
        slopes = 1 + deviations @ centred_means / (centred_means @ centred_means or np.nan)
        parts.append(np.column_stack([deviations.mean(axis=1), slopes, deviations.std(axis=1, ddof=1)]))
    table = pd.DataFrame(np.concatenate(parts), columns=["mean_deviation", "slope", "interaction_sd"])
    counts = pd.DataFrame({"line": line_names, "environments": np.bincount(records.line_indices)})
    return {"stability": counts.join(table)}
