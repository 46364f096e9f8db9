"""The mean, SD and usefulness of each candidate cross."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fieldcast.arrays import concatenate_with_key
from fieldcast.crossing.linkage import Linkage
from fieldcast.crossing.parents import CandidateCrosses
from fieldcast.crossing.variances import compute_progeny_variances
from fieldcast.data.markers import Markers
from fieldcast.selection.breeding_values import MarkerEffects, multiply_dosages


def compute_selection_intensity(fraction: float) -> float:
    """Return the mean of the highest `fraction` of a standard normal distribution."""
    return float(np.exp(-(ndtri(fraction) ** 2) / 2) / np.sqrt(2 * np.pi) / fraction)


def compute_coancestry(parents: Markers) -> np.ndarray:
    """Return the coancestry of `parents`: 0 for two average lines of the training population, and 1 for an inbred
    line with itself. It is the genomic kinship over the ploidy; scaled markers count as those of inbred lines."""
    return parents.compute_kinship().astype(float) / (1 if parents.scaled else parents.ploidy)


def predict_crosses(
    crosses: CandidateCrosses,
    effects: Mapping[str, MarkerEffects],
    signs: Mapping[str, int],
    linkage: Linkage,
    selected_fraction: float,
) -> pd.DataFrame:
    """Return one row for each trait and cross, with the most useful crosses of a trait first.

    Usefulness is the expected mean of the selected progeny, mean ± i × sd (Schnell and Utz 1975).

    Args:
        crosses: The candidates.
        effects: By trait.
        signs: 1 if higher is better, and -1 if lower is. A trait without one has no usefulness, and is ordered by
            its mean, from the highest.
        linkage: Of the markers.
        selected_fraction: The fraction of each cross's progeny that is selected, which gives the intensity i.
    """
    pairs, tables = (crosses.female_indices, crosses.male_indices), {}
    names = {
        key: pd.Categorical.from_codes(indices, crosses.parents)
        for key, indices in zip(("female", "male"), pairs, strict=True)
    }
    coancestry = compute_coancestry(crosses.markers)[pairs]
    for trait, item in effects.items():
        values = item.intercept + multiply_dosages(crosses.markers, item.effects[:, None])[:, 0]
        factors = [item.effects[:, None], *([item.error_draws] if item.error_draws.size else [])]
        variances = compute_progeny_variances(crosses.markers, factors, linkage, crosses.progeny)[:, *pairs]
        mean, sd = (values[pairs[0]] + values[pairs[1]]) / 2, np.sqrt(variances[0])
        usefulness = mean + signs.get(trait, np.nan) * compute_selection_intensity(selected_fraction) * sd
        sd_total = np.sqrt(variances.sum(axis=0)) if len(factors) > 1 else np.nan
        columns = {"mean": mean, "sd": sd, "sd_total": sd_total, "usefulness": usefulness, "coancestry": coancestry}
        order = np.argsort(-(signs[trait] * usefulness if trait in signs else mean), kind="stable")
        tables[trait] = pd.DataFrame(names | columns).take(order)
    return concatenate_with_key(tables, "trait")
