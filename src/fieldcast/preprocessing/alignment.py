"""Alignment of new genotypes to a trained model's markers: their order, their alleles and their means."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.data.genotypes import MISSING, MULTIALLELIC_REASON, Genotypes, is_missing, reverse_dosages
from fieldcast.data.markers import Markers, compute_marker_statistics
from fieldcast.errors import InputError, quote_names
from fieldcast.preprocessing.counted_allele import reconcile_coding, validate_counted_allele

# Policy: the fraction of the model's markers that a file must have, and the fraction that may have other alleles.
MIN_OVERLAP = 0.5
MAX_CONFLICT_FRACTION = 0.02
# A marker without a call in this many lines has failed. In fewer lines the calls are only missing, as they would
# be if the same lines were in a larger file.
_MIN_LINES_FOR_FAILURE = 10
# Fractional dosages of a call's alleles sum to the ploidy within this tolerance.
_DOSAGE_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Aligned:
    """The result of `align`.

    Attributes:
        markers: The model's markers with the new lines' dosages.
        usable: The mask of the model's markers that the new file has.
        counts: The numbers of markers that were used, absent, swapped and so on, for the report.
    """

    markers: Markers
    usable: np.ndarray
    counts: dict[str, object]


@dataclass(frozen=True, eq=False)
class AlleleMatch:
    """How the alleles of two marker tables correspond. Each attribute is a mask of their rows.

    Attributes:
        named: Both tables name an allele.
        swapped: The second table counts the first table's `ref`.
        incompatible: The alleles match in neither order.
    """

    named: np.ndarray
    swapped: np.ndarray
    incompatible: np.ndarray


def match_alleles(target: pd.DataFrame, source: pd.DataFrame) -> AlleleMatch:
    """Compare the alleles of two marker tables row by row. An empty allele matches any.

    Args:
        target: The markers whose `alt` is to be counted.
        source: The same markers in the same order, as another file has them.
    """
    ref, alt, source_ref, source_alt = (
        table[allele].str.upper().to_numpy(dtype=object) for table in (target, source) for allele in ("ref", "alt")
    )

    def is_compatible(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        crossed = ((ref == second) & (ref != "")) | ((alt == first) & (alt != ""))
        equal = ((ref == first) | (ref == "") | (first == "")) & ((alt == second) | (alt == "") | (second == ""))
        return equal & ~crossed

    same, swapped = is_compatible(source_ref, source_alt), is_compatible(source_alt, source_ref)
    return AlleleMatch((ref + alt != "") & (source_ref + source_alt != ""), swapped & ~same, ~swapped & ~same)


def harmonize_alleles(
    target: pd.DataFrame, genotypes: Genotypes, indices: np.ndarray
) -> tuple[np.ndarray, AlleleMatch]:
    """Return dosages of the `alt` alleles of another marker table, and how the alleles corresponded.

    A call with an allele that `target` lacks becomes missing, and the marker's other calls are kept, so
    a line's dosages do not depend on the other lines. A marker is `incompatible` only if such a call occurs
    and `genotypes` lacks one of the target's alleles.

    Args:
        target: A marker table.
        genotypes: The calls to convert.
        indices: For each row of `target`, the index of that marker in `genotypes`, or -1 if it is absent.
            The dosages of an absent marker are undefined.
    """
    source = genotypes.markers.iloc[indices].reset_index(drop=True)
    match, present = match_alleles(target, source), indices >= 0
    dosages = np.ascontiguousarray(genotypes.dosages).take(indices, axis=1)
    extra_alleles: dict[str, dict[str, np.ndarray]] = {}
    for (marker, allele), column in genotypes.extra_alleles.reindex(genotypes.lines).items():
        extra_alleles.setdefault(marker, {})[allele.upper()] = column.to_numpy()
    recount_mask = present & match.named & (match.incompatible | source["marker"].isin(extra_alleles).to_numpy())
    incompatible = np.zeros(len(target), dtype=bool)
    target_alleles, source_alleles = (
        table[["ref", "alt"]].apply(lambda column: column.str.upper()).to_numpy() for table in (target, source)
    )
    for index in np.flatnonzero(recount_mask):
        (ref, alt), column = source_alleles[index], dosages[:, index]
        counts: dict[str, Any] = {alt: column.astype(float), **extra_alleles.get(source["marker"].iat[index], {})}
        counts[ref] = genotypes.ploidy - sum(counts.values())
        ref_count, alt_count = (counts.get(allele, 0) for allele in target_alleles[index])
        called_mask = ~is_missing(column)
        foreign_mask = called_mask & (ref_count + alt_count < genotypes.ploidy - _DOSAGE_TOLERANCE)
        # Some files write a failed call as a homozygous deletion.
        has_conflict = (foreign_mask & (counts.get("-", 0) < genotypes.ploidy)).any()
        incompatible[index] = has_conflict and not counts.keys() >= set(target_alleles[index])
        column[:] = np.where(called_mask & ~foreign_mask, alt_count, _get_missing_value(dosages))
    swapped = present & match.swapped & ~recount_mask
    reverse_dosages(dosages, genotypes.ploidy, swapped)
    return dosages, AlleleMatch(present & match.named, swapped, incompatible)


def align(new: Genotypes, trained: Markers) -> Aligned:
    """Express new genotypes in a model's markers, which are matched by name and allele.

    Args:
        new: The genotypes to predict.
        trained: The model's markers.

    Raises:
        InputError: The codings differ, too few markers match, or the counted allele cannot be established.
    """
    if (new.scaled, new.ploidy) != (trained.scaled, trained.ploidy):
        raise InputError(
            f"{new.source}: these calls are {_describe_coding(new)}, but the model was trained on ones that are "
            f"{_describe_coding(trained)}. Use the same coding, or set reading.ploidy or reading.coding."
        )
    indices = pd.Index(new.markers["marker"]).get_indexer(trained.table["marker"])
    source = new.markers.iloc[indices].reset_index(drop=True)
    dosages, match = harmonize_alleles(trained.table, new, indices)
    is_recounted = source["excluded"].str.contains(MULTIALLELIC_REASON) & match.named & (not new.extra_alleles.empty)
    found = (indices >= 0) & ((source["excluded"] == "") | is_recounted).to_numpy()
    conflicts = found & match.incompatible
    if conflicts.sum() > MAX_CONFLICT_FRACTION * found.sum():
        first = conflicts.argmax()
        expected, actual = ("/".join(table.iloc[first][["ref", "alt"]]) for table in (trained.table, source))
        raise InputError(
            f"{new.source}: the alleles of {conflicts.sum()} of {found.sum()} markers cannot be reconciled with "
            f"the model's. For example, {source['marker'][first]!r} is {actual} here and {expected} in the model. "
            "Use the same reference genome and strand as in training."
        )
    called = (compute_marker_statistics(dosages)["called"] > 0).to_numpy()
    usable = found & (called | (len(new.lines) < _MIN_LINES_FOR_FAILURE))
    if usable.mean() < MIN_OVERLAP:
        raise InputError(
            f"{new.source} has calls for only {usable.sum()} of the model's {len(usable)} markers, and "
            f"{MIN_OVERLAP:.0%} are needed. It has {quote_names(new.markers['marker'])}, and lacks "
            f"{quote_names(trained.table['marker'][~usable])}. Use the same marker names, or train on the "
            "shared markers."
        )
    dosages[:, ~usable] = _get_missing_value(dosages)
    reconcile_coding(new, trained, dosages, match.named)
    if not trained.scaled:
        validate_counted_allele(new, trained, dosages, match.named)
    counts: dict[str, object] = {
        "model_markers": len(usable),
        "markers_used": int(usable.sum()),
        "markers_absent": int((~usable).sum()),
        "markers_with_conflicting_alleles": int(conflicts.sum()),
        "markers_with_swapped_alleles": int((usable & match.swapped).sum()),
        "markers_not_in_model": len(new.markers) - int((indices >= 0).sum()),
    }
    absent_variance = float(trained.table["variance"][~usable].sum())
    return Aligned(replace(trained, dosages=dosages, absent_variance=absent_variance), usable, counts)


def _describe_coding(calls: Genotypes | Markers) -> str:
    return "centred and scaled" if calls.scaled else f"dosages from 0 to {calls.ploidy}"


def _get_missing_value(dosages: np.ndarray) -> float:
    return MISSING if dosages.dtype == np.int8 else np.nan
