"""Scores of predictions. A new metric is one function and one line in `METRICS`."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import pandas as pd

from fieldcast.data.directions import Directions, get_sign
from fieldcast.evaluation.forward import align_environment_means

# A correlation needs two values.
MIN_SCORED_COUNT = 2
# A convention: a correlation over fewer lines has a standard error above 0.5.
_MIN_STABLE_COUNT = 5


class ScoreGroups:
    """Observed and predicted values in groups that are scored separately. Higher values are better.

    Attributes:
        codes: The group of each value, numbered from 0.
        observed: The held-out values.
        predicted: Their predictions.
        sizes: The number of values in each group.
        level: Each group's mean of the uncentred observed values.
    """

    def __init__(self, codes: np.ndarray, observed: np.ndarray, predicted: np.ndarray, level: np.ndarray):
        self.codes, self.observed, self.predicted = codes, observed, predicted
        self.sizes = np.bincount(codes)
        self.level = self.compute_mean(level)

    def compute_mean(self, values: np.ndarray) -> np.ndarray:
        """Return each group's mean of `values`."""
        return np.bincount(self.codes, values) / self.sizes

    def centre_values(self, values: np.ndarray) -> np.ndarray:
        """Return `values` less their group's mean."""
        return values - self.compute_mean(values)[self.codes]

    @cached_property
    def observed_sd(self) -> np.ndarray:
        """The observed values' SD with the 1/n variance, or NaN where they are constant."""
        sd = np.sqrt(self.compute_mean(self.centre_values(self.observed) ** 2))
        return np.where(sd > 1e-12 * np.abs(self.level), sd, np.nan)

    @cached_property
    def rmse(self) -> np.ndarray:
        """Each group's root mean square error."""
        return np.sqrt(self.compute_mean((self.observed - self.predicted) ** 2))

    @cached_property
    def standardised(self) -> list[np.ndarray]:
        """Observed and predicted, rounded so that values which differ by rounding alone are ties."""
        scale = np.nan_to_num(self.observed_sd, nan=1)[self.codes]
        return [np.round(self.centre_values(values) / scale, 9) for values in (self.observed, self.predicted)]

    @cached_property
    def ranks(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For observed and predicted: the count of higher values in the group, and the count of equal ones."""
        ranks = []
        for values in self.standardised:
            order = np.lexsort((-values, self.codes))
            starts = np.flatnonzero(np.r_[True, (np.diff(values[order]) != 0) | (np.diff(self.codes[order]) != 0)])
            sizes = np.diff(starts, append=len(order))
            higher_counts, tie_counts = np.empty((2, len(order)))
            higher_counts[order], tie_counts[order] = np.repeat(starts, sizes), np.repeat(sizes, sizes)
            ranks.append((higher_counts - (np.cumsum(self.sizes) - self.sizes)[self.codes], tie_counts))
        return ranks


def compute_correlation(groups: ScoreGroups) -> np.ndarray:
    """Return Pearson's correlation in each of `groups`. A constant prediction scores 0."""
    observed, predicted = groups.standardised
    sd = np.sqrt(groups.compute_mean(predicted**2))
    return np.clip(groups.compute_mean(observed * predicted) / np.where(sd > 1e-8, sd, np.inf), -1, 1)


def compute_nrmse_mean(groups: ScoreGroups) -> np.ndarray:
    """Return the RMSE over the observed mean in each of `groups`."""
    return groups.rmse / np.where(groups.level != 0, groups.level, np.nan)


def compute_nrmse_sd(groups: ScoreGroups) -> np.ndarray:
    """Return the RMSE over the observed sample SD in each of `groups`."""
    return groups.rmse / groups.observed_sd * np.sqrt((groups.sizes - 1) / groups.sizes)


def compute_percent_matching(groups: ScoreGroups, percent: int) -> np.ndarray:
    """Return the overlap of the observed and predicted top `percent` in `groups`, with ties at their expectation."""
    top_counts = np.maximum(groups.sizes * percent // 100, 1)
    observed, predicted = (
        np.clip((top_counts[groups.codes] - higher_counts) / tie_counts, 0, 1)
        for higher_counts, tie_counts in groups.ranks
    )
    return 100 * np.bincount(groups.codes, observed * predicted) / top_counts


METRICS: dict[str, Callable[[ScoreGroups], np.ndarray]] = {
    "cor": compute_correlation,
    "nrmse_mean": compute_nrmse_mean,
    "nrmse_sd": compute_nrmse_sd,
    "pm_10": partial(compute_percent_matching, percent=10),
    "pm_20": partial(compute_percent_matching, percent=20),
}


def get_study_keys(table: pd.DataFrame) -> list[str]:
    """Return the columns of `table` that, with the model, identify a row of the summary."""
    return [key for key in ("trait", "target", "scheme", "test_fraction") if key in table]


def select_scored_units(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `predictions` that are scored within each `environment`.

    Scheme `target` scores each line's mean over the target, after centring within environments, and leaves
    `environment` empty.
    """
    units = predictions.assign(level=predictions["observed"])
    if "scheme" not in units:
        return units
    split, values = [*get_study_keys(units), "model", "split"], ["observed", "predicted"]
    by_environment = units.groupby([*split, "environment"], sort=False)
    sizes = by_environment["observed"].transform("size")
    if units["scheme"].iloc[0] != "target":
        # Environments have equal weight, so a very small one is scored only if the split has no larger one.
        largest = sizes.groupby([units[key] for key in split], sort=False).transform("max")
        return units[sizes >= np.where(largest >= _MIN_STABLE_COUNT, _MIN_STABLE_COUNT, MIN_SCORED_COUNT)]
    units[values] -= by_environment[values].transform("mean")
    units = units[sizes >= MIN_SCORED_COUNT]
    return units.groupby([*split, "line"], sort=False)[[*values, "level"]].mean().reset_index().assign(environment="")


def compute_metrics(predictions: pd.DataFrame, directions: Directions | None = None) -> pd.DataFrame:
    """Return one row for each trait, model and split. `coverage` is the fraction inside the 90% intervals.

    Args:
        predictions: A study's held-out values with their predictions.
        directions: They determine the top lines of `pm_10` and `pm_20`.
    """
    by = ["trait", "target"] if "target" in predictions else ["trait"]
    parts = predictions.groupby(by, sort=False).indices.values()
    metrics = pd.concat(
        [_compute_trait_metrics(predictions.iloc[indices], directions or {}) for indices in parts], ignore_index=True
    )
    text = metrics.select_dtypes("category").columns
    return metrics.astype(dict.fromkeys(text, "str"))


def _compute_trait_metrics(predictions: pd.DataFrame, directions: Directions) -> pd.DataFrame:
    split_columns = ["split"] if "scheme" in predictions else ["environment", "family", "split"]
    split = [*get_study_keys(predictions), "model", *split_columns]
    if "scheme" in predictions and predictions["scheme"].iloc[0] == "forward":
        predictions = align_environment_means(predictions, split)
    units = select_scored_units(predictions)
    grouped = units.groupby(list(dict.fromkeys([*split, "environment"])), sort=False)
    sign = get_sign(directions, predictions["trait"].iloc[0])
    observed, predicted, level = (units[name].to_numpy() for name in ("observed", "predicted", "level"))
    groups = ScoreGroups(grouped.ngroup().to_numpy(), sign * observed, sign * predicted, level)
    scores = (
        grouped.size().rename("n").reset_index().assign(**{name: compute(groups) for name, compute in METRICS.items()})
    )
    scores = scores[(groups.sizes >= MIN_SCORED_COUNT) & np.isfinite(groups.observed_sd)]
    metrics = scores.groupby(split, sort=False).agg(dict.fromkeys(METRICS, "mean") | {"n": "sum"})

    is_covered = predictions["observed"].between(predictions["lower"], predictions["upper"]).astype(float)
    is_covered = predictions[split].assign(coverage=is_covered.where(predictions["lower"].notna()))
    return metrics.join(is_covered.groupby(split, sort=False).mean()).reset_index()
