"""Application of the settings `exclude.*` and `screening.*` to the records."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.config.exclude import ExcludeOptions, ScreeningOptions
from fieldcast.data.directions import match_trait_names
from fieldcast.data.phenotypes import DESIGN_COLUMNS, Phenotypes
from fieldcast.errors import InputError, format_suggestion, quote_names
from fieldcast.preprocessing.units import check_units


def prepare_records(phenotypes: Phenotypes, exclude: ExcludeOptions, screening: ScreeningOptions) -> Phenotypes:
    """Apply `exclude` to `phenotypes`, check the units of the rest, and add `unscreened_traits` to the notes.

    Raises:
        InputError: A setting has an unknown name, or an environment is in other units.
    """
    available: Any = phenotypes.notes.get("available_traits", [])
    traits = list(dict.fromkeys([*phenotypes.values.columns, *available]))
    accepted = match_trait_names("screening.accept_scales", screening.accept_scales, traits)
    unscreened = match_trait_names("screening.keep_extremes", screening.keep_extremes, traits)
    phenotypes = exclude_records(phenotypes, exclude)
    check_units(phenotypes, accepted.values())
    return replace(phenotypes, notes=phenotypes.notes | {"unscreened_traits": list(unscreened.values())})


def exclude_records(phenotypes: Phenotypes, options: ExcludeOptions) -> Phenotypes:
    """Return `phenotypes` with NaN for the excluded rows, which still label their lines' families.

    The notes gain `excluded` (the `setting`, `name` and number of `rows` with values for each name) and a notice.

    Raises:
        InputError: A name matches nothing, a plot's name matches several plots, or no value remains.
    """
    if options == ExcludeOptions():
        return phenotypes
    keys, has_values = phenotypes.keys, phenotypes.values.notna().any(axis=1).to_numpy()
    is_excluded, counts = np.zeros(len(keys), dtype=bool), []
    for kind, names in (("environment", options.environments), ("trial", options.trials), ("plot", options.plots)):
        for name, rows in _match_names(keys, kind, names).items():
            is_excluded[rows] = True
            counts.append({"setting": f"exclude.{kind}s", "name": name, "rows": int(has_values[rows].sum())})
    if not has_values[~is_excluded].any():
        raise InputError("The settings exclude.* leave out every phenotype. Remove some of their names.")
    notice = (
        f"The settings exclude.* left out {np.count_nonzero(has_values & is_excluded):,} of {has_values.sum():,} "
        f"rows with values: {quote_names((item['name'] for item in counts), 8)}."
    )
    notices: Any = phenotypes.notes.get("notices", [])
    values = phenotypes.values.copy()
    values[is_excluded] = np.nan
    return replace(
        phenotypes, values=values, notes=phenotypes.notes | {"excluded": counts, "notices": [*notices, notice]}
    )


def _match_names(keys: pd.DataFrame, kind: str, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Return the row indices of each of `names`, which denote a `kind` of unit."""
    if not names:
        return {}
    keys = keys.reset_index(drop=True)
    spellings = _list_spellings(keys, kind)
    matches = spellings[spellings.isin(names)]
    rows = {name: np.unique(group.index) for name, group in matches.groupby(matches.to_numpy())}
    for name in names:
        if name not in rows:
            # A similar plot number is another plot, so it is no useful suggestion.
            suggestion = "" if kind == "plot" else format_suggestion(name, spellings.unique())
            examples = quote_names(spellings.loc[[spellings.index.min()]] if kind == "plot" else spellings.unique(), 12)
            raise InputError(
                f"exclude.{kind}s names {name!r}, which is no {kind} of the phenotype files.{suggestion} "
                + (f"Valid names include {examples}." if len(spellings) else f"They have no {kind} column.")
            )
        if (
            kind == "plot"
            and len(plots := keys.loc[rows[name]].drop_duplicates(["line", "environment", *DESIGN_COLUMNS])) > 1
        ):
            raise InputError(
                f"exclude.plots names {name!r}, which matches {len(plots)} plots, in the environments "
                f"{quote_names(plots['environment'].unique())}. Write ENVIRONMENT:PLOT, ENVIRONMENT:TRIAL:PLOT, "
                "FILE:ROW or ENVIRONMENT:FILE:ROW."
            )
    return {name: rows[name] for name in names}


def _list_spellings(keys: pd.DataFrame, kind: str) -> pd.Series:
    """Return every name of each row's unit, indexed by row. Names are not split: a label may contain a colon."""
    if kind == "environment":
        return keys["environment"]
    environments, trials = keys["environment"] + ":", keys["trial"].replace("", None)
    if kind == "trial":
        return pd.concat([trials, environments + trials]).dropna()
    file_names = keys["source"].map({source: PurePath(source).name for source in keys["source"].unique()})
    row_numbers = ":" + keys["source_row"].replace("", None)
    labels = [keys["plot"].replace("", None), file_names + row_numbers, keys["source"] + row_numbers]
    prefixes = ["", environments, environments + trials + ":"]
    return pd.concat([prefix + label for label in labels for prefix in prefixes]).dropna()
