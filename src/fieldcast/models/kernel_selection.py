"""The choice of `Auto`'s kernel between lines, from the training values."""

import numpy as np
import pandas as pd

from fieldcast.arrays import subsample_evenly
from fieldcast.cache import ComputationCache
from fieldcast.covariance.kernels import (
    FamilyKernel,
    Kernel,
    LinearKernel,
    LinePairs,
    RbfKernel,
    SumKernel,
    create_unit_kernels,
)
from fieldcast.data.population import ADDITIVE, PopulationSubset
from fieldcast.solvers.mixed.kernel_weights import estimate_kernel_weights

# The grids and their priors were chosen by validation on simulated and public trials. Among siblings, much of what the
# RBF kernel fits is particular to the family, and does not carry over to others.
RBF_FRACTIONS, RBF_FRACTIONS_IN_FAMILIES = np.array([0, 0.4, 0.8]), np.array([0, 0.2, 0.4])
RBF_PRIOR = np.array([0.1, 0.3, 0.6])
# For each further relationship, such as dominance. Published estimates of dominance and specific combining
# ability are mostly 5% to 20% of the genetic variance.
RELATIONSHIP_FRACTIONS, RELATIONSHIP_PRIOR = np.array([0, 0.1, 0.25, 0.5]), np.array([0.35, 0.3, 0.25, 0.1])
# Lines come in families if most are in families of this size.
MIN_FAMILY_SIZE = 5
# Time limit: the likelihoods are cubic in the number of lines. They are sampled in runs of siblings.
_MAX_SAMPLED_LINES, _RUN_LENGTH = 700, 10
# Rounded weights recur from fold to fold, and so does the costly decomposition.
_RBF_STEP_COUNT, _RELATIONSHIP_STEP_COUNT, _MIN_FAMILY_WEIGHT = 5, 10, 0.01


def select_kernel(
    lines: PopulationSubset,
    landmarks: PopulationSubset,
    table: np.ndarray,
    error_variances: np.ndarray,
    cache: ComputationCache,
) -> tuple[Kernel, dict[str, float]]:
    """Return a kernel with a variance near 1 apart from its family term, and its weights by name.

    Args:
        lines: The training lines.
        landmarks: The lines that the kernel will be computed against.
        table: `lines` × environments, standardised, with NaN where missing.
        error_variances: The mean one of each environment, or 0 where unknown.
        cache: The cache of the lines' population.
    """
    sample_indices = _sample_siblings(landmarks.families, np.isin(landmarks.indices, lines.indices))
    sample = landmarks[sample_indices]
    blocks = {
        name: sample.compute_relationship(landmarks, cache, name).take(sample_indices, axis=1)
        for name in lines.population.relationships
    }
    pairs = LinePairs(sample, sample, cache, blocks)
    family_codes = pd.factorize(pd.Series(sample.families).replace("", None))[0]
    values = pd.DataFrame(table, index=lines.indices).reindex(sample.indices).to_numpy()
    sizes = pd.Series(lines.families).replace("", None).value_counts()
    is_in_families = sizes[sizes >= MIN_FAMILY_SIZE].sum() > len(lines) / 2

    def estimate_weights(first: Kernel, second: Kernel, grid: np.ndarray, prior: np.ndarray) -> tuple[float, float]:
        matrices = first.evaluate(pairs), second.evaluate(pairs)
        return estimate_kernel_weights(matrices, grid, prior, family_codes, values, error_variances)

    linear, rbf = create_unit_kernels(blocks[ADDITIVE])
    grid = RBF_FRACTIONS_IN_FAMILIES if is_in_families else RBF_FRACTIONS
    fraction, family_weight = estimate_weights(linear, rbf, grid, RBF_PRIOR)
    fraction = round(fraction * _RBF_STEP_COUNT) / _RBF_STEP_COUNT
    terms: list[LinearKernel | RbfKernel] = [linear.scale(1 - fraction), rbf.scale(fraction)]
    parameters = {"rbf_fraction": fraction}
    # A relationship that is constant among the training lines has no scale, and the data say nothing about it.
    for name in sorted(name for name, block in blocks.items() if name != ADDITIVE and np.ptp(block)):
        further = LinearKernel(create_unit_kernels(blocks[name])[0].weight, name)
        fraction, family_weight = estimate_weights(
            SumKernel(tuple(terms)), further, RELATIONSHIP_FRACTIONS, RELATIONSHIP_PRIOR
        )
        fraction = round(fraction * _RELATIONSHIP_STEP_COUNT) / _RELATIONSHIP_STEP_COUNT
        terms = [*(term.scale(1 - fraction) for term in terms), further.scale(fraction)]
        parameters[f"{name}_fraction"] = fraction

    # One family cannot be distinguished from the mean, nor families of one line from the error.
    is_identifiable = 1 < sizes.max() < len(lines) and family_weight > _MIN_FAMILY_WEIGHT
    family_weight = float(f"{family_weight:.1g}") if is_identifiable else 0.0
    family = FamilyKernel(family_weight, family_weight * float(np.mean(lines.families != "")))
    kernel = SumKernel(tuple(term for term in (*terms, family) if term.weight))
    return kernel, parameters | {"family_weight": family_weight}


def _sample_siblings(families: np.ndarray, is_training: np.ndarray) -> np.ndarray:
    """Return the indices of runs of neighbours in the order of `families`: only siblings show a family effect."""
    ordered = np.argsort(families, kind="stable")
    ordered = ordered[is_training[ordered]] if is_training.any() else ordered
    runs = np.arange(len(ordered)) // _RUN_LENGTH
    return np.sort(ordered[np.isin(runs, subsample_evenly(np.unique(runs), _MAX_SAMPLED_LINES // _RUN_LENGTH))])
