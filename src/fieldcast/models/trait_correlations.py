"""Genetic and residual correlations between traits, by the method of moments.

Where lines are in several environments, the product of one trait in one environment and another trait in another
shares no plot, and estimates the covariance of the lines' main effects (Burdon 1977, Silvae Genetica 26, 168–175).
Otherwise the kinship separates the two covariances, by MINQUE (Rao 1971, Journal of Multivariate Analysis 1, 257–275).
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fieldcast.arrays import subsample_evenly
from fieldcast.cache import ComputationCache
from fieldcast.data.observations import Observations
from fieldcast.data.population import Population
from fieldcast.models.auxiliary_traits import MIN_AUXILIARY_LINES, standardise_values

COLUMNS = ["trait", "other_trait", "genetic_correlation", "residual_correlation", "lines"]
# Time limit: the kinship of this many lines is inverted.
_MAX_KINSHIP_LINES = 1500
# A convention: a correlation is not given for a part that has less than this fraction of a trait's variance.
_MIN_VARIANCE_FRACTION = 0.02


def estimate_trait_correlations(
    population: Population, traits: Mapping[str, Observations], cache: ComputationCache
) -> pd.DataFrame:
    """Return `COLUMNS` for each pair of `traits`, with NaN where the data do not identify a correlation.

    Args:
        population: The lines of `traits`.
        traits: Each has the same environments.
        cache: That of `population`.
    """
    if len(traits) < 2:
        return pd.DataFrame(columns=COLUMNS)
    indices = np.flatnonzero(np.any([item.line_has_data for item in traits.values()], axis=0))
    values = np.stack([standardise_values(item)[indices].astype(np.float32) for item in traits.values()], axis=-1)
    mask = np.stack([item.observed_mask[indices] for item in traits.values()], axis=-1).astype(np.float32)
    sums, counts = values.sum(axis=1, dtype=float), mask.sum(axis=1, dtype=float)
    same_products, same_counts = (np.tensordot(item, item, ([0, 1], [0, 1])) for item in (values, mask))
    has_value = (counts > 0).astype(float)
    line_counts, pair_counts = has_value.T @ has_value, counts.T @ counts - same_counts
    genetic = _divide(sums.T @ sums - same_products, pair_counts)
    residual = np.where(same_counts > 0, _divide(same_products, same_counts) - genetic, 0)
    correlations = np.array([_normalise(genetic), _normalise(residual)])

    is_repeated = np.sum(counts > 1, axis=0) >= MIN_AUXILIARY_LINES
    needs_kinship = ~np.outer(is_repeated, is_repeated) | (line_counts < MIN_AUXILIARY_LINES)
    if needs_kinship.any():
        rows = subsample_evenly(np.flatnonzero(population.is_related[indices]), _MAX_KINSHIP_LINES)
        correlations[:, needs_kinship] = np.nan
        if len(rows) >= MIN_AUXILIARY_LINES:
            lines, means = population.select(indices[rows]), (sums / np.maximum(counts, 1))[rows]
            covariances = _estimate_by_kinship(lines.compute_relationship(lines, cache), means, has_value[rows])
            correlations[:, needs_kinship] = np.array([_normalise(item) for item in covariances])[:, needs_kinship]
    names, pairs = np.array(list(traits)), np.triu_indices(len(traits), 1)
    columns = names[pairs[0]], names[pairs[1]], *(item[pairs] for item in correlations), line_counts[pairs].astype(int)
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))


def get_correlation_matrix(table: pd.DataFrame, traits: list[str], column: str) -> np.ndarray:
    """Return the `column` of `table` between `traits` as a positive semidefinite matrix. Unknown counts as 0."""
    matrix, names = np.eye(len(traits)), pd.Index(traits)
    rows, columns = names.get_indexer(table["trait"]), names.get_indexer(table["other_trait"])
    is_known = (rows >= 0) & (columns >= 0)
    rows, columns = rows[is_known], columns[is_known]
    matrix[rows, columns] = matrix[columns, rows] = np.nan_to_num(table[column].to_numpy(float)[is_known])
    eigenvalues, vectors = np.linalg.eigh(matrix)
    return _normalise(vectors * eigenvalues.clip(0) @ vectors.T)


def _estimate_by_kinship(kinship: np.ndarray, means: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the genetic and the residual covariance of `means` (lines × traits), which are 0 outside `mask`."""
    kinship = kinship.astype(float)
    kinship = kinship - kinship.mean(axis=0) - kinship.mean(axis=1)[:, None] + kinship.mean()
    kinship /= max(kinship.diagonal().mean(), np.finfo(float).tiny)
    inverse = np.linalg.inv(kinship + np.eye(len(kinship)))
    residual_form = inverse @ inverse
    (first, first_genetic, first_residual), (second, second_genetic, second_residual) = (
        (means.T @ form @ means, mask.T @ (form * kinship) @ mask, mask.T * form.diagonal() @ mask)
        for form in (inverse - residual_form, residual_form)
    )
    determinants = first_genetic * second_residual - first_residual * second_genetic
    is_disjoint = second_residual == 0
    genetic = _divide(first * second_residual - second * first_residual, determinants)
    residual = _divide(second * first_genetic - first * second_genetic, determinants)
    return np.where(is_disjoint, _divide(first, first_genetic), genetic), np.where(is_disjoint, 0, residual)


def _divide(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    return numerators / np.where(denominators > 1e-9, denominators, np.nan)


def _normalise(covariance: np.ndarray) -> np.ndarray:
    variances = np.where(covariance.diagonal() > _MIN_VARIANCE_FRACTION, covariance.diagonal(), np.nan)
    return np.clip(covariance / np.sqrt(np.outer(variances, variances)), -1, 1)
