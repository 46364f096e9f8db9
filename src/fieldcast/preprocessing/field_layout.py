"""The keys of the plots as integer codes, which all traits and folds share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fieldcast.data.phenotypes import DESIGN_COLUMNS
from fieldcast.solvers.mixed.plot_effects import Codes, Floats

_NESTED_IN = {
    "trial": [],
    "replicate": ["trial"],
    "block": ["trial", "replicate"],
    "row": ["trial"],
    "column": ["trial"],
}


class FieldLayout:
    """Codes for each row of `keys`, in the order of the sorted labels, and −1 for an empty label.

    Args:
        keys: As in `BreedingDataset.plots`. Only `line` and `environment` are required.

    Attributes:
        keys: As given.
        environments: The sorted names that `environment_codes` index.
        lines: The sorted names that `line_codes` index.
        line_indices: Each row's index in the population, or −1.
        design_codes: For each design column that has a label.
        batch_codes: Equal for the rows of one environment, trial and file, which share their unit and their mean.
            They ascend with the environment.
        is_designed: A mask of the `environments` that have a label in a design column.
    """

    def __init__(self, keys: pd.DataFrame) -> None:
        self.keys = keys
        self.environment_codes, self.environments = pd.factorize(keys["environment"], sort=True)
        self.line_codes, self.lines = pd.factorize(keys["line"], sort=True)
        self.line_indices = keys["line_index"].to_numpy() if "line_index" in keys else np.full(len(keys), -1)
        labels = {name: self.encode_labels(name) for name in DESIGN_COLUMNS}
        self.design_codes = {name: codes for name, codes in labels.items() if (codes >= 0).any()}
        self.batch_codes = combine_codes([self.environment_codes, labels["trial"], self.encode_labels("source")])
        # Only the design adjustment uses families.
        self.family_codes = self.encode_labels("family") if self.design_codes else np.full(len(keys), -1)
        self.plot_codes = self._encode_plots(labels)
        has_label = np.any([codes >= 0 for codes in labels.values()], axis=0)
        self.is_designed = np.bincount(self.environment_codes[has_label], minlength=len(self.environments)) > 0

    def encode_labels(self, column: str) -> Codes:
        """Return the codes of `column` of the keys, which may be absent."""
        if column not in self.keys:
            return np.full(len(self.keys), -1)
        codes, labels = pd.factorize(self.keys[column], sort=True)
        return codes - ("" in labels[:1])

    def _encode_plots(self, labels: dict[str, Codes]) -> Codes:
        """Return codes that, for one line in one environment, are equal for samples of one plot; −1 if unknown."""
        plot_labels = self.encode_labels("plot")
        is_identified = (plot_labels >= 0) | ((labels["row"] >= 0) & (labels["column"] >= 0))
        if not is_identified.any():
            return plot_labels
        return np.where(is_identified, combine_codes([self.batch_codes, plot_labels, *labels.values()]), -1)


class TraitPlots:
    """The plots of one trait, sorted by entry, in an order that does not depend on the order of the rows.

    An entry is one line in one environment. Several samples of one plot are averaged, since they share its error.

    Args:
        layout: The codes of all rows.
        row_indices: The rows of `layout` to use.
        values: The finite value of each of `row_indices`.

    Attributes:
        row_indices: The first row of each plot.
        values: The value of each plot.
        environment_codes: Each plot's environment, as in `layout`.
        entry_codes: Each plot's entry.
        entry_starts: Each entry's first plot.
        entry_environment_codes: Each entry's environment.
        entry_plot_counts: Each entry's number of plots.
        plot_counts: Each environment's number of plots.
        line_counts: Each environment's number of entries.
    """

    def __init__(self, layout: FieldLayout, row_indices: np.ndarray, values: Floats) -> None:
        self.layout = layout
        entries = layout.environment_codes[row_indices] * len(layout.lines) + layout.line_codes[row_indices]
        plot_codes = layout.plot_codes[row_indices]
        order = np.lexsort(
            [values, *(codes[row_indices] for codes in layout.design_codes.values()), plot_codes, entries]
        )
        is_new_entry, plot_codes = np.diff(entries[order], prepend=-1) != 0, plot_codes[order]
        is_new_plot = is_new_entry | (plot_codes < 0) | (np.diff(plot_codes, prepend=-1) != 0)
        self.values = average_runs(values[order], np.flatnonzero(is_new_plot))
        self.row_indices = row_indices[order[is_new_plot]]
        self.environment_codes = layout.environment_codes[self.row_indices]

        self.entry_codes = np.cumsum(is_new_entry[is_new_plot]) - 1
        self.entry_starts = np.flatnonzero(is_new_entry[is_new_plot])
        self.entry_environment_codes = self.environment_codes[self.entry_starts]
        self.entry_plot_counts = np.bincount(self.entry_codes)
        self.plot_counts = np.bincount(self.environment_codes, minlength=len(layout.environments))
        self.line_counts = np.bincount(self.entry_environment_codes, minlength=len(layout.environments))

    def sum_by_environment(self, entry_values: np.ndarray) -> np.ndarray:
        """Return the sum of the (entries,) `entry_values` in each environment."""
        return np.bincount(self.entry_environment_codes, entry_values, len(self.plot_counts))


def average_runs(values: Floats, starts: np.ndarray) -> Floats:
    """Return the mean of each run of `values` that begins at one of `starts`. Equal values give exactly that value."""
    counts = np.diff(starts, append=len(values))
    return values[starts] + np.add.reduceat(values - np.repeat(values[starts], counts), starts) / counts


def combine_codes(columns: Sequence[Codes]) -> Codes:
    """Return a code for each combination of `columns`, from 0 and in lexicographic order."""
    combined = np.zeros(len(columns[0]), dtype=np.intp)
    for codes in columns:
        if (codes != codes[:1]).any():
            combined = pd.factorize(combined * (codes.max() + 2) + codes + 1, sort=True)[0]
    return combined


def renumber_levels(codes: Codes) -> Codes:
    """Return `codes` numbered in order of appearance, so that equal groupings have equal codes. −1 stays."""
    levels = np.full(len(codes), -1)
    levels[codes >= 0] = pd.factorize(codes[codes >= 0])[0]
    return levels


def create_design_factors(layout: FieldLayout, row_indices: np.ndarray) -> dict[str, Codes]:
    """Return the nested levels of each design column that groups the plots `row_indices` in a way of its own."""
    labels = {name: codes[row_indices] for name, codes in layout.design_codes.items()}
    factors: dict[str, Codes] = {}
    for name, codes in labels.items():
        nested = combine_codes([codes, *(labels[outer] for outer in _NESTED_IN[name] if outer in labels)])
        levels = renumber_levels(np.where(codes >= 0, nested, -1))
        if is_informative_factor(levels) and not any(np.array_equal(levels, other) for other in factors.values()):
            factors[name] = levels
    return factors


def is_informative_factor(levels: Codes) -> bool:
    """Return whether `levels`, numbered from 0, differ from one common level and from one level for each element."""
    return bool((levels != levels[0]).any() and levels.max() + 1 < np.count_nonzero(levels >= 0))
