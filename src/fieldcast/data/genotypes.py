"""Marker dosages of named lines."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
import pandas as pd

MISSING = -1
MARKER_COLUMNS = ["marker", "chromosome", "position", "ref", "alt", "excluded", "counted_allele"]
# Follows the allele count in the `excluded` text of a multiallelic marker.
MULTIALLELIC_REASON = "alleles seen"


class CountedAllele(StrEnum):
    """What determines the allele that a marker's dosages count."""

    GENOME_ALT = "genome_alt"  # The allele that differs from the reference genome.
    NAMED = "named"  # Only the marker's `alt` column.
    MAJOR = "major"  # The frequencies in the exported file.
    UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class Genotypes:
    """Copies of each marker's `alt` allele in each line.

    Attributes:
        lines: Unique names.
        markers: One row for each marker, with `MARKER_COLUMNS`. `marker` is unique. `position`
            is a nullable integer; the others are text, empty where unknown. `excluded` gives the
            reason why a marker cannot be used, such as a third allele. `counted_allele` is a
            `CountedAllele` value; it is empty for simulated markers and in models of format version 1.
        dosages: lines × markers, in either memory order: int8 with `MISSING`, or float32 with
            NaN where dosages are fractional or scaled.
        ploidy: The maximum dosage.
        scaled: Whether the markers are centred and scaled, so that they have no range and no frequency.
        families: Each line's family where the file gives them, empty where it is blank.
        source: The file, for messages.
        notes: What the reader recognised and counted, for the QC report. JSON values only.
        extra_alleles: Dosages of the third and later alleles of multiallelic markers, indexed by line
            name, with a column for each (marker name, allele).
    """

    lines: pd.Index
    markers: pd.DataFrame
    dosages: np.ndarray
    ploidy: int = 2
    scaled: bool = False
    families: np.ndarray | None = None
    source: str = "genotypes"
    notes: dict[str, object] = field(default_factory=dict)
    extra_alleles: pd.DataFrame = field(default_factory=pd.DataFrame)


def is_missing(dosages: np.ndarray) -> np.ndarray:
    """Return the mask of the missing calls in `dosages`."""
    return np.isnan(dosages) if dosages.dtype.kind == "f" else dosages == MISSING


def reverse_dosages(dosages: np.ndarray, ploidy: int, marker_mask: np.ndarray | bool = True) -> None:
    """Count the other allele, in place.

    Args:
        dosages: A matrix that is coded as `Genotypes.dosages`.
        ploidy: The maximum dosage.
        marker_mask: The columns to reverse.
    """
    for row in dosages:
        np.subtract(ploidy, row, out=row, where=marker_mask & ~is_missing(row))


def create_marker_table(names: object, **columns: object) -> pd.DataFrame:
    """Return a table with `MARKER_COLUMNS`.

    Args:
        names: The marker names.
        **columns: The other columns that are known. The rest are empty.
    """
    table = pd.DataFrame({"marker": names, **columns}).reset_index(drop=True).reindex(columns=MARKER_COLUMNS)
    text_columns = [column for column in MARKER_COLUMNS if column != "position"]
    table[text_columns] = table[text_columns].astype("str").fillna("")
    return table.astype({"position": "Int64"})
