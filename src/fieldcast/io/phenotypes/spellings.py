"""One spelling for names that differ only in letter case or a final period."""

import unicodedata
from collections import defaultdict

import pandas as pd

Variants = dict[str, list[str]]


def find_variants(names: pd.Series) -> Variants:
    """Map the most frequent spelling of each name that has several among `names` to all of its spellings."""
    counts = names.value_counts(sort=False)
    spellings = defaultdict(list)
    for name, count in zip(counts.index.tolist(), counts.tolist(), strict=True):
        # Programs encode the same accent or space with different code points.
        spellings[unicodedata.normalize("NFKC", name).casefold().removesuffix(".")].append((-count, name))
    groups = sorted((min(group)[1], group) for group in spellings.values() if len(group) > 1)
    return {most_frequent: sorted(name for _, name in group) for most_frequent, group in groups}


def replace_variants(names: pd.Series, variants: Variants) -> pd.Series:
    """Replace each of `names` that is listed in `variants` with its key there."""
    replacements = {spelling: name for name, spellings in variants.items() for spelling in spellings}
    return names.map(replacements).fillna(names).astype("str") if replacements else names


def unify_spellings(names: pd.Series) -> pd.Series:
    """Replace each of `names` with its most frequent spelling."""
    return replace_variants(names, find_variants(names))


def find_distinct_lines(keys: pd.DataFrame, variants: Variants) -> set[str]:
    """Return the names in `variants` whose spellings differ in family, or share a replicate, in `keys`."""
    rows = keys[keys["line"].isin([spelling for group in variants.values() for spelling in group])]
    rows = rows.assign(name=replace_variants(rows["line"], variants))
    line_counts = rows.groupby(["name", "source", "environment", "year", "trial", "replicate"])["line"].nunique()
    family_counts = rows[rows["family"] != ""].groupby("name")["family"].nunique()
    return {*line_counts[line_counts > 1].index.get_level_values("name"), *family_counts[family_counts > 1].index}
