"""Random pedigrees, and the textbook formulas for A and H."""

import numpy as np
import pandas as pd

from fieldcast.data.pedigree import Pedigree


def draw_pedigree(seed, member_count=40, ploidy=2, inbred_fraction=0.0):
    """Return a pedigree in random order, with unknown parents and selfing."""
    rng = np.random.default_rng(seed)
    parents = (rng.random((member_count, 2)) * np.arange(member_count)[:, None]).astype(int)
    parents[:, 1] = np.where(rng.random(member_count) < 0.1, parents[:, 0], parents[:, 1])
    parents[(rng.random(parents.shape) < 0.15) | (np.arange(member_count) < 4)[:, None]] = -1
    order = rng.permutation(member_count)
    shuffled = np.append(np.argsort(order), -1)[parents[order]]
    is_inbred = (rng.random(member_count) < inbred_fraction) & ~np.isin(
        np.arange(member_count), shuffled[shuffled[:, 0] == shuffled[:, 1], 0]
    )
    names = pd.Index([f"L{index}" for index in range(member_count)])
    return Pedigree(names, shuffled, is_inbred, np.zeros(member_count, dtype=bool), ploidy)


def compute_dense_numerator(pedigree):
    """Return ploidy × coancestry, by the tabular method with polysomic inheritance."""
    ploidy, size = pedigree.ploidy, len(pedigree)
    coancestry, inbreeding = np.zeros((size + 1, size + 1)), np.zeros(size + 1)
    for member in pedigree.topological_order:
        female, male = pedigree.parent_indices[member]
        coancestry[member] = coancestry[:, member] = (coancestry[female] + coancestry[male]) / 2
        within_gametes = (ploidy / 2 - 1) * (inbreeding[female] + inbreeding[male]) / 2
        outbred = (within_gametes + ploidy / 2 * coancestry[female, male]) / (ploidy - 1)
        inbreeding[member] = 1 if pedigree.is_inbred[member] else outbred
        coancestry[member, member] = (1 + (ploidy - 1) * inbreeding[member]) / ploidy
    return ploidy * coancestry[:size, :size]


def compute_dense_single_step(numerator, genomic, genotyped):
    """Return H from H⁻¹ = A⁻¹ + (G⁻¹ − A_gg⁻¹) with G = a + b `genomic` adjusted to A_gg, divided by b."""
    block = np.ix_(genotyped, genotyped)
    expected = numerator[block]
    slope = (expected.diagonal().mean() - expected.mean()) / (genomic.diagonal().mean() - genomic.mean())
    adjusted = expected.mean() + slope * (
        genomic - genomic.mean(axis=0) - genomic.mean(axis=1)[:, None] + genomic.mean()
    )
    inverse = np.linalg.inv(numerator)
    inverse[block] += np.linalg.inv(adjusted) - np.linalg.inv(expected)
    return np.linalg.inv(inverse) / slope


def centre_matrix(matrix):
    """Return the covariance of deviations from the mean, which is all that a model with an intercept uses."""
    return matrix - matrix.mean(axis=0) - matrix.mean(axis=1)[:, None] + matrix.mean()
