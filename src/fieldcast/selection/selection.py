"""Selection of lines from a ranking."""

import pandas as pd

from fieldcast.config.predict import PredictOptions
from fieldcast.data.directions import Directions
from fieldcast.selection.merit import TOP_FRACTION
from fieldcast.selection.ranking import INDEX


def select_lines(ranking: pd.DataFrame, options: PredictOptions, directions: Directions) -> pd.DataFrame:
    """Return the best lines of `ranking` within the limits of `options`, with every trait's value.

    They are selected by the index, or if there is none, by each trait that has one of the `directions`.
    """
    is_index = ranking["trait"] == INDEX
    by_trait = ranking[~is_index]
    values = by_trait.pivot(index="line", columns="trait", values="value")[by_trait["trait"].unique()]
    selected = ranking[is_index if is_index.any() else ranking["trait"].isin(directions)]
    for trait, bounds in options.thresholds.items():
        selected = selected[selected["line"].isin(values.index[values[trait].between(*bounds.interval)])]
    if options.max_per_family:
        is_within_cap = selected.groupby(["trait", "family"]).cumcount() < options.max_per_family
        selected = selected[is_within_cap | (selected["family"] == "")]
    selected = selected.groupby("trait").head(get_selection_count(len(values), options))
    return selected.join(values.add_prefix("predicted "), on="line").reset_index(drop=True)


def get_selection_count(candidate_count: int, options: PredictOptions) -> int:
    """Return the number of lines that `options` request from `candidate_count` candidates."""
    return options.select or max(1, int(TOP_FRACTION * candidate_count))
