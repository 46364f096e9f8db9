"""A plan as randomised plots with positions in a field."""

import math
import re

import numpy as np
import pandas as pd

from fieldcast.config.design import DesignOptions

_COLUMNS = [
    *["environment", "plot", "replicate", "block", "line", "family", "check"],
    *["plot_id", "location", "year", "row", "column"],
]


def create_field_book(plan: pd.DataFrame, sites: pd.DataFrame, options: DesignOptions, seed: int) -> pd.DataFrame:
    """Return one row for each plot. Plots are numbered along the rows of the field, in alternating directions.

    Args:
        plan: The number of `plots` of each line at each site.
        sites: `location`, `year` and `region`, indexed by name. The regions are included if any is known.
        options: The replicates, the block size and the field width.
        seed: Of the randomisation.
    """
    rng, fields = np.random.default_rng(seed), []
    for _, entries in plan.groupby("environment"):
        field = _randomise_field(entries, options, rng)
        width = options.field_width or math.ceil(math.sqrt(len(field)))
        rows, offsets = np.divmod(np.arange(len(field)), width)
        columns = np.where(rows % 2, width - offsets, offsets + 1)
        fields.append(field.assign(plot=np.arange(len(field)) + 1, row=rows + 1, column=columns))
    book = pd.concat(fields, ignore_index=True).join(sites, on="environment")
    numbers = book["plot"].astype("str").str.zfill(len(str(book["plot"].max())))
    prefixes = book["environment"].map(_create_site_codes(sites.index))
    book["plot_id"] = prefixes + "_" + book["year"].astype("str") + "_" + numbers
    return book[_COLUMNS + ["region"] * bool((sites["region"] != "").any())]


def _randomise_field(entries: pd.DataFrame, options: DesignOptions, rng: np.random.Generator) -> pd.DataFrame:
    """Return one site's plots in field order. Each replicate holds every candidate, and checks are spread evenly."""
    entries = entries.sample(frac=1, random_state=rng).sort_values(["check", "plots"], ascending=False, kind="stable")
    plots = entries.loc[entries.index.repeat(entries["plots"])].drop(columns="plots")
    # A line's plots are consecutive, so cyclic assignment puts them in different replicates, and then different blocks.
    plots["replicate"] = np.arange(len(plots)) % options.replicates + 1
    replicates = []
    for _, replicate in plots.groupby("replicate"):
        block_count = max(1, round(len(replicate) / options.block_size))
        replicate["block"] = rng.permutation(block_count)[np.arange(len(replicate)) % block_count] + 1
        replicates.append(replicate.sample(frac=1, random_state=rng).sort_values("block", kind="stable"))
    return pd.concat(replicates)


def _create_site_codes(names: pd.Index) -> dict[str, str]:
    """Return a unique code for each site, without the characters that are special in file names and spreadsheets."""
    codes = [re.sub(r"\W+", "-", name).strip("-") or "site" for name in names]
    if len({code.casefold() for code in codes}) < len(codes):
        codes = [f"{code}-{number}" for number, code in enumerate(codes, 1)]
    return dict(zip(names, codes, strict=True))
