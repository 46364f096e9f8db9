"""Linkage groups, and the correlation between loci in the progeny of a cross."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fieldcast.config.cross import Progeny

# A typical crop chromosome has one to two crossovers in each meiosis.
DEFAULT_CHROMOSOME_CM = 150.0


@dataclass(frozen=True, eq=False)
class Linkage:
    """The linkage of a model's markers.

    Attributes:
        groups: For each chromosome, the indices of its markers and their positions in cM.
        unlinked_indices: The markers that are treated as segregating independently.
        assumption: A sentence for the report, or an empty string if a map places every marker.
    """

    groups: list[tuple[np.ndarray, np.ndarray]]
    unlinked_indices: np.ndarray
    assumption: str

    @classmethod
    def from_positions(cls, positions: pd.DataFrame) -> Linkage:
        """Use the `position_cm` of `positions`, or if there is none, the scaled physical `position`."""
        centimorgans, chromosomes, assumption = positions["position_cm"], positions["chromosome"], ""
        if centimorgans.isna().all():
            physical = positions["position"].astype(float).where(chromosomes != "")
            physical = physical.where(physical > 0)
            offsets = physical - physical.groupby(chromosomes).transform("min")
            centimorgans = DEFAULT_CHROMOSOME_CM * offsets / offsets.groupby(chromosomes).transform("max")
            assumption = (
                f"There is no linkage map, so each chromosome is assumed to span {DEFAULT_CHROMOSOME_CM:g} cM, evenly "
                "over the genotype file's positions. Give one with --map."
                if centimorgans.notna().any()
                else "There is no linkage map, so all markers are assumed to be unlinked, which understates the SDs. "
                "Give one with --map."
            )
        is_placed, values = centimorgans.notna().to_numpy(), centimorgans.to_numpy(float)
        if is_placed.any() and not is_placed.all():
            assumption += (
                f" Markers without a position are assumed to be unlinked: {np.sum(~is_placed):,} of {len(values):,}."
            )
        placed = np.flatnonzero(is_placed)
        members = pd.Series(placed).groupby(chromosomes.to_numpy()[placed]).indices.values()
        return cls(
            [(placed[rows], values[placed[rows]]) for rows in members], np.flatnonzero(~is_placed), assumption.strip()
        )


def compute_locus_correlations(first_cm: np.ndarray, second_cm: np.ndarray, progeny: Progeny) -> np.ndarray:
    """Return the correlation of parental origin between the loci at `first_cm` (rows) and `second_cm` (columns).

    It is 1 − 2r in doubled haploids, with Haldane's recombination fraction r. In recombinant inbred lines from
    selfing, r becomes 2r / (1 + 2r) (Haldane and Waddington 1931, Genetics 16, 357–374).
    """
    correlations = np.abs(first_cm.astype(np.float32)[:, None] - second_cm.astype(np.float32))
    np.exp(correlations * np.float32(-0.02), out=correlations)
    return correlations / (2 - correlations) if progeny == "ril" else correlations
