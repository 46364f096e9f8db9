"""Splits of a dataset into training cells and test cells."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.observations import Observations
from fieldcast.errors import InputError
from fieldcast.preprocessing.environments.future import hide_seasons

# Line indices and environment indices of equal length.
type Cells = tuple[np.ndarray, np.ndarray]

# The customary five folds.
FOLD_COUNT = 5
# A convention: fewer training lines say nothing about the model that trains on all.
MIN_TRAINING_LINES = 10


@dataclass(frozen=True, eq=False)
class Split:
    """The cells of one trait that are held out and scored.

    Attributes:
        trait: The trait.
        test_cells: The cells to score. Without any, nothing is held out, and a fit describes the data.
        holdout_line_indices: Lines that are held out in every environment.
        labels: Columns of the results.
        holdout_cells: The cells that are held out, which include `test_cells`. Unset: `test_cells`.
        future_environment_indices: Environments whose covariates are replaced by their sites' history.
    """

    trait: str
    test_cells: Cells = (np.zeros(0, dtype=int), np.zeros(0, dtype=int))
    holdout_line_indices: np.ndarray | None = None
    labels: Mapping[str, object] = field(default_factory=dict)
    holdout_cells: Cells | None = None
    future_environment_indices: np.ndarray | None = None

    @property
    def test_count(self) -> int:
        """The number of test cells."""
        return len(self.test_cells[0])

    def restrict_scoring(self, line_mask: np.ndarray) -> Split:
        """Return a split that holds out the same cells, and scores only the lines in `line_mask`."""
        line_indices, environment_indices = self.test_cells
        if (is_scored := line_mask[line_indices]).all():
            return self
        test_cells = line_indices[is_scored], environment_indices[is_scored]
        return replace(self, test_cells=test_cells, holdout_cells=self.holdout_cells or self.test_cells)

    def describe_environments(self, dataset: BreedingDataset, environment_indices: np.ndarray) -> pd.DataFrame:
        """Return the rows `environment_indices` of the environment table of `dataset`, as a fit may use them."""
        environments = dataset.environments
        if self.future_environment_indices is not None:
            environments = hide_seasons(environments, self.future_environment_indices, dataset.other_environments)
        return environments.take(environment_indices)

    def compute_masks(self, dataset: BreedingDataset, environment_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the holdout mask and the test mask, each lines × the ascending `environment_indices`.

        The duplicates of a held-out line are held out with it.
        """
        group_ids, (line_indices, environments) = dataset.population.duplicate_group_ids, self.test_cells
        test_mask, group_mask = np.zeros((2, len(group_ids), len(environment_indices)), dtype=bool)
        test_mask[line_indices, np.searchsorted(environment_indices, environments)] = True
        line_indices, environments = self.holdout_cells or self.test_cells
        group_mask[group_ids[line_indices], np.searchsorted(environment_indices, environments)] = True
        if self.holdout_line_indices is not None:
            group_mask[group_ids[self.holdout_line_indices]] = True
        return group_mask[group_ids], test_mask


def create_line_split(
    dataset: BreedingDataset,
    observations: Observations,
    test_indices: np.ndarray,
    holdout_indices: np.ndarray,
    labels: Mapping[str, object],
) -> Split | None:
    """Return a split that holds out whole lines, or None if it leaves too little to train on or to score.

    Args:
        dataset: The data.
        observations: The values of one trait that may train and be scored.
        test_indices: The lines to score, in the environments that keep training values.
        holdout_indices: The lines to hold out, which include `test_indices`.
        labels: As in `Split`.
    """
    group_ids = dataset.population.duplicate_group_ids
    training_mask = observations.observed_mask[~np.isin(group_ids, group_ids[holdout_indices])]
    rows, columns = np.nonzero(observations.observed_mask[test_indices] & training_mask.any(axis=0))
    if training_mask.any(axis=1).sum() < MIN_TRAINING_LINES or not len(rows):
        return None
    return Split(observations.responses[0][0], (test_indices[rows], columns), holdout_indices, labels)


def tabulate_skipped(rows: list[dict[str, str]], columns: list[str], source: str, has_splits: bool) -> pd.DataFrame:
    """Tabulate the skipped splits `rows`, which have `columns` and a `reason`.

    Raises:
        InputError: `has_splits` is false. The message names the files `source` and the first reason.
    """
    if not has_splits:
        location = ", ".join(f"{key} {value!r}" for key, value in rows[0].items() if key != "reason" and value)
        raise InputError(f"{source}: nothing can be scored. For example, {location}: {rows[0]['reason']}.")
    return pd.DataFrame(rows, columns=[*columns, "reason"])
