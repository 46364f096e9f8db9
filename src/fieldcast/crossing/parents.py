"""The candidate crosses: their parents, their pairs, and the type of their progeny."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fieldcast.config.cross import CrossOptions, Progeny
from fieldcast.crossing.variances import compute_gamete_variances
from fieldcast.data.markers import Markers
from fieldcast.data.population import PopulationSubset
from fieldcast.errors import InputError, format_suggestion
from fieldcast.preprocessing.name_matching import match_names

# Size limits. All crosses of the default number of parents are half a million rows for each trait.
DEFAULT_PARENT_COUNT, MAX_PARENT_COUNT = 1000, 3000
# Parents count as inbred below this heterozygosity relative to random mating. An F4 line has 1/8, and an F2 has 1.
_MAX_INBRED_HETEROZYGOSITY = 0.4


@dataclass(frozen=True, eq=False)
class CandidateCrosses:
    """The crosses to predict.

    Attributes:
        parents: The names of the parents.
        markers: Their markers.
        female_indices: The index in `parents` of each cross's female.
        male_indices: The same for its male.
        progeny: The type of the progeny.
        notices: Sentences for the report about what was assumed or omitted.
    """

    parents: pd.Index
    markers: Markers
    female_indices: np.ndarray
    male_indices: np.ndarray
    progeny: Progeny
    notices: list[str]


def list_candidate_crosses(
    lines: PopulationSubset, merits: np.ndarray, pairs: pd.DataFrame | None, options: CrossOptions
) -> CandidateCrosses:
    """Return the crosses of `pairs`, or else all crosses of `options.parents` or of the best `lines`.

    Args:
        lines: All lines that can be named. Their population has markers.
        merits: Each line's merit as a parent, where higher is better.
        pairs: `female`, `male` and the `location` of each row, or None.
        options: The settings.
    """
    notices = []
    if pairs is not None:
        if options.parents:
            raise InputError("cross.parents and cross.pairs both name the candidates. Give one of them.")
        cells = pairs.melt("location", ["female", "male"], value_name="name")
        line_indices = _find_parents(lines, cells["name"].tolist(), cells["location"].tolist()).reshape(2, -1)
        # A reciprocal cross has the same progeny.
        is_first = ~pd.DataFrame(np.sort(line_indices, axis=0).T).duplicated().to_numpy()
        if not is_first.all():
            notices.append(f"Repeated or reciprocal rows of cross.pairs that were omitted: {np.sum(~is_first):,}.")
        indices, codes = np.unique(line_indices[:, is_first], return_inverse=True)
        _check_parent_count(len(indices))
        females, males = codes.reshape(2, -1)
    else:
        is_genotyped = _get_genotyped_mask(lines)
        if options.parents:
            names = [name for name in options.parents if name not in set(lines.families)]
            members = np.flatnonzero(pd.Index(lines.families).isin(options.parents) & is_genotyped)
            indices = np.union1d(members, _find_parents(lines, names, ["cross.parents"] * len(names)))
        else:
            indices = np.flatnonzero(is_genotyped)
            if len(indices) > DEFAULT_PARENT_COUNT:
                notices.append(
                    f"The parents are the best {DEFAULT_PARENT_COUNT:,} of {len(indices):,} lines. Name others with "
                    "cross.parents."
                )
                indices = np.sort(indices[np.argsort(-merits[indices], kind="stable")[:DEFAULT_PARENT_COUNT]])
        if len(indices) < 2:
            raise InputError(
                f"A cross needs two parents with markers, and there are {len(indices)}. Name more in cross.parents."
            )
        _check_parent_count(len(indices))
        females, males = np.triu_indices(len(indices), 1)
    assert lines.population.markers is not None
    markers = lines.population.markers.select_lines(lines.indices[indices])
    progeny, assumption = _resolve_progeny(markers, options.progeny)
    return CandidateCrosses(lines.names[indices], markers, females, males, progeny, notices + assumption)


def _get_genotyped_mask(lines: PopulationSubset) -> np.ndarray:
    return lines.population.is_genotyped[lines.indices]


def _find_parents(lines: PopulationSubset, names: list[str], locations: list[str]) -> np.ndarray:
    genotyped = lines.names[_get_genotyped_mask(lines)].tolist()
    matched = match_names(set(names), genotyped)
    for name, location in zip(names, locations, strict=True):
        if name not in matched:
            raise InputError(
                f"{location}: the parent {name!r} has no markers, or failed QC.{format_suggestion(name, genotyped)} "
                "Add it to the genotype file, or remove it."
            )
    return lines.names.get_indexer([matched[name] for name in names])


def _check_parent_count(count: int) -> None:
    if count > MAX_PARENT_COUNT:
        raise InputError(f"cross takes at most {MAX_PARENT_COUNT:,} parents, and {count:,} are named. Name fewer.")


def _resolve_progeny(parents: Markers, progeny: Progeny | None) -> tuple[Progeny, list[str]]:
    # Under random mating, a gamete's expected variance is a quarter of the kinship's scale.
    heterozygosity = compute_gamete_variances(parents).sum(axis=1).mean() / (parents.kinship_scale / 4)
    is_inbred = heterozygosity < _MAX_INBRED_HETEROZYGOSITY
    progeny = progeny or ("dh" if is_inbred and parents.ploidy <= 2 else "f1")
    if progeny != "f1" and parents.ploidy > 2:
        raise InputError(f"cross.progeny={progeny} needs diploid parents, and the ploidy is {parents.ploidy}. Use f1.")
    if progeny == "f1" and (parents.scaled or parents.ploidy % 2):
        raise InputError(
            "cross.progeny=f1 needs dosages of an even ploidy, which show the heterozygous loci. Give those."
        )
    assumption = (
        "The parents' phase is unknown, so the heterozygous loci of a parent are assumed to segregate independently, "
        "which is the average over all phases."
    )
    return progeny, [assumption] if progeny == "f1" or not is_inbred else []
