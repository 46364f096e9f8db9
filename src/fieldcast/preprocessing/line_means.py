"""One value for each line in each environment, from the plots of one trait."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fieldcast.arrays import Tables, concatenate_with_key
from fieldcast.data.phenotypes import DESIGN_COLUMNS, Phenotypes
from fieldcast.data.population import Population
from fieldcast.preprocessing.batches import SortedRecords
from fieldcast.preprocessing.design_adjustment import fit_design_effects
from fieldcast.preprocessing.field_layout import FieldLayout, TraitPlots, average_runs
from fieldcast.preprocessing.gross_errors import REASON_DESCRIPTIONS, find_gross_errors
from fieldcast.preprocessing.kinship_features import KinshipFeatures
from fieldcast.solvers.mixed.plot_effects import Floats
from fieldcast.solvers.threads import limit_to_one_thread

# Repeats are the plots beyond each line's first. With 4 or fewer degrees of freedom, the inverse of an estimated
# variance has no finite variance, so it is useless as a weight. Design effects are removed with any number of repeats.
MIN_REPEATS_FOR_ERROR_VARIANCE = 5
# Repeats whose variance is below this fraction of the total are copies of one value, apart from rounding.
_MIN_ERROR_FRACTION = 1e-6
# The conventional significance level: the probability that an environment without errors has a listed residual.
_OUTLIER_SIGNIFICANCE = 0.05
_OUTLIER_KEYS = ["line", "environment", *DESIGN_COLUMNS, "plot", "source", "source_row"]
EXCLUDED, KEPT = "excluded", "kept"


@dataclass(frozen=True)
class MeanEstimates:
    """The estimates for `plots`. NaN means that the plots do not identify a variance.

    Attributes:
        plots: The input.
        means: (entries,) the line means.
        mean_variances: (entries,) their error variances.
        adjusted_values: (plots,) the values less their design effects.
        error_variances: (environments,) of one plot.
        effect_variances: (environments,) for each design column.
    """

    plots: TraitPlots
    means: Floats
    mean_variances: Floats
    adjusted_values: Floats
    error_variances: Floats
    effect_variances: dict[str, Floats]


def screen_records(records: SortedRecords, plots: Phenotypes, trait: str) -> np.ndarray:
    """Return the `Reason` of each of the `records` of `trait`, or zeros if the notes of `plots` exempt the trait."""
    unscreened: Any = plots.notes.get("unscreened_traits", [])
    return np.zeros(len(records.values), dtype=np.int8) if trait in unscreened else find_gross_errors(records)


def estimate_means(records: SortedRecords, features: KinshipFeatures) -> MeanEstimates:
    """Return the means of `records`: adjusted where an environment has design effects, and plain elsewhere."""
    layout = records.layout
    plots = TraitPlots(layout, records.row_indices, records.values)
    values, environment_count = plots.values.copy(), len(layout.environments)
    means, factors = average_runs(values, plots.entry_starts), np.ones(len(plots.entry_starts))
    repeat_counts = plots.plot_counts - plots.line_counts
    within = np.bincount(plots.environment_codes, (values - means[plots.entry_codes]) ** 2, environment_count)
    error_variances = within / np.maximum(repeat_counts, 1)
    has_error = error_variances > _MIN_ERROR_FRACTION * np.nan_to_num(_compute_variances(plots, means))
    effect_variances = {name: np.full(environment_count, np.nan) for name in DESIGN_COLUMNS}

    stops = np.cumsum(plots.plot_counts)
    # Where repeats are copies of a line's mean, the design columns do not describe the values.
    is_adjusted = layout.is_designed & (has_error | (repeat_counts < MIN_REPEATS_FOR_ERROR_VARIANCE))
    for code in np.flatnonzero(is_adjusted & (plots.line_counts > 1)):
        span = slice(stops[code] - plots.plot_counts[code], stops[code])
        entries = slice(plots.entry_codes[span.start], plots.entry_codes[span.stop - 1] + 1)
        line_codes = plots.entry_codes[span] - entries.start
        with limit_to_one_thread():
            fit = fit_design_effects(layout, features, plots.row_indices[span], line_codes, values[span])
        if fit is not None:
            values[span] -= fit.plot_effects
            means[entries] = average_runs(values[span], plots.entry_starts[entries] - span.start) + fit.mean_corrections
            factors[entries] = fit.variance_factors
            error_variances[code], repeat_counts[code] = fit.error_variance, fit.repeat_count
            for name, variance in fit.effect_variances.items():
                effect_variances[name][code] = variance

    error_variances[~has_error | (repeat_counts < MIN_REPEATS_FOR_ERROR_VARIANCE)] = np.nan
    mean_variances = error_variances[plots.entry_environment_codes] * factors / plots.entry_plot_counts
    return MeanEstimates(plots, means, mean_variances, values, error_variances, effect_variances)


def compute_line_means(plots: Phenotypes, population: Population | None = None) -> Tables:
    """Screen each trait for gross errors, and estimate its line means from the other values.

    Args:
        plots: As in `BreedingDataset`. Of the keys, only `line` and `environment` are required.
        population: The lines that `line_index` refers to. None: the design is adjusted for without a kinship.

    Returns:
        Three tables, each with a `trait` column, and NaN for what the plots do not identify:

        - `line_means`: `line`, `environment`, `value`, `plots` and the `error_variance` of the value.
        - `trials`: `environment`, `plots`, `lines`, the `effects` that were adjusted for, `line_variance`, the
          `error_variance` of a plot, an `<effect>_variance` for each design column, and the means' `heritability`.
        - `outliers`: the keys, `value`, `studentised_residual`, `action` (`EXCLUDED` or `KEPT`) and `reason`.
    """
    layout = FieldLayout(plots.keys)
    features = KinshipFeatures(layout, population)
    tables: dict[str, Tables] = {"line_means": {}, "trials": {}, "outliers": {}}
    # Without traits, an empty one gives the tables their columns.
    for trait, values in (plots.values if len(plots.values.columns) else plots.values.assign(_=np.nan)).items():
        records = SortedRecords.from_values(layout, values.to_numpy(dtype=float))
        reasons = screen_records(records, plots, trait)
        estimates = estimate_means(records.select(reasons == 0), features)
        line_variances, heritabilities = _compute_heritabilities(estimates)
        tables["line_means"][trait] = _tabulate_means(estimates)
        tables["trials"][trait] = _tabulate_trials(estimates, line_variances, heritabilities)
        tables["outliers"][trait] = _tabulate_outliers(records, reasons, estimates, line_variances)
    results = {name: concatenate_with_key(by_trait, "trait") for name, by_trait in tables.items()}
    outliers = results["outliers"]
    empty_columns = [name for name in [*DESIGN_COLUMNS, "plot"] if name in outliers and (outliers[name] == "").all()]
    return results | {"outliers": outliers.drop(columns=empty_columns)}


def _compute_variances(plots: TraitPlots, means: Floats) -> Floats:
    """Return the variance of the (entries,) `means` in each environment, or NaN for fewer than two."""
    with np.errstate(divide="ignore", invalid="ignore"):
        centres = plots.sum_by_environment(means) / plots.line_counts
        squares = plots.sum_by_environment((means - centres[plots.entry_environment_codes]) ** 2)
        return np.where(plots.line_counts > 1, squares / (plots.line_counts - 1), np.nan)


def _compute_heritabilities(estimates: MeanEstimates) -> tuple[Floats, Floats]:
    """Return each environment's genetic variance, as that of its means less their error, and their heritability."""
    plots = estimates.plots
    with np.errstate(invalid="ignore"):
        mean_errors = plots.sum_by_environment(estimates.mean_variances) / plots.line_counts
    line_variances = np.maximum(_compute_variances(plots, estimates.means) - mean_errors, 0)
    return line_variances, line_variances / (line_variances + mean_errors)


def _compute_studentised_residuals(estimates: MeanEstimates, line_variances: Floats) -> Floats:
    """Return Py / sqrt(σ² diag P) for the adjusted values, in the one-way model with random lines."""
    plots, values = estimates.plots, estimates.adjusted_values
    counts, environments, entries = plots.entry_plot_counts, plots.entry_environment_codes, plots.entry_codes
    means = average_runs(values, plots.entry_starts)
    # Without both variances, a plot can only be compared with the rest of its environment.
    ratios = np.nan_to_num(line_variances / estimates.error_variances)[environments]
    shrinkage = 1 / (1 + ratios * counts)
    with np.errstate(divide="ignore", invalid="ignore"):
        information = plots.sum_by_environment(counts * shrinkage)
        centres = plots.sum_by_environment(counts * shrinkage * means) / information
        residuals = values - means[entries] + (shrinkage * (means - centres[environments]))[entries]
        products = residuals * (values - centres[plots.environment_codes])
        errors = np.bincount(plots.environment_codes, products, len(centres)) / (plots.plot_counts - 1)
        diagonal = 1 - ratios * shrinkage - shrinkage**2 / information[environments]
        is_variable = np.bincount(plots.environment_codes, values != values[_find_first_plots(plots)], len(centres)) > 0
        return residuals / np.sqrt(np.where(is_variable, errors, np.nan)[environments] * diagonal)[entries]


def _find_first_plots(plots: TraitPlots) -> np.ndarray:
    """Return, for each plot, the index of the first plot of its environment."""
    return np.repeat(np.cumsum(plots.plot_counts) - plots.plot_counts, plots.plot_counts)


def _tabulate_means(estimates: MeanEstimates) -> pd.DataFrame:
    plots, layout = estimates.plots, estimates.plots.layout
    return pd.DataFrame(
        {
            "line": layout.lines[layout.line_codes[plots.row_indices[plots.entry_starts]]],
            "environment": layout.environments[plots.entry_environment_codes],
            "value": estimates.means,
            "plots": plots.entry_plot_counts,
            "error_variance": estimates.mean_variances,
        }
    )


def _tabulate_trials(estimates: MeanEstimates, line_variances: Floats, heritabilities: Floats) -> pd.DataFrame:
    plots, effects = estimates.plots, estimates.effect_variances
    is_fitted = np.isfinite(list(effects.values())).T
    trials = pd.DataFrame(
        {
            "environment": plots.layout.environments,
            "plots": plots.plot_counts,
            "lines": plots.line_counts,
            "effects": pd.array([", ".join(np.compress(row, list(effects))) for row in is_fitted], dtype="str"),
            "line_variance": line_variances,
            "error_variance": estimates.error_variances,
            **{f"{name}_variance": variances for name, variances in effects.items()},
            "heritability": heritabilities,
        }
    )
    return trials[plots.plot_counts > 0]


def _tabulate_outliers(
    records: SortedRecords, reasons: np.ndarray, estimates: MeanEstimates, line_variances: Floats
) -> pd.DataFrame:
    """Tabulate the gross errors, and then the plots whose residual passes Bonferroni's limit for their environment."""
    plots, residuals = estimates.plots, _compute_studentised_residuals(estimates, line_variances)
    degrees_of_freedom = plots.plot_counts - 2
    with np.errstate(divide="ignore", invalid="ignore"):
        quantiles = stdtrit(degrees_of_freedom, _OUTLIER_SIGNIFICANCE / (2 * plots.plot_counts))
        # The residuals are studentised internally, which transforms Student's limit (Cook and Weisberg 1982).
        limits = np.sqrt((degrees_of_freedom + 1) * quantiles**2 / (degrees_of_freedom + quantiles**2))
    errors, suspects = np.flatnonzero(reasons), np.flatnonzero(np.abs(residuals) > limits[plots.environment_codes])
    errors = errors[np.argsort(records.row_indices[errors])]
    keys = records.layout.keys.iloc[np.append(records.row_indices[errors], plots.row_indices[suspects])]
    explanations = [REASON_DESCRIPTIONS[reason] for reason in reasons[errors]] + ["has a large residual"] * len(
        suspects
    )
    return keys.filter(_OUTLIER_KEYS).assign(
        value=np.append(records.values[errors], plots.values[suspects]),
        studentised_residual=np.append(np.full(len(errors), np.nan), residuals[suspects]),
        action=pd.array([EXCLUDED] * len(errors) + [KEPT] * len(suspects), dtype="str"),
        reason=pd.array(explanations, dtype="str"),
    )
