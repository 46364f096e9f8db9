"""Checks that new dosages count the same allele as a model's, where allele names cannot establish it."""

import numpy as np
import pandas as pd

from fieldcast.data.genotypes import CountedAllele, Genotypes, reverse_dosages
from fieldcast.data.markers import Markers, compute_marker_statistics
from fieldcast.errors import InputError

# The dosages that the lower and the higher code of a two-valued table can denote. The first is the readers' default.
_TWO_CODE_DOSAGES = {"0/1": [(0, 2), (0, 1), (1, 2)], "1/2": [(0, 2), (1, 2)]}

# Heuristics on allele frequencies minus 0.5. Sampling alone gives one cross of 25 inbred lines this mean square.
_MIN_INFORMATIVE_MEAN_SQUARE = 0.01
# To confirm the counted allele, the mean square must also be this multiple of its sampling variance.
_MIN_SIGNAL_TO_NOISE = 3
# A cosine between new and training values below minus this refutes the counted allele.
_MIN_REFUTING_COSINE = 0.25
# A table is partly reversed if this many markers, and this fraction of the skewed ones, are skewed the other way.
_MIN_SKEW, _MIN_REVERSED_COUNT, _MIN_REVERSED_FRACTION = 0.3, 20, 0.35
# Two exports of the same lines differ by less than this in mean frequency, although QC drops some lines.
_MAX_SAME_EXPORT_DIFFERENCE = 0.02

_ADVICE = (
    "Set reading.counted_allele to alt if they count the same allele as in training, or to ref if they count the "
    "other. Files that name their alleles, such as VCF, need no setting."
)


def reconcile_coding(new: Genotypes, trained: Markers, dosages: np.ndarray, named_mask: np.ndarray) -> None:
    """Convert dosages, in place, to the scale and the counted allele of the model's training file.

    Args:
        new: The genotypes to predict.
        trained: The model's markers.
        dosages: The dosages of `new` in the order of `trained`.
        named_mask: The markers whose alleles both tables name.
    """
    coding = str(new.notes.get("coding"))
    if _is_dartag_for_version_1(new, trained):
        # Format version 1 stored every DArTag report as written, and named no alleles for it.
        model_has_alleles = (trained.table["alt"] != "").any()
        is_ambiguous = named_mask.any() if coding == "DArTag dose" else not model_has_alleles
        if is_ambiguous:
            raise InputError(
                f"{new.source}: the model was saved by a release that misread DArTag reports of this type, and it "
                "may have been trained on one. Train it again."
            )
        if not model_has_alleles:
            reverse_dosages(dosages, new.ploidy)
    if new.notes.get("counted_allele") == "ref":
        reverse_dosages(dosages, 0 if new.scaled else new.ploidy, ~_find_proven_markers(new, trained, named_mask))
    # A few lines can lack one of the three dosages by chance, so the training means select the interpretation.
    candidates = [pair for pair in _TWO_CODE_DOSAGES.get(coding, []) if all(np.any(trained.dosages == d) for d in pair)]
    if candidates:
        fractions = compute_marker_statistics(dosages)["mean"].to_numpy() / 2
        low, high = min(candidates, key=lambda pair: abs(np.nansum(np.interp(fractions, (0, 1), pair) - trained.means)))
        for line in dosages:
            line[:] = np.select([line == 0, line == 2], [low, high], line)


def validate_counted_allele(new: Genotypes, trained: Markers, dosages: np.ndarray, named_mask: np.ndarray) -> None:
    """Raise an `InputError` if the dosages may count the other allele than the model's.

    Files with the same convention are accepted unless the allele frequencies refute it. Files with
    different conventions are accepted only if the frequencies confirm it.

    Args:
        new: The genotypes to predict.
        trained: The model's markers.
        dosages: The dosages of `new` in the order of `trained`.
        named_mask: The markers whose alleles both tables name.
    """
    new_convention, model_convention = _get_convention(new.markers), _get_convention(trained.table)
    if _is_dartag_for_version_1(new, trained) and model_convention == CountedAllele.UNKNOWN:
        new_convention = model_convention
    frequencies = compute_marker_statistics(dosages)["mean"].to_numpy() / new.ploidy
    proven_mask = _find_proven_markers(new, trained, named_mask)
    mask = ~np.isnan(frequencies) & ~proven_mask
    # A few markers without allele names, such as those without a call in a short file, cannot reverse a ranking.
    if mask.sum() <= proven_mask.sum() / 10:
        return
    actual, expected = frequencies[mask] - 0.5, trained.means[mask] / new.ploidy - 0.5
    cosine = _compute_cosine(actual, expected)
    skewed_mask = np.abs(expected) > _MIN_SKEW
    reversed_count = np.sum(skewed_mask & (actual * np.sign(expected) < -_MIN_SKEW))
    lowest_cosine = min(cosine, _compute_cosine(actual - actual.mean(), expected - expected.mean()))
    if lowest_cosine < -max(_MIN_REFUTING_COSINE, 3 / np.sqrt(len(actual))) or reversed_count > max(
        _MIN_REVERSED_COUNT, _MIN_REVERSED_FRACTION * skewed_mask.sum()
    ):
        raise InputError(
            f"{new.source}: the dosages seem to be coded the other way round, since alleles that were common in "
            f"training are rare here. {_ADVICE}"
        )
    is_separate_export = new_convention == CountedAllele.MAJOR and ((actual >= 0).all() or (actual <= 0).all())
    if is_separate_export and np.abs(actual - expected).mean() > _MAX_SAME_EXPORT_DIFFERENCE:
        raise InputError(
            f"{new.source}: the alleles are coded by their frequency in this file, which can differ from that in "
            "training. Export training and new lines together, or use a file that names its alleles."
        )
    sampling_variance = trained.table["variance"][mask].mean() / new.ploidy**2 / len(trained.dosages)
    is_confirmed = cosine > 0 and np.mean(expected**2) > _MIN_SIGNAL_TO_NOISE * sampling_variance
    if not (
        is_confirmed or named_mask[mask].all() or new_convention == model_convention or new.notes.get("counted_allele")
    ):
        raise InputError(
            f"{new.source}: neither allele names nor allele frequencies show which allele the dosages count. {_ADVICE}"
        )


def _find_proven_markers(new: Genotypes, trained: Markers, named_mask: np.ndarray) -> np.ndarray:
    """Allele names prove the counted allele, unless a numeric table only lists them or they are frequency ranks."""
    conventions = {_get_convention(new.markers), _get_convention(trained.table)}
    return named_mask & conventions.isdisjoint({CountedAllele.UNKNOWN, CountedAllele.MAJOR})


def _get_convention(table: pd.DataFrame) -> str:
    """Return the table's `CountedAllele`. Where none is recorded, it follows from the allele names."""
    recorded = next(iter(table.get("counted_allele", [])), "")
    return recorded or (CountedAllele.NAMED if (table["alt"] != "").any() else CountedAllele.UNKNOWN)


def _is_dartag_for_version_1(new: Genotypes, trained: Markers) -> bool:
    """Return whether `new` is a DArTag report and the model does not record its counted allele."""
    return str(new.notes.get("coding")).startswith("DArTag") and not any(trained.table.get("counted_allele", []))


def _compute_cosine(actual: np.ndarray, expected: np.ndarray) -> float:
    """Return 0 if `expected` varies too little to be informative, as in a single cross."""
    if np.mean(expected**2) <= _MIN_INFORMATIVE_MEAN_SQUARE:
        return 0.0
    return float(actual @ expected / max(np.linalg.norm(actual) * np.linalg.norm(expected), 1e-12))
