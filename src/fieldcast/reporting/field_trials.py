"""The sentences and sections of the ingestion report that concern plots."""

import pandas as pd

from fieldcast.arrays import Tables
from fieldcast.errors import quote_names
from fieldcast.preprocessing.line_means import EXCLUDED
from fieldcast.reporting.page import Section, format_count

# Layout: the gross errors and names that fit a terminal summary. The tables list all.
_MAX_LISTED = 10


def summarise_field_trials(tables: Tables) -> list[str]:
    """Return sentences that name the gross errors in `tables["outliers"]` and the rows of `tables["unconnected"]`."""
    errors = tables["outliers"][tables["outliers"]["action"] == EXCLUDED]
    summary_lines = []
    if len(errors):
        summary_lines.append(
            f"Gave no weight to {format_count(len(errors), 'value')} (see outliers.csv). Correct the file, or, if "
            "they are real, list the trait in screening.keep_extremes:"
        )
        summary_lines += [
            f"  {row['source']}, row {row['source_row']}: {row['trait']!r} of {row['line']!r} in "
            f"{row['environment']!r} is {row['value']:g}, which {row['reason']}."
            for row in errors.head(_MAX_LISTED).to_dict("records")
        ]
        if len(errors) > _MAX_LISTED:
            summary_lines.append(f"  ... and {len(errors) - _MAX_LISTED:,} more.")
    for level, rows in tables["unconnected"].groupby("level", sort=False):
        names = rows["environment"] + ":" + rows["trial"] if level == "trial" else rows[level]
        scope = "its environment's other trials" if level == "trial" else f"the other {level}s"
        summary_lines.append(
            f"No shared line connects the {level} {quote_names(names.unique(), _MAX_LISTED)} with {scope} "
            f"({quote_names(rows['trait'].unique())}; see unconnected.csv). Comparisons across them assume that their "
            "lines are equally good, as far as the kinship does not show otherwise."
        )
    return summary_lines


def create_field_trial_sections(tables: Tables, exclusions: list[dict[str, object]]) -> list[Section]:
    """Return the sections for `trials`, `unconnected` and `outliers` of `tables`, and for the user's `exclusions`."""
    trials = tables["trials"]
    return [
        Section("Left out by the settings", table=pd.DataFrame(exclusions)),
        Section(
            "Trials",
            "The design effects that were removed, and the heritability of line means where plots repeat.",
            table=trials[trials["heritability"].notna() | (trials["effects"].fillna("") != "")],
        ),
        Section("Not connected by any shared line", table=tables["unconnected"]),
        Section(
            "Outlying plots",
            "Excluded values have no weight, and kept ones count. Check both.",
            table=tables["outliers"].sort_values("action", kind="stable"),
        ),
    ]
