"""Imputation of the markers that a line's panels lack, from those that they have.

For the donors of a panel, let X be their centred calls at the markers that the line has, and y those at a marker that
it lacks. The model is y ~ N(0, s² (K + λI)) with K = XXᵀ, as in BLUP of gene content (Gengler et al. 2007,
doi:10.1017/S1751731107392628). One λ maximises the likelihood summed over the absent markers. For a line with calls x,
and k = Xx, the dosage has mean kᵀ(K + λI)⁻¹y and variance s² (xᵀx − kᵀ(K + λI)⁻¹k + λ).
"""

import numpy as np
from scipy import linalg

from fieldcast.arrays import subsample_evenly
from fieldcast.data.genotypes import is_missing
from fieldcast.data.markers import compute_marker_statistics
from fieldcast.data.panels import PanelReference
from fieldcast.solvers.threads import limit_to_one_thread

# Time limits: the eigendecomposition for this many donors, and their kinship at this many markers, take about 1 s.
MAX_DONOR_COUNT, _MAX_PREDICTOR_COUNT = 1500, 8000
# The candidates for λ, relative to the mean diagonal of K.
_RELATIVE_PENALTIES = np.logspace(-2.5, 2, 19)
_MIN_VARIANCE = 1e-9


def impute_absent_markers(
    calls: np.ndarray, has_panel: np.ndarray, panel_masks: np.ndarray, reference: PanelReference, ploidy: int
) -> tuple[np.ndarray, np.ndarray]:
    """Impute whole markers. A missing call at a marker that the line's panels have stays missing.

    Args:
        calls: lines × the merged markers.
        has_panel: lines × panels, True where the line was genotyped on the panel.
        panel_masks: panels × the merged markers, True where the panel has the marker.
        reference: The donors.
        ploidy: The maximum dosage.

    Returns:
        The dosages, and each line's error variance summed over its imputed markers.
    """
    patterns, pattern_indices = np.unique(has_panel, axis=0, return_inverse=True)
    typed_masks = [panel_masks[pattern].any(axis=0) for pattern in patterns]
    variances = np.zeros(len(calls))
    if all(mask.all() for mask in typed_masks):
        return calls, variances
    dosages = np.where(is_missing(calls), np.float32(np.nan), calls)
    with limit_to_one_thread():
        for index, typed_mask in enumerate(typed_masks):
            rows = np.flatnonzero(pattern_indices == index)
            imputed, variances[rows] = _impute_lines(calls[rows], typed_mask, reference)
            dosages[np.ix_(rows, ~typed_mask)] = np.clip(imputed, 0, ploidy, out=imputed)
    return dosages, variances


def _impute_lines(
    calls: np.ndarray, typed_mask: np.ndarray, reference: PanelReference
) -> tuple[np.ndarray, np.ndarray]:
    """Where several panels have an absent marker, their predictions are weighted by the inverse error variance."""
    absent, typed = np.flatnonzero(~typed_mask), np.flatnonzero(typed_mask)
    totals, weights = np.zeros((2, len(calls), len(absent)), dtype=np.float32)
    variance_totals = np.zeros_like(totals)
    for panel in reference.panels:
        targets = panel.marker_indices[~typed_mask[panel.marker_indices]]
        if not len(targets):
            continue
        donors = reference.donor_calls[panel.donor_indices]
        call_counts = compute_marker_statistics(donors)["called"].to_numpy()
        predictors = subsample_evenly(typed[call_counts[typed] > 1], _MAX_PREDICTOR_COUNT)
        means, line_factors, marker_scales = _regress_markers(
            donors.take(predictors, axis=1), donors.take(targets, axis=1), calls.take(predictors, axis=1)
        )
        weight = 1 / np.maximum(line_factors * marker_scales.mean(), _MIN_VARIANCE)[:, None]
        columns = np.searchsorted(absent, targets)
        totals[:, columns] += weight * means
        variance_totals[:, columns] += weight * line_factors[:, None] * marker_scales
        weights[:, columns] += weight
    return totals / weights, (variance_totals / weights).sum(axis=1)


def _regress_markers(
    donor_predictors: np.ndarray, donor_targets: np.ndarray, predictors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the predicted dosages, and the factors of their variance for each line and each marker."""
    predictor_means, target_means = _compute_means(donor_predictors), _compute_means(donor_targets)
    donors, lines = _centre_calls(donor_predictors, predictor_means), _centre_calls(predictors, predictor_means)
    donors, lines = donors.astype(float), lines.astype(float)
    values, vectors = linalg.eigh(donors @ donors.T, driver="evd", check_finite=False)
    values = np.maximum(values, 0)
    rotated = vectors.T.astype(np.float32) @ _centre_calls(donor_targets, target_means)

    penalties = _RELATIVE_PENALTIES * (values.mean() or 1)
    precisions = 1 / (values + penalties[:, None])
    # Centring removes one degree of freedom, whose eigenvalue is 0.
    freedom = max(len(values) - 1, 1)
    scales = precisions.astype(np.float32) @ np.square(rotated) / freedom
    log_scales = np.log(scales[:, scales[0] > _MIN_VARIANCE].astype(float))
    log_determinants = -np.log(precisions).sum(axis=1) - np.log(penalties)
    best = np.argmin(freedom * log_scales.sum(axis=1) + log_scales.shape[1] * log_determinants)

    covariances = lines @ donors.T @ vectors
    weights = covariances * precisions[best]
    line_factors = np.maximum(np.vecdot(lines, lines) - np.vecdot(weights, covariances), 0) + penalties[best]
    return target_means + weights.astype(np.float32) @ rotated, line_factors.astype(np.float32), scales[best]


def _compute_means(calls: np.ndarray) -> np.ndarray:
    return compute_marker_statistics(calls)["mean"].fillna(0).to_numpy(np.float32)


def _centre_calls(calls: np.ndarray, means: np.ndarray) -> np.ndarray:
    return np.where(is_missing(calls), np.float32(0), calls - means)
