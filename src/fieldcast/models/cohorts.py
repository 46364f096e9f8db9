"""Cohorts: groups of lines that entered the trials together, and that few lines link to the earlier ones.

Random lines have one mean, which shrinks the difference between such groups, and so the genetic gain. An effect for
each cohort keeps it (Westell, Quaas and Van Vleck 1988, Journal of Dairy Science 71, 1310–1318). A line stays in the
cohort of its first trial, because an effect for having been selected would undo the shrinkage of the selected lines.

The sites of one sparse trial also share few lines, but their lines are one population. An effect for each site's lines
would add the error of the linking lines to them. So a cohort needs a new year, or evidence of a different mean.
"""

import numpy as np
import pandas as pd

from fieldcast.solvers.mixed.variance_model import RESIDUAL_PRIOR

# Conventions. A trial with more lines from earlier ones is linked well enough without a cohort effect.
MAX_LINKING_FRACTION = 0.25
MIN_COHORT_SIZE = 10
# The two-sided 1% point of the normal distribution, since a trial has several sites.
MIN_Z_SCORE = 2.58
# A convention: the prior mode of the variance within lines counts as this many degrees of freedom.
_PRIOR_DEGREES = 4


def assign_cohorts(table: np.ndarray, environments: pd.DataFrame) -> np.ndarray:
    """Return each line's cohort, counted from 0.

    Environments are visited by year where it is known, and from the largest to the smallest. One whose lines are nearly
    all new starts a cohort if it is the first of its year, or if the linking lines show that its mean differs.
    Otherwise it joins its year's first cohort. In any other, new lines join the commonest cohort of the linking lines.

    Args:
        table: lines × environments, standardised, with NaN where missing. Every line has a value.
        environments: The table of these environments, which may have a `year`.
    """
    observed_mask = np.isfinite(table)
    counts = observed_mask.sum(axis=0)
    years = environments["year"].to_numpy(dtype=str) if "year" in environments else np.full(len(counts), "")
    cohort_indices, cohort_count = np.full(len(table), -1), 1
    cohort_by_year: dict[str, int] = {}
    degrees = counts.sum() - len(table) + _PRIOR_DEGREES
    squares = np.nansum((table - np.nanmean(table, axis=1, keepdims=True)) ** 2)
    within_line_variance = (squares + _PRIOR_DEGREES * RESIDUAL_PRIOR[0]) / degrees
    for environment in np.lexsort([-counts, years]):
        line_indices = np.flatnonzero(observed_mask[:, environment])
        is_new = cohort_indices[line_indices] < 0
        new_indices, linking_indices = line_indices[is_new], line_indices[~is_new]
        cohort, year = int(np.bincount(cohort_indices[linking_indices], minlength=1).argmax()), years[environment]
        if 0 < len(linking_indices) <= MAX_LINKING_FRACTION * len(line_indices) and len(new_indices) >= MIN_COHORT_SIZE:
            is_own_environment = 2 * observed_mask[new_indices].sum(axis=0) > counts
            if year not in cohort_by_year or _has_different_mean(
                table[linking_indices], is_own_environment, within_line_variance
            ):
                cohort, cohort_count = cohort_count, cohort_count + 1
            else:
                cohort = cohort_by_year[year]
        cohort_indices[new_indices] = cohort
        cohort_by_year.setdefault(year, cohort)
    return cohort_indices


def _has_different_mean(linking_table: np.ndarray, is_own_environment: np.ndarray, variance: float) -> bool:
    """Test whether the linking lines' deviations differ between a cohort's own environments and the others."""
    own, other = linking_table[:, is_own_environment], linking_table[:, ~is_own_environment]
    own_counts, other_counts = np.isfinite(own).sum(axis=1), np.isfinite(other).sum(axis=1)
    # Each line's difference of means has the weight own × other / (own + other), its inverse variance.
    weighted = other_counts * np.nansum(own, axis=1) - own_counts * np.nansum(other, axis=1)
    totals = own_counts + other_counts
    standard_error = np.sqrt(variance * np.sum(own_counts * other_counts / totals))
    return bool(abs(np.sum(weighted / totals)) > MIN_Z_SCORE * standard_error)
