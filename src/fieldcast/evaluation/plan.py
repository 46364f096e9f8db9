"""The fits that a cross-validation consists of."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from fieldcast.arrays import find_nonconstant_columns
from fieldcast.data.dataset import BreedingDataset
from fieldcast.evaluation.splits import Split


@dataclass(frozen=True, eq=False)
class FitTask:
    """One model on one split.

    Attributes:
        split: What is held out.
        model_name: A key of `MODELS`.
        environment_indices: The environments of the training set, ascending.
        model_label: The model's name in the results, if it differs from `model_name`.
        index: The task's position in the results.
    """

    split: Split
    model_name: str
    environment_indices: np.ndarray
    model_label: str = ""
    index: int = 0

    @property
    def labels(self) -> dict[str, object]:
        """The columns that identify the task's results."""
        return {"trait": self.split.trait, "model": self.model_label or self.model_name, **self.split.labels}


@dataclass(frozen=True, eq=False)
class CrossValidationPlan:
    """Tasks in `batches`. A batch is the unit of scheduling, and its tasks share cached computations."""

    name: str
    batches: list[list[FitTask]]
    seed: int

    @classmethod
    def from_batches(cls, name: str, batches: Iterable[Sequence[FitTask]], seed: int) -> CrossValidationPlan:
        """Create a plan whose tasks are numbered in the order of `batches`."""
        indices = count()
        return cls(name, [[replace(task, index=next(indices)) for task in batch] for batch in batches if batch], seed)

    @property
    def tasks(self) -> list[FitTask]:
        """The tasks of all batches."""
        return [task for batch in self.batches for task in batch]

    def select_tasks(self, name: str, predicate: Callable[[FitTask], object]) -> CrossValidationPlan:
        """Return the plan `name` of the tasks that satisfy `predicate`. They keep their indices."""
        batches = ([task for task in batch if predicate(task)] for batch in self.batches)
        return CrossValidationPlan(name, [batch for batch in batches if batch], self.seed)


def plan_descriptive_fits(dataset: BreedingDataset, model_names: Sequence[str]) -> list[list[FitTask]]:
    """If `model_names` has `Auto`, fit it to all data of each trait, for heritabilities and genetic correlations."""
    return [
        [FitTask(Split(trait), "Auto", observations.observed_response_indices)]
        for trait, observations in dataset.observations_by_trait.items()
        if "Auto" in model_names and find_nonconstant_columns(observations.values).any()
    ]
