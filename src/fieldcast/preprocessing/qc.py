"""Quality control of genotypes: filters on markers, then on lines."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fieldcast.data.genotypes import Genotypes, is_missing
from fieldcast.data.markers import Markers, compute_marker_statistics

# A frequency that equals a threshold passes it, whatever the rounding error.
_THRESHOLD_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class FilteredGenotypes:
    """The lines and markers that passed QC, sorted by name so that the file's order has no effect.

    Attributes:
        lines: The names.
        families: The families that the genotype file gives, empty where unknown.
        markers: The dosages of `lines`.
        line_checks: `line`, `missing` and `reason` for every line that was read. `reason` is empty if it was kept.
        source: The file, for messages.
        counts: JSON values for the QC report.
        unimputed_markers: For merged panels, `markers` with the calls that were read and no others.
    """

    lines: pd.Index
    families: np.ndarray
    markers: Markers
    line_checks: pd.DataFrame
    source: str
    counts: dict[str, object]
    unimputed_markers: Markers | None = None

    def without_imputation(self) -> FilteredGenotypes:
        """Return the calls that were read, for checks that compare single calls."""
        return self if self.unimputed_markers is None else replace(self, markers=self.unimputed_markers)


def check_marker_missingness(genotypes: Genotypes, max_missing: float) -> pd.DataFrame:
    """Return `marker`, `missing`, `maf` and `reason` for each marker of `genotypes`.

    `reason` is set where the reader excluded the marker or its fraction of missing calls exceeds `max_missing`.
    """
    statistics = compute_marker_statistics(genotypes.dosages)
    frequency = statistics["mean"] / genotypes.ploidy
    checks = genotypes.markers[["marker"]].assign(
        missing=1 - statistics["called"] / len(genotypes.lines),
        maf=np.nan if genotypes.scaled else np.minimum(frequency, 1 - frequency),
    )
    excluded = genotypes.markers["excluded"]
    is_incomplete = (checks["missing"] > max_missing + _THRESHOLD_TOLERANCE) | (statistics["called"] == 0)
    reasons = np.select([excluded != "", is_incomplete], [excluded, _describe_missingness(max_missing)], "")
    return checks.assign(reason=pd.array(reasons, dtype="str"))


def check_minor_allele_frequency(marker_checks: pd.DataFrame, min_maf: float) -> pd.DataFrame:
    """Set the `reason` of the remaining markers in `marker_checks` whose `maf` is under `min_maf` on every `panel`."""
    is_remaining = marker_checks["reason"] == ""
    is_rare = is_remaining & (marker_checks["maf"] < min_maf - _THRESHOLD_TOLERANCE)
    if "panel" in marker_checks:
        is_rare &= ~marker_checks["marker"].isin(marker_checks["marker"][is_remaining & ~is_rare])
    return marker_checks.assign(
        reason=marker_checks["reason"].mask(is_rare, f"minor allele frequency under {min_maf:g}")
    )


def filter_genotypes(genotypes: Genotypes, min_maf: float, max_missing: float) -> FilteredGenotypes:
    """Run all QC steps on the single panel `genotypes`, with the thresholds `min_maf` and `max_missing`."""
    marker_checks = check_minor_allele_frequency(check_marker_missingness(genotypes, max_missing), min_maf)
    line_checks = check_lines(
        genotypes.lines, genotypes.dosages, (marker_checks["reason"] == "").to_numpy(), max_missing
    )
    return apply_checks(genotypes, marker_checks, line_checks)


def apply_checks(genotypes: Genotypes, marker_checks: pd.DataFrame, line_checks: pd.DataFrame) -> FilteredGenotypes:
    """Keep the markers and lines of `genotypes` that have no `reason` in `marker_checks` and `line_checks`."""
    marker_indices, line_indices = (
        get_passing_indices(marker_checks, "marker"),
        get_passing_indices(line_checks, "line"),
    )
    dosages = np.ascontiguousarray(genotypes.dosages).take(marker_indices, axis=1)
    table = genotypes.markers.iloc[marker_indices].assign(file_order=marker_indices).reset_index(drop=True)
    kept = replace(genotypes, lines=genotypes.lines[line_indices], markers=table, dosages=dosages[line_indices])
    families = np.full(len(line_indices), "") if genotypes.families is None else genotypes.families[line_indices]
    counts: dict[str, object] = {
        "lines_read": len(genotypes.lines),
        "markers_read": len(marker_checks),
        "missing_calls": int((marker_checks["missing"] * len(genotypes.lines)).round().sum()),
        "markers_kept": len(marker_indices),
        "ploidy": genotypes.ploidy,
        "markers_scaled": genotypes.scaled,
        "genotypes": genotypes.notes,
    }
    markers = Markers.from_genotypes(kept)
    return FilteredGenotypes(kept.lines, families.astype(object), markers, line_checks, genotypes.source, counts)


def check_lines(lines: pd.Index, dosages: np.ndarray, is_counted: np.ndarray, max_missing: float) -> pd.DataFrame:
    """Check each line's fraction of missing calls.

    Args:
        lines: The names.
        dosages: lines × markers.
        is_counted: A mask of the markers that count.
        max_missing: The highest fraction that passes.

    Returns:
        `line`, `missing` and `reason` for each line.
    """
    missing_counts = np.array([np.count_nonzero(is_missing(line) & is_counted) for line in dosages])
    missing = missing_counts / max(is_counted.sum(), 1)
    reasons = np.where(missing > max_missing + _THRESHOLD_TOLERANCE, _describe_missingness(max_missing), "")
    return pd.DataFrame({"line": lines, "missing": missing, "reason": reasons})


def _describe_missingness(max_missing: float) -> str:
    return f"over {max_missing:.0%} of calls missing"


def get_passing_indices(checks: pd.DataFrame, name_column: str) -> np.ndarray:
    """Return the indices of the rows of `checks` without a `reason`, sorted by `name_column`."""
    return checks.loc[checks["reason"] == "", name_column].sort_values().index.to_numpy()
