"""Columns that give the growing conditions of a plot: its site, season, trial instance or treatment."""

import re
from collections.abc import Sequence

import pandas as pd

from fieldcast.errors import InputError, quote_names
from fieldcast.io.cells import normalize_name
from fieldcast.io.phenotypes.column_names import RECORD_NAMES, is_identifier
from fieldcast.io.phenotypes.dates import parse_dates
from fieldcast.io.phenotypes.roles import has_labels
from fieldcast.io.phenotypes.table import Table, number_groups
from fieldcast.io.phenotypes.values import ValueParser

TREATMENT, SOWING = "treatment", "sowing"

_LABEL = r"(s|name|number|num|no|nr|id|dbid|code|abbr|type|label)?"
_INPUT = (
    r"(n|p|k|npk|nitrogen|phosphorus|potassium|fertili[sz](er|ation)|fertility|input|water(ing)?|moisture|irrig(ation)?"
    r"|drought|heat|salt|salinity|stress|fungicide|herbicide|insecticide|spray|seed(ing)?|sowing|crop|soil)"
)
_REGIME = r"(treat(ment)?|trt|tmt|trmt|management|mgmt|mgt|regimen?|condition)"
_SOWING_EVENT = r"(sowing|planting|seeding|transplanting|sow|sown|planted)"
# The names of each kind of condition. An environment's name lists the levels in this order.
_CONDITION_PATTERNS = {
    "location": re.compile(rf"(trial|test|field|study)?(location|locn?|locality|site|station|farm|field){_LABEL}"),
    "environment": re.compile(rf"(environment|environ|env){_LABEL}"),
    "instance": re.compile(rf"(trial|study)?(instance|occ){_LABEL}"),
    "season": re.compile(rf"(crop(ping)?|growing|planting|harvest|trial|study)?(season|year|yr|semester){_LABEL}"),
    SOWING: re.compile(
        rf"{_SOWING_EVENT}(date|time|window)|(date|time)(of)?{_SOWING_EVENT}|(sowing|tos|dos)(no|number)?"
    ),
    TREATMENT: re.compile(
        rf"{_INPUT}?{_REGIME}(level|\d)?{_LABEL}|{_INPUT}(level|rate|dose|supply|applied|application|system)(kg.*|mm)?"
        rf"|(irrigation|irrig|irrigated|watering|tillage|fertili[sz](er|ation)|fungicide|inoculation){_LABEL}"
        r"|(cropping|farming|production|tillage)system|managementfactor.*"
    ),
}
# Names of either a treatment or a measured trait, and of either a season or a selection cycle.
_TREATMENT_OR_TRAIT_PATTERN = re.compile(r"n|nitrogen|phosphorus|water|(plant)?density")
_SEASON_OR_LINE_PATTERN = re.compile(rf"(crop)?cycle{_LABEL}")
_UNIT_PATTERN = re.compile(r"\(.*\)|\[.*\]")

# A factor of a field trial rarely has more levels than this; a measurement usually has more values.
_MAX_LEVEL_COUNT = 12
# Sowing one field can take several days. Sowing-date treatments are usually two weeks or more apart.
_MAX_SOWING_DURATION = pd.Timedelta(days=7)
# A 0/1 trait in two plots takes both values with probability 0.5 at most, and so in 90% of 12 lines with
# probability 0.003. A column with a suggestive name or with text needs less evidence.
_MIN_CROSSED_FRACTION = 0.9
_MIN_CROSSED_LINE_COUNT = 12
_MIN_SUGGESTED_CROSSED_FRACTION = 0.6
_MIN_SUGGESTED_LINE_COUNT = 3


def find_conditions(
    table: Table, keys: pd.DataFrame, columns: Sequence[str], configured_columns: Sequence[str], parser: ValueParser
) -> dict[str, str]:
    """Return the kind of each of `columns` that gives a growing condition.

    Args:
        table: The table.
        keys: The text keys of its rows, including `trait` and `location`.
        columns: The columns that have no role and were not requested as traits.
        configured_columns: The columns that the settings declare to be conditions.
        parser: Tells numeric columns from text.

    Raises:
        InputError: If a column with an unknown name is crossed with the lines like a treatment.
    """
    conditions = dict.fromkeys(configured_columns, TREATMENT)
    columns = [name for name in columns if name not in conditions and has_labels(table.cells[name])]
    names = {column: normalize_name(_UNIT_PATTERN.sub("", column)) for column in columns}
    # The rows of one trait in one trial, under the conditions that have been found so far.
    key_columns = [keys[key] for key in ("environment", "year", "location", "trial", "trait")]
    trials = number_groups([*key_columns, *(table.cells[column] for column in conditions)])

    candidates = [
        (c, kind) for kind, pattern in _CONDITION_PATTERNS.items() for c in columns if pattern.fullmatch(names[c])
    ]
    for column, kind in candidates:
        if column not in conditions and _is_condition(table.cells[column], kind, keys["line"], trials, parser):
            conditions[column] = kind
            trials = number_groups([trials, table.cells[column]])

    columns = [
        column
        for column in columns
        if column not in conditions
        and names[column] not in RECORD_NAMES
        and 1 < table.cells[column].nunique() <= _MAX_LEVEL_COUNT
    ]
    if not columns:
        return conditions
    entries = number_groups([trials, keys["line"]])
    for column in columns:
        if inferred_kind := _infer_ambiguous_kind(table.cells[column], names[column], entries, parser):
            conditions[column] = inferred_kind
            entries = number_groups([entries, table.cells[column]])
    entries = number_groups([entries, keys["replicate"]])
    _reject_crossed_columns(table, [column for column in columns if column not in conditions], entries, parser)
    return conditions


def _is_condition(cells: pd.Series, kind: str, lines: pd.Series, trials: pd.Series, parser: ValueParser) -> bool:
    """Return whether a column with the name of a condition is neither a measurement nor an entry number."""
    if kind == TREATMENT and parser.is_numeric(cells) and cells.groupby(trials).nunique().max() > _MAX_LEVEL_COUNT:
        return False
    return not identifies_lines(cells, lines, trials)


def _infer_ambiguous_kind(cells: pd.Series, name: str, entries: pd.Series, parser: ValueParser) -> str | None:
    """Return the kind of condition of a column whose `name` has two meanings, or None if it has the other."""
    if _SEASON_OR_LINE_PATTERN.fullmatch(name) and cells.groupby(entries).nunique().max() > 1:
        return "season"
    if _TREATMENT_OR_TRAIT_PATTERN.fullmatch(name) and (
        not parser.is_numeric(cells) or _is_crossed(cells, entries, is_suggested=True)
    ):
        return TREATMENT
    return None


def _reject_crossed_columns(table: Table, columns: list[str], entries: pd.Series, parser: ValueParser) -> None:
    # A crossed column needs two rows for most entries.
    if len(entries) < (1 + _MIN_SUGGESTED_CROSSED_FRACTION) * entries.nunique():
        return
    for column in columns:
        cells = table.cells[column]
        if not is_identifier(column) and _is_crossed(cells, entries, is_suggested=not parser.is_numeric(cells)):
            raise InputError(
                f"{table.path}: each line has rows for each level of the column {column!r} "
                f"({quote_names(sorted(cells.unique()))}). Add it to layout.conditions if its levels are "
                "environments or treatments, set layout.replicate to it if they are replicates, "
                "or add it to layout.ignore."
            )


def identifies_lines(cells: pd.Series, lines: pd.Series, groups: pd.Series) -> bool:
    """Return whether each value of `cells` has one of `lines` in each of `groups`, as an entry number does."""
    has_enough_lines = lines.groupby(groups).nunique().max() >= _MIN_SUGGESTED_LINE_COUNT
    return bool(has_enough_lines and lines.groupby([groups, cells]).nunique().max() == 1)


def is_single_sowing(dates: pd.Series, trials: pd.Series) -> bool:
    """Return whether the sowing `dates` of one environment are not a treatment.

    They are not if they span a few days, or if each of several `trials` has one date: the trial
    effect then accounts for the date.
    """
    if trials.nunique() > 1 and dates.groupby(trials).nunique().max() == 1:
        return True
    interpretations = parse_dates(dates)
    return bool(interpretations) and all(days.max() - days.min() <= _MAX_SOWING_DURATION for days in interpretations)


def _is_crossed(cells: pd.Series, entries: pd.Series, is_suggested: bool) -> bool:
    """Return whether most `entries` (lines within trials) have each level of `cells` equally often."""
    min_fraction = _MIN_SUGGESTED_CROSSED_FRACTION if is_suggested else _MIN_CROSSED_FRACTION
    min_count = _MIN_SUGGESTED_LINE_COUNT if is_suggested else _MIN_CROSSED_LINE_COUNT
    counts = cells.groupby([entries, cells]).size().unstack(fill_value=0).drop(columns="", errors="ignore")
    balanced_mask = (counts.min(axis="columns") == counts.max(axis="columns")) & (counts.iloc[:, 0] > 0)
    return bool(counts.shape[1] > 1 and balanced_mask.sum() >= max(min_count, min_fraction * len(counts)))
