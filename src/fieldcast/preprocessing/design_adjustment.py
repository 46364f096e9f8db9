"""Removal of the design effects from the plots of one environment.

    value = μ + trial + replicate + block + row + column + g + ε
    g = kinship + family + trial group + line

All terms are random, and all are fitted together, so that relatives in other blocks separate a block's effect from its
lines' values. Only the design effects d are removed, and a line keeps its whole residual:

    mean = average(value − d̂) + average(ε̂) · h / (1 − h),    var(mean) = σ²ε / (n (1 − h))

for a line with n plots and the leverage h on its own design effects. The second term undoes the line's influence on d̂,
as in a deletion residual (Cook and Weisberg 1982). Since mean − ĝ = var(mean) · n · average(ε̂) / σ²ε, a second model
with the same covariance of g returns the one-stage ĝ from these means, and the kinship is not counted twice.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fieldcast.preprocessing.field_layout import (
    FieldLayout,
    create_design_factors,
    is_informative_factor,
    renumber_levels,
)
from fieldcast.preprocessing.kinship_features import KinshipFeatures
from fieldcast.solvers.mixed.plot_effects import (
    MIN_RATIO,
    Codes,
    Floats,
    PlotDesign,
    VarianceEstimates,
    estimate_variances,
    predict_effects,
)

# Time limit: REML is cubic in the levels. With more, the variances come from a part of the field of this size.
MAX_REML_LEVELS = 600
# With one or two repeats, the likelihood can be highest where the error variance is 0. The weakest prior on the kinship
# and line ratios that offsets a single repeat has its 1 degree of freedom.
_PRIOR_DEGREES_OF_FREEDOM = 1.0
# Starting values, which a ratio keeps if the data cannot identify it: sites differ more than groups of lines do.
_INITIAL_DESIGN_RATIO, _INITIAL_GROUP_RATIO, _INITIAL_GENETIC_RATIO = 0.5, 0.05, 0.5
# The sum of the factors' leverages overestimates that of nested factors. A level with two plots has at most this.
_MAX_LEVERAGE = 0.5


@dataclass(frozen=True)
class DesignAdjustment:
    """The fit of one environment.

    Attributes:
        plot_effects: (plots,) the sum of the design effects, with a mean of 0 over the plots.
        mean_corrections: (lines,) average(ε̂) · h / (1 − h).
        variance_factors: (lines,) 1 / (1 − h).
        error_variance: Of one plot.
        repeat_count: The number of plots beyond each line's first that `error_variance` is estimated from.
        effect_variances: By design column.
    """

    plot_effects: Floats
    mean_corrections: Floats
    variance_factors: Floats
    error_variance: float
    repeat_count: int
    effect_variances: dict[str, float]


def fit_design_effects(
    layout: FieldLayout, features: KinshipFeatures, row_indices: np.ndarray, line_codes: Codes, values: Floats
) -> DesignAdjustment | None:
    """Fit the model to the plots of one environment. Return None if it has no design effect, or constant `values`.

    Args:
        layout: The codes of all rows.
        features: The kinship.
        row_indices: The row of each plot in `layout`.
        line_codes: The line of each plot, ascending from 0 with none skipped.
        values: The value of each plot.
    """
    if np.ptp(values) == 0 or not (design_factors := create_design_factors(layout, row_indices)):
        return None
    line_rows = row_indices[np.flatnonzero(np.diff(line_codes, prepend=-1))]
    groups = _create_line_groups(layout.family_codes[line_rows], line_codes, design_factors.get("trial"))
    factors = [*design_factors.values(), *(levels[line_codes] for levels in groups)]
    line_features = features.get_features(line_rows)
    design = PlotDesign(line_codes, factors, line_features)

    sample = _select_reml_sample(factors, design_factors.get("trial"))
    if len(sample) < len(values) and np.ptp(values[sample]) > 0:
        line_indices, sample_codes = np.unique(line_codes[sample], return_inverse=True)
        sample_factors = [renumber_levels(levels[sample]) for levels in factors]
        sample_design = PlotDesign(sample_codes, sample_factors, line_features[line_indices])
    elif len(sample) < len(values):
        return None
    else:
        sample_design = design
    repeat_count = len(sample) - len(sample_design.plot_counts)
    estimates = _estimate_variances(sample_design, values[sample], len(design_factors), repeat_count > 0)

    effects, residuals = predict_effects(design, values, estimates.ratios)
    plot_effects = effects[:, : len(design_factors)].sum(axis=1)
    ratios = dict(zip(design_factors, estimates.ratios, strict=False))
    leverages = sum(_compute_leverages(line_codes, levels, ratios[name]) for name, levels in design_factors.items())
    variance_factors = 1 / (1 - np.minimum(leverages, _MAX_LEVERAGE))
    return DesignAdjustment(
        plot_effects=plot_effects - plot_effects.mean(),
        mean_corrections=np.bincount(line_codes, residuals) / design.plot_counts * (variance_factors - 1),
        variance_factors=variance_factors,
        error_variance=estimates.error_variance,
        repeat_count=repeat_count,
        effect_variances={
            name: ratio * estimates.error_variance * (ratio > MIN_RATIO) for name, ratio in ratios.items()
        },
    )


def _create_line_groups(family_codes: Codes, line_codes: Codes, trial_codes: Codes | None) -> list[Codes]:
    """Return (lines,) levels of the genetic factors: the family, and the trial group if any line links two trials.

    A trial often contains selected lines, whose common merit would otherwise pass for the trial's effect. The lines
    that occur in only one trial therefore share an effect, which the linking lines identify. Those are usually checks,
    and have a mean of their own.
    """
    groups = [family_codes]
    if trial_codes is not None:
        trials = pd.Series(trial_codes).groupby(line_codes).agg(["min", "max"]).to_numpy()
        if (is_link := trials[:, 0] != trials[:, 1]).any():
            groups += [np.where(is_link, -1, trials[:, 0] + 1), np.where(is_link, 0, -1)]
    return [levels for levels in map(renumber_levels, groups) if is_informative_factor(levels)]


def _select_reml_sample(factors: list[Codes], trial_codes: Codes | None) -> np.ndarray:
    """Return ascending plot indices with at most `MAX_REML_LEVELS` levels: whole trials, then whole small units."""
    if sum(levels.max() + 1 for levels in factors) <= MAX_REML_LEVELS:
        return np.arange(len(factors[0]))
    finest = max(factors, key=np.max)
    shuffled = np.random.default_rng(0).permutation(finest.max() + 2)[finest]
    order = np.lexsort([shuffled] if trial_codes is None else [shuffled, trial_codes])
    level_counts = sum(np.maximum.accumulate(renumber_levels(levels[order])) + 1 for levels in factors)
    return np.sort(order[level_counts <= MAX_REML_LEVELS])


def _estimate_variances(design: PlotDesign, values: Floats, effect_count: int, has_repeats: bool) -> VarianceEstimates:
    initial_ratios = np.full(design.term_count + 1, _INITIAL_GROUP_RATIO)
    initial_ratios[:effect_count] = _INITIAL_DESIGN_RATIO
    # Without repeats, the line effect is part of the error.
    initial_ratios[-2:] = _INITIAL_GENETIC_RATIO, _INITIAL_GENETIC_RATIO * has_repeats
    prior_weights = np.zeros(len(initial_ratios))
    prior_weights[-2:] = _PRIOR_DEGREES_OF_FREEDOM
    return estimate_variances(design, values, initial_ratios, prior_weights)


def _compute_leverages(line_codes: Codes, levels: Codes, ratio: float) -> Floats:
    """Return each line's leverage on one factor: n Σ over levels of (its fraction − all plots')² / (size + 1/ratio).

    It is 0 for a line that is spread over the levels as all plots are, as in complete blocks.
    """
    has_level, plot_counts = levels >= 0, np.bincount(line_codes)
    sizes = np.bincount(levels[has_level])
    weights, overall = 1 / (sizes + 1 / ratio), sizes / len(levels)
    pairs, counts = np.unique(line_codes[has_level] * len(sizes) + levels[has_level], return_counts=True)
    pair_lines, pair_levels = np.divmod(pairs, len(sizes))
    fractions = counts / plot_counts[pair_lines]
    terms = weights[pair_levels] * fractions * (fractions - 2 * overall[pair_levels])
    squares: Floats = np.bincount(pair_lines, terms, len(plot_counts)) + weights @ overall**2
    return np.maximum(squares, 0.0) * plot_counts
