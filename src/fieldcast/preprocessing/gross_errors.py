"""Detection of values that cannot be measurements of their line, such as 9999 or a misplaced decimal point.

A value is a gross error if it is isolated from its batch, has the signature of an error, and is not confirmed by the
line's other records. Unless its comment gives another origin, a threshold is empirical: a round number between the
extremes of the real benchmark data sets and the errors that the tests insert.
"""

from enum import IntEnum

import numpy as np
import pandas as pd

from fieldcast.preprocessing.batches import (
    NORMAL_QUARTILE,
    SortedRecords,
    compute_batch_statistics,
    find_missing_value_codes,
)
from fieldcast.solvers.mixed.plot_effects import Floats

# A batch's SD is moderated by the median over batches with the weight of this many plots (Smyth 2004).
_PRIOR_PLOT_COUNT = 4
# Isolation, in SDs: the distance from the median, and the empty interval towards it.
_MIN_Z_SCORE, _MIN_GAP = 4.5, 1.5
# An exact 0 is itself improbable, so it needs less: the three-sigma limit, and a gap wider than steps of a count.
_MIN_ZERO_Z_SCORE, _MIN_ZERO_GAP, _MIN_ZERO_GAP_STEPS = 3.0, 0.5, 3
# A decimal point error is a factor of 10 from a value within the three-sigma limits, and 5 or more from the median.
# Crops fail by degrees, so a low value needs a higher z-score than isolation does.
_ORDINARY_Z_SCORE, _MIN_DECIMAL_RATIO, _MIN_LOW_DECIMAL_Z_SCORE = 3.0, 5.0, 6.0
# Another mistyped digit: this many SDs, and the first ratio to the median if replicates disagree, or else the second.
_MIN_TYPO_Z_SCORE, _MIN_REPLICATED_TYPO_RATIO, _MIN_TYPO_RATIO = 9.0, 1.5, 2.5
# A trait with both signs has no natural zero, so its ratios are to this many SDs.
_SIGNED_REFERENCE_SDS = 6.0
# Isolated values are a real group if they are this many, and this fraction of their batch, unless every
# one of them is explained by a decimal point, in a batch whose coefficient of variation makes that no coincidence.
_MIN_GROUP_SIZE, _MIN_GROUP_FRACTION, _MAX_DECIMAL_VARIATION = 4, 0.05, 0.25
# No group, and no value of a zero-inflated trait, has this ratio to the median: half of two decimal places.
_MAX_REAL_RATIO = 50.0
# Rating scales run from 0 or 1 to at most 10, in whole or half points.
_MAX_RATING, _MIN_RATING_STEP = 10.0, 0.5
# A record confirms a value if it deviates in the same direction by this z-score, and by this fraction of the value's.
_MIN_CONFIRMING_Z_SCORE, _MIN_CONFIRMING_FRACTION = 2.0, 0.25


class Reason(IntEnum):
    """Why a value is a gross error."""

    NONE = 0
    MISSING_VALUE_CODE = 1
    ORDER_OF_MAGNITUDE = 2
    OUT_OF_RANGE = 3
    REPLICATES_DISAGREE = 4


REASON_DESCRIPTIONS = {
    Reason.MISSING_VALUE_CODE: "looks like a code for a lost plot",
    Reason.ORDER_OF_MAGNITUDE: "differs from its trial by an order of magnitude",
    Reason.OUT_OF_RANGE: "is far outside the range of its trial",
    Reason.REPLICATES_DISAGREE: "is far from its trial and from its replicates",
}


def find_gross_errors(records: SortedRecords) -> np.ndarray:
    """Return the `Reason` for each of `records`. The result depends on no other value."""
    values, statistics = records.values, compute_batch_statistics(records)
    reasons = np.zeros(len(values), dtype=np.int8)
    medians, sds, counts, stops = statistics.medians, statistics.sds, statistics.counts, np.cumsum(statistics.sizes)
    typical_sd = np.median(sds[sds > 0]) if sds.any() else 0.0
    weights = np.where(sds > 0, counts, np.maximum(counts - 3, 0))
    sds = np.sqrt((weights * sds**2 + _PRIOR_PLOT_COUNT * typical_sd**2) / (weights + _PRIOR_PLOT_COUNT))
    minima, maxima = values[statistics.starts], values[stops - 1]
    has_candidate = (np.maximum(maxima - medians, medians - minima) > _MIN_Z_SCORE * sds) | (minima == 0)
    for batch in np.flatnonzero(has_candidate & (counts > 0)):
        span = slice(statistics.starts[batch], stops[batch])
        reasons[span], sds[batch] = _classify_batch(
            values[span], medians[batch], sds[batch], statistics.is_zero_inflated[batch]
        )
    if reasons.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            z_scores = (values - np.repeat(medians, statistics.sizes)) / np.repeat(sds, statistics.sizes)
        reasons[_find_confirmed_values(records, z_scores, reasons)] = Reason.NONE
    return reasons


def _classify_batch(values: Floats, median: float, sd: float, is_zero_inflated: bool) -> tuple[np.ndarray, float]:
    """Return a provisional `Reason` for each of the ascending `values`, and `sd` raised to the trait's resolution."""
    reasons, is_code = np.zeros(len(values), dtype=np.int8), find_missing_value_codes(values)
    steps = np.diff(values[~is_code])
    resolution = steps.min(where=steps > 0, initial=abs(median) or 1.0)
    sd = max(sd, resolution)
    z_scores = np.abs(values - median) / sd
    is_gap = np.diff(values) > _MIN_GAP * sd
    is_high = np.logical_or.accumulate(np.append(False, is_gap & (values[1:] > median)))
    is_low = np.logical_or.accumulate(np.append(is_gap & (values[:-1] < median), False)[::-1])[::-1]
    is_isolated = (is_high | is_low) & (z_scores > _MIN_Z_SCORE)
    is_positive = median > 0 and values.min(where=~is_isolated, initial=0) >= 0
    if is_positive:
        lowest = values.min(where=(values > 0) & ~is_isolated, initial=np.inf)
        has_gap = lowest > max(_MIN_ZERO_GAP * sd, _MIN_ZERO_GAP_STEPS * resolution)
        is_isolated[values == 0] = has_gap and median > _MIN_ZERO_Z_SCORE * sd and not is_zero_inflated
    if resolution >= _MIN_RATING_STEP and 0 < median <= _MAX_RATING:
        is_isolated &= (values < 0) | (values > _MAX_RATING)
    if not is_isolated.any():
        return reasons, sd

    if is_positive:
        with np.errstate(divide="ignore"):
            ratios = np.maximum(values / median, median / np.where(values > 0, values, 0))
        # Positive traits are often skewed to the right, so a high value must be extreme on the log scale.
        # The divisor is the σ of a lognormal distribution with this median and interquartile range.
        z_scores[is_high] = np.log(ratios[is_high]) / (np.arcsinh(NORMAL_QUARTILE * sd / median) / NORMAL_QUARTILE)
        margin = _ORDINARY_Z_SCORE * sd
        is_shifted = (values * 10 <= median + margin) | (values / 10 >= median - margin) & is_high
    else:
        ratios, is_shifted = z_scores / _SIGNED_REFERENCE_SDS, is_isolated

    is_typo = z_scores > _MIN_TYPO_Z_SCORE
    reasons[is_typo & (ratios > _MIN_REPLICATED_TYPO_RATIO)] = Reason.REPLICATES_DISAGREE
    # A stand or a germination rate can really be a fraction of its trial's, so a low value needs a replicate.
    reasons[is_typo & (ratios > _MIN_TYPO_RATIO) & (is_high | (not is_positive))] = Reason.OUT_OF_RANGE
    is_extreme = z_scores > np.where(is_high, _MIN_Z_SCORE, _MIN_LOW_DECIMAL_Z_SCORE)
    is_decimal_error = is_shifted & is_extreme & (ratios > _MIN_DECIMAL_RATIO)
    reasons[is_decimal_error] = Reason.ORDER_OF_MAGNITUDE
    reasons[is_code] = Reason.MISSING_VALUE_CODE
    is_possible = is_isolated & ~is_code & (ratios < _MAX_REAL_RATIO)
    if is_zero_inflated:
        reasons[is_possible] = Reason.NONE
    for side in (is_high, is_low):
        members = np.flatnonzero(side & is_possible)
        is_group = len(members) >= max(_MIN_GROUP_SIZE, _MIN_GROUP_FRACTION * len(values))
        if is_group and not (sd < _MAX_DECIMAL_VARIATION * median and is_decimal_error[members].all()):
            is_near_zero = is_positive & is_low & (values >= 0)
            reasons[side & (is_possible | is_near_zero) & (reasons > 0)] = Reason.REPLICATES_DISAGREE
    return reasons * is_isolated, sd


def _find_confirmed_values(records: SortedRecords, z_scores: Floats, reasons: np.ndarray) -> list[int]:
    """Return the indices of the suspect `records` that are real, given the other records of their lines."""
    layout, rows = records.layout, records.row_indices
    line_codes, batch_codes = layout.line_codes[rows], layout.batch_codes[rows]
    # 9999 is no measurement however often it occurs, whereas a line can score 0 in every plot.
    suspects = np.flatnonzero((reasons > 0) & ((reasons != Reason.MISSING_VALUE_CODE) | (records.values == 0)))
    related = np.flatnonzero(np.isin(line_codes, line_codes[suspects]))
    records_of_line = pd.Series(related).groupby(line_codes[related]).indices
    confirmed = []
    for index in suspects:
        others = related[records_of_line[line_codes[index]]]
        others = others[others != index]
        threshold = max(_MIN_CONFIRMING_Z_SCORE, _MIN_CONFIRMING_FRACTION * abs(z_scores[index]))
        is_confirming = z_scores[others] * np.sign(z_scores[index]) > threshold
        is_replicate = batch_codes[others] == batch_codes[index]
        # A disease can occur in one environment only, so confirming replicates suffice for all but a code.
        is_reproduced = is_confirming[is_replicate].sum() > is_replicate.sum() / 2 and records.values[index] != 0
        is_contradicted = is_replicate.any() and not is_confirming[is_replicate].any()
        is_unproven = reasons[index] == Reason.REPLICATES_DISAGREE and not is_contradicted
        if is_reproduced or is_unproven or is_confirming.sum() > len(others) / 2:
            confirmed.append(int(index))
    return confirmed
