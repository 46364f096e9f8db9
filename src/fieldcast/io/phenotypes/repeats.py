"""Several values of one trait in one plot, which are not replicates."""

import pandas as pd

from fieldcast.data.phenotypes import DESIGN_COLUMNS
from fieldcast.errors import InputError, quote_names
from fieldcast.io.phenotypes.dates import parse_dates, remove_times
from fieldcast.io.phenotypes.environments import LocationFormatter
from fieldcast.io.phenotypes.spellings import unify_spellings
from fieldcast.io.phenotypes.table import Table, number_groups


class RepeatedDateFilter:
    """Keeps the last date of a trait that was recorded on several dates in the same plots.

    Args:
        table: The table, which receives a notice for each trait that loses values.
        date_column: The column that gives the date of each row.
        keys: The text keys of the rows, including `subsample`.
        conditions: The columns of growing conditions.
    """

    def __init__(self, table: Table, date_column: str, keys: pd.DataFrame, conditions: list[str]) -> None:
        self._table = table
        self._dates = remove_times(table.cells[date_column])
        levels = [keys["environment"], keys["year"], keys["location"], *(table.cells[name] for name in conditions)]
        self._environments = number_groups([unify_spellings(column) for column in levels])
        plot_columns = ["line", "plot", "subsample", *DESIGN_COLUMNS]
        self._plots = number_groups([self._environments, *(unify_spellings(keys[name]) for name in plot_columns)])
        self._has_repeated_plots = not self._plots.is_unique
        self._has_plot_names = bool((keys["plot"] != "").any())
        self._has_design = bool((keys[["replicate", "block", "row"]] != "").any(axis=None))

    def keep_last_date(self, trait: str, values: pd.Series) -> pd.Series:
        """Return `values` of `trait` without those that a later date supersedes."""
        if not self._has_repeated_plots:
            return values
        rows = pd.DataFrame({"environment": self._environments, "plot": self._plots, "date": self._dates})
        rows = rows.loc[values.dropna().index]
        rows["is_repeated"] = rows.groupby("plot")["date"].transform("nunique") > 1
        # Most plots are repeated in a time series. A few are corrections, or checks in plots without names.
        plots = rows.drop_duplicates("plot")
        rows["is_series"] = rows["environment"].map(plots.groupby("environment")["is_repeated"].mean() > 0.5)
        rows = rows[rows["is_series"] | (rows["is_repeated"] & self._has_plot_names)]
        if rows.empty:
            return values
        prefix = f"{self._table.format_location(rows['is_repeated'].idxmax())}: {trait!r} has several dates"
        if not (self._has_plot_names or self._has_design):
            raise InputError(
                f"{prefix} for each line in the column {self._dates.name!r}. Add a column of plots if the same plots "
                f"were recorded again, or add {self._dates.name!r} to layout.ignore if the rows are replicates."
            )
        masks = [_find_superseded_rows(rows, days) for days in parse_dates(rows["date"])]
        if not masks or not all(mask.equals(masks[0]) for mask in masks):
            raise InputError(
                f"{prefix} in one plot, and the order of {quote_names(rows['date'].unique())} in the column "
                f"{self._dates.name!r} is ambiguous. Write the dates as 2025-05-31."
            )
        superseded = rows.index[masks[0]]
        self._table.dropped_row_counts["earlier date of a plot"] += len(superseded)
        self._table.notices.append(
            f"{self._table.path}: {trait!r} was recorded on several dates in the same plots. The last date was kept, "
            f"and {len(superseded)} earlier values were left out. To use every date, add {self._dates.name!r} to "
            "layout.conditions."
        )
        return values.mask(values.index.isin(superseded))


def _find_superseded_rows(rows: pd.DataFrame, days: pd.Series) -> pd.Series:
    earlier_mask = days < days.groupby(rows["plot"]).transform("max")
    # A plot that the last round of a time series missed must not contribute a value from an earlier round.
    previous_days = days.where(earlier_mask & rows["is_series"]).groupby(rows["plot"]).transform("max")
    return earlier_mask | (days <= previous_days.groupby(rows["environment"]).transform("median"))


def mask_duplicate_values(
    keys: pd.DataFrame, values: pd.DataFrame, format_location: LocationFormatter
) -> tuple[pd.DataFrame, list[str]]:
    """Count a value that is given twice for one plot once, and reject two different values.

    This applies to a `plot_id` everywhere, and to a plot number across files. Within a file, the
    rows of one plot number may be single plants.

    Args:
        keys: The text keys, with the final environments and the columns `subsample` and `has_plot_id`.
        values: The trait values, on the index of `keys`.
        format_location: Returns the file and the row of an index label.

    Returns:
        `values` with NaN for the duplicates, and the notices for the user.
    """
    if not keys["has_plot_id"].any() and keys["source"].nunique() == 1:
        return values, []
    keys = keys[keys["plot"] != ""]
    plot_columns = ["environment", "plot", "subsample", "trial", "replicate", "block"]
    rows = keys[["line", "source", "has_plot_id"]].assign(plot=number_groups([keys[name] for name in plot_columns]))
    rows = rows[rows.duplicated("plot", keep=False)]
    rows = rows[rows["has_plot_id"] | (rows.groupby("plot")["source"].transform("nunique") > 1)]
    values, duplicate_count = values.copy(deep=False), 0
    for trait in values if len(rows) else []:
        observed = rows.assign(value=values[trait]).dropna(subset="value")
        # A plot number may recur for other lines, for example in each range of the field.
        observed["owner"] = observed["line"].mask(observed["has_plot_id"], "")
        first = observed.assign(label=observed.index).groupby(["plot", "owner"]).transform("first")
        repeat_mask = (first["label"] != observed.index) & (
            observed["has_plot_id"] | (first["source"] != observed["source"])
        )
        conflict_mask = repeat_mask & (first[["line", "value"]] != observed[["line", "value"]]).any(axis="columns")
        if conflict_mask.any():
            label = conflict_mask.idxmax()
            raise InputError(
                f"{format_location(label)}: the plot {keys.at[label, 'plot']!r} has {trait!r} "
                f"{observed.at[label, 'value']:g} for {observed.at[label, 'line']!r} here, but "
                f"{first.at[label, 'value']:g} for {first.at[label, 'line']!r} in "
                f"{format_location(first.at[label, 'label'])}. Keep one value, or give each season a year "
                "and each plant a number."
            )
        values.loc[observed.index[repeat_mask], trait] = float("nan")
        duplicate_count += int(repeat_mask.sum())
    notice = f"{duplicate_count} values were given twice for the same plot, and were counted once."
    return values, [notice] if duplicate_count else []
