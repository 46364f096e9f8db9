"""Display formatting of tables: headings, and one precision for each column and trait."""

import math
import re

import numpy as np
import pandas as pd

from fieldcast.errors import sanitize_text

_HEADINGS = {
    "cor": "correlation",
    "cor_overall": "correlation overall",
    "cor_within_families": "correlation within families",
    "coverage": "share inside 90% interval",
    "difference": "gain in correlation",
    "equal_calls": "share of equal calls",
    "environment_count": "environments",
    "plot_count": "plots",
    "gain_in_cor": "gain in correlation",
    "gain_over_twin_percent": "gain, %",
    "gain_percent": "gain, %",
    "held_out": "left out",
    "nrmse_mean": "RMSE / mean",
    "nrmse_sd": "RMSE / SD",
    "p_top_10": "chance of top 10%",
    "percent_of_checks": "% of checks",
    "pm_10": "top 10% found, %",
    "pm_20": "top 20% found, %",
    "sd": "SD",
    "twin": "unweighted model",
}
_DECIMALS = {
    **dict.fromkeys(["reliability", "reliability_within_family", "p_top_10", "heritability", "coverage"], 2),
    **dict.fromkeys(["cor_overall", "cor_within_families", "distance", "test_fraction"], 2),
    **dict.fromkeys(["pm_10", "pm_20", "gain_percent", "gain_over_twin_percent", "percent_of_checks"], 1),
    **dict.fromkeys(["cor", "difference", "gain_in_cor", "nrmse_mean", "nrmse_sd"], 3),
}
_MAX_DECIMALS = 9
_ONTOLOGY_CODE_PATTERN = re.compile(r" ?\| ?[A-Za-z]+(?:_\d+)?:\d+")
_TRAIT_COLUMNS = ("trait", "selected_by")


def shorten_trait_names(text: str) -> str:
    """Remove the ontology codes from the trait names in `text`, as in `Grain yield|CO_321:0001218`."""
    return _ONTOLOGY_CODE_PATTERN.sub("", text)


def format_heading(column: object) -> str:
    """Return the heading of `column`. A name with a space may contain a trait name, and is not changed."""
    name = shorten_trait_names(str(column))
    return name if " " in name else _HEADINGS.get(name, name.replace("_", " "))


def format_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` as text, without its blank columns. Numbers are rounded separately for each `trait`."""
    table = table.reset_index(drop=True)
    traits = table["trait"].astype("str") if "trait" in table else pd.Series("", table.index)
    text = {}
    for name, values in table.items():
        if values.dtype.kind == "f":
            decimals = {trait: _DECIMALS.get(name, choose_decimals(subset)) for trait, subset in values.groupby(traits)}
            text[name] = [format_number(value, decimals[trait]) for value, trait in zip(values, traits, strict=True)]
        else:
            text[name] = [_format_cell(value) for value in values.astype(object).where(values.notna(), "")]
    for name in text.keys() & _TRAIT_COLUMNS:
        short_names = {trait: shorten_trait_names(trait) for trait in set(text[name])}
        # The code may be all that distinguishes two traits.
        if len(set(short_names.values())) == len(short_names):
            text[name] = [short_names[trait] for trait in text[name]]
    return pd.DataFrame({name: cells for name, cells in text.items() if any(cells)})


def choose_decimals(values: pd.Series) -> int:
    """Return the decimals that give `values` about four significant digits, or three if they are below 1."""
    magnitude = values[np.isfinite(values)].abs().quantile(0.75)
    if not magnitude > 0:
        return 3
    return int(np.clip((3 if magnitude >= 1 else 2) - math.floor(math.log10(magnitude)), 0, _MAX_DECIMALS))


def format_number(value: float, decimals: int) -> str:
    """Return `value` with this many `decimals`, or an empty string for NaN."""
    return "" if math.isnan(value) else f"{value:z.{decimals}f}"


def _format_cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = str(value)
    return text if text.isprintable() else sanitize_text(text).replace("\n", " ")
