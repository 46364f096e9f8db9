"""The values of other traits that a fold may use."""

from dataclasses import replace

import numpy as np

from fieldcast.cache import ComputationCache
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.observations import Observations
from fieldcast.evaluation.plan import FitTask
from fieldcast.models.auxiliary_traits import has_further_lines, select_auxiliary_traits
from fieldcast.preprocessing.observations import hold_out_cells


def select_fold_traits(
    dataset: BreedingDataset, task: FitTask, target: Observations, cache: ComputationCache
) -> list[Observations]:
    """Return the auxiliary traits of `task`.

    A held-out cell loses every ranked trait. A tested environment without training values, as in a forward split,
    loses all traits on all lines.

    Args:
        dataset: The complete data.
        task: The split and the environments.
        target: The training values of the split's trait.
        cache: Shared by the folds of `dataset`.
    """
    if len(dataset.traits) == 1 and not dataset.secondary_traits:
        return []
    indices = task.environment_indices
    holdout_mask, test_mask = task.split.compute_masks(dataset, indices)
    is_unseen = test_mask.any(axis=0) & ~target.response_has_data
    holdout_mask |= is_unseen
    ranked = {
        trait: hold_out_cells(dataset, trait, indices, holdout_mask, cache)
        for trait, item in dataset.observations_by_trait.items()
        if trait != task.split.trait
        and has_further_lines((item.observed_mask[:, indices] & ~holdout_mask).any(axis=1), target.line_has_data)
    }
    secondary = {trait: item.select_responses(indices) for trait, item in dataset.secondary_observations.items()}
    if is_unseen.any() and secondary:
        complete, mask = replace(dataset, secondary_traits=()), np.broadcast_to(is_unseen, holdout_mask.shape)
        secondary = {trait: hold_out_cells(complete, trait, indices, mask, cache) for trait in secondary}
    return select_auxiliary_traits(target, ranked, secondary)
