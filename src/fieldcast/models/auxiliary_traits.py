"""The choice of the traits that inform a target trait, and their reduction to principal components."""

from collections.abc import Mapping

import numpy as np

from fieldcast.arrays import find_nonconstant_columns, subsample_evenly
from fieldcast.data.observations import Observations, create_responses, get_environments

# Time limit: each auxiliary trait costs one fit.
MAX_AUXILIARY_TRAITS = 5
# A convention: fewer lines do not identify a genetic covariance.
MIN_AUXILIARY_LINES = 20
# Time limit: a ranked trait is fitted as an auxiliary one only if this fraction of its lines lacks the target.
MIN_FURTHER_LINE_FRACTION = 0.1
# Memory limit on the cells that the correlations between traits are estimated from.
_MAX_CORRELATION_CELLS = 20_000


def has_further_lines(line_mask: np.ndarray, target_line_mask: np.ndarray) -> bool:
    """Whether enough lines of `line_mask` are outside `target_line_mask` for their trait to inform the target."""
    return bool(np.sum(line_mask & ~target_line_mask) > MIN_FURTHER_LINE_FRACTION * line_mask.sum())


def select_auxiliary_traits(
    target: Observations, ranked: Mapping[str, Observations], secondary: Mapping[str, Observations]
) -> list[Observations]:
    """Return at most `MAX_AUXILIARY_TRAITS` traits or principal components that may inform `target`.

    Args:
        target: The training values of the trait to predict. Only their pattern is used.
        ranked: The training values of the other ranked traits, in the same environments.
        secondary: The same for the secondary traits.
    """
    further = [item for item in ranked.values() if has_further_lines(item.line_has_data, target.line_has_data)]
    usable = [
        item
        for item in [*secondary.values(), *further]
        if item.line_has_data.sum() >= MIN_AUXILIARY_LINES and find_nonconstant_columns(item.values).any()
    ]
    return usable if len(usable) <= MAX_AUXILIARY_TRAITS else compute_principal_components(usable)


def standardise_values(observations: Observations) -> np.ndarray:
    """Return the values of `observations` with mean 0 and variance 1 in each response, and 0 where missing."""
    mask, counts = observations.observed_mask, np.maximum(observations.observed_mask.sum(axis=0), 1)
    values = np.where(mask, observations.values, 0)
    values = (values - values.sum(axis=0) / counts) * mask * find_nonconstant_columns(observations.values)
    sds = np.sqrt(np.sum(values**2, axis=0) / counts)
    return values / np.where(sds > 0, sds, 1)


def compute_principal_components(traits: list[Observations]) -> list[Observations]:
    """Return the leading components of the standardised `traits`. A missing value counts as its environment's mean."""
    has_value = np.any([item.observed_mask for item in traits], axis=0)
    table = np.column_stack([standardise_values(item)[has_value].astype(np.float32) for item in traits])
    sample = table[subsample_evenly(np.arange(len(table)), _MAX_CORRELATION_CELLS)].astype(float)
    eigenvalues, vectors = np.linalg.eigh(sample.T @ sample)
    # Copies of one trait leave components that are rounding error.
    loadings = vectors[:, eigenvalues > 1e-6 * eigenvalues[-1]][:, ::-1][:, :MAX_AUXILIARY_TRAITS]
    environments, components = get_environments(traits[0].responses), []
    for index, scores in enumerate((table @ loadings).T):
        values = np.full(has_value.shape, np.nan)
        values[has_value] = scores
        components.append(Observations(create_responses([f"component {index + 1}"], environments), values))
    return components
