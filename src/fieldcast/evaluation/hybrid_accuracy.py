"""The accuracy for untested hybrids, by the number of their parents that have tested hybrids."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fieldcast.covariance.populations import get_hybrid_parents
from fieldcast.data.dataset import BreedingDataset
from fieldcast.evaluation.plan import CrossValidationPlan
from fieldcast.evaluation.splits import FOLD_COUNT, Split, create_line_split
from fieldcast.models.registry import find_scored_lines

HELD_OUT_PARENTS = "parents"
TESTED_PARENT_LABELS = {2: "two_tested_parents", 1: "one_tested_parent", 0: "no_tested_parent"}


@dataclass(frozen=True)
class ParentSplitter:
    """Holds out all hybrids of a fifth of the parents, so that the test hybrids have one tested parent or none.

    Attributes:
        trait: The trait.
        seed: Of the folds.
        model_name: Only the lines that this model can predict are scored.
    """

    trait: str
    seed: int
    model_name: str

    def split(self, dataset: BreedingDataset) -> Iterator[Split]:
        """Yield the folds of `dataset`, or none if it has no tested hybrid."""
        scored_mask = find_scored_lines([self.model_name], dataset.population)
        observations = dataset.observations_by_trait[self.trait].mask_lines(scored_mask)
        pairs = get_hybrid_parents(dataset.population)
        hybrids = np.flatnonzero(observations.line_has_data & (pairs[:, 0] >= 0))
        parents, positions = np.unique(pairs[hybrids], return_inverse=True)
        # Sorting by side before the cyclic assignment balances each pool over the folds.
        order = np.lexsort((np.random.default_rng(self.seed).random(len(parents)), np.isin(parents, pairs[hybrids, 1])))
        folds = np.argsort(order) % FOLD_COUNT
        for fold in np.unique(folds):
            test_indices = hybrids[(folds[positions] == fold).any(axis=1)]
            # A parent is a line of the population, whose own records are held out with its hybrids.
            holdout_indices = np.r_[test_indices, parents[folds == fold]]
            labels = {"held_out": HELD_OUT_PARENTS, "split": f"parents {fold}"}
            if split := create_line_split(dataset, observations, test_indices, holdout_indices, labels):
                yield split


def count_tested_parents(dataset: BreedingDataset, plan: CrossValidationPlan) -> np.ndarray:
    """Return, for each test cell of `plan` in order, how many of its parents trained through a hybrid or themselves.

    The count is -1 for a line that is no hybrid.
    """
    pairs, counts = get_hybrid_parents(dataset.population), []
    for task in plan.tasks:
        holdout_mask, _ = task.split.compute_masks(dataset, task.environment_indices)
        observed_mask = dataset.observations_by_trait[task.split.trait].observed_mask[:, task.environment_indices]
        is_tested = np.append((observed_mask & ~holdout_mask).any(axis=1), False)
        is_tested[pairs[is_tested[:-1]]] = True
        test_pairs = pairs[task.split.test_cells[0]]
        counts.append(np.where(test_pairs[:, 0] >= 0, is_tested[test_pairs].sum(axis=1), -1))
    return np.concatenate(counts)
