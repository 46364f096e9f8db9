"""The variance of breeding values among the progeny of every pair of parents.

For inbred progeny of parents with dosages x₁ and x₂, it is dᵀ (R ∘ M) d, where d = (x₁ − x₂) / 2, R is the
correlation between loci, and M is the second moment of the marker effects: a aᵀ for estimates a, or their posterior
covariance. This is a squared distance between the parents, so one matrix product gives all pairs.
Source: Lehermeier, Teyssèdre and Schön (2017), Genetics 207, 1651–1661.

A heterozygous locus segregates within its parent too. Its phase is unknown, so it counts as independent of all other
loci, which is the expectation over phases. The F1 of heterozygous parents has only this variance.
"""

from collections.abc import Sequence

import numpy as np

from fieldcast.config.cross import Progeny
from fieldcast.crossing.linkage import Linkage, compute_locus_correlations
from fieldcast.data.genotypes import is_missing
from fieldcast.data.markers import Markers

_MARKERS_PER_BLOCK = 2048


def compute_progeny_variances(
    parents: Markers, effect_factors: Sequence[np.ndarray], linkage: Linkage, progeny: Progeny
) -> np.ndarray:
    """Return the variances as `effect_factors` × parents × parents.

    Args:
        parents: The parents' markers. `dh` and `ril` need diploids, and `f1` an even ploidy.
        effect_factors: Each is a markers × columns matrix F, with M = F Fᵀ.
        linkage: Of the markers.
        progeny: The type of the progeny.
    """
    factors = [factor.astype(np.float32) for factor in effect_factors]
    squares = np.column_stack([np.vecdot(factor, factor) for factor in factors])
    within = (compute_gamete_variances(parents) @ squares).T.astype(float)
    within = within[:, :, None] + within[:, None, :]
    if progeny == "f1":
        return within
    dosages = parents.centre_dosages(np.arange(len(parents.dosages)))
    products = np.zeros(within.shape)
    unlinked = dosages[:, linkage.unlinked_indices]
    for product, weights in zip(products, squares[linkage.unlinked_indices].T, strict=True):
        product += (unlinked * weights) @ unlinked.T
    for indices, positions in linkage.groups:
        linked = dosages[:, indices]
        for start in range(0, len(indices), _MARKERS_PER_BLOCK):
            block = slice(start, start + _MARKERS_PER_BLOCK)
            correlations = compute_locus_correlations(positions, positions[block], progeny)
            for product, factor in zip(products, factors, strict=True):
                product += linked @ (factor[indices] @ factor[indices[block]].T * correlations) @ linked[:, block].T
    norms = np.diagonal(products, axis1=1, axis2=2)
    between = np.maximum(norms[:, :, None] + norms[:, None, :] - 2 * products, 0) / 4
    # An inbred line has one parent's allele in two copies with probability 1/2: 4 × 1/2 of that gamete's variance.
    return between + 2 * within


def compute_gamete_variances(parents: Markers) -> np.ndarray:
    """Return parents × markers: the variance of a gamete's dosage, which is hypergeometric without double reduction.

    It is 0 for a missing call, and for scaled markers, whose heterozygotes are unknown.
    """
    if parents.scaled or parents.ploidy < 2:
        return np.zeros(parents.dosages.shape, dtype=np.float32)
    dosages = np.where(is_missing(parents.dosages), 0, np.rint(parents.dosages)).astype(np.float32)
    return dosages * (parents.ploidy - dosages) / (4 * (parents.ploidy - 1))
