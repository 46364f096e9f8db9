"""The two stages of the weighted models in the mismatch study: the discriminators, then the weighted fits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fieldcast.arrays import Tables, concatenate_by_name
from fieldcast.data.population import PopulationSubset
from fieldcast.evaluation.cross_validation import BatchRunner, label_table
from fieldcast.evaluation.plan import FitTask
from fieldcast.models.base import FitContext, FitSummary, Prediction, TrainingData
from fieldcast.models.penalised import PenalisedRegression
from fieldcast.models.registry import get_weighted_model
from fieldcast.solvers.penalised.conventions import PathFit


class DiscriminatorRunner(BatchRunner):
    """Fits the discriminator of each task, which must have one environment. It reads no phenotype value."""

    def run_batch(self, batch_index: int) -> Tables:
        """Return `weights`, with the nonzero `weight` of each `marker_index`, and `fits`, with `converged`."""
        dataset, tables, fits = self.dataset, [], []
        for task in self.plan.batches[batch_index]:
            (environment_index,) = task.environment_indices
            holdout_mask = task.split.compute_masks(dataset, task.environment_indices)[0][:, 0]
            is_observed = dataset.observations_by_trait[task.split.trait].observed_mask[:, environment_index]
            test_lines = dataset.population.select(task.split.test_cells[0])
            source = _get_model(task).create_discriminator_source(test_lines, self.cache)
            discriminator = source(np.flatnonzero(is_observed & ~holdout_mask & dataset.population.has_markers))
            assert discriminator is not None
            indices = np.flatnonzero(discriminator.effects)
            environment = dataset.environments.index[environment_index]
            weights = {
                "environment": environment,
                "marker_index": indices,
                "weight": np.abs(discriminator.effects[indices]),
            }
            tables.append(("weights", label_table(pd.DataFrame(weights), task)))
            fits.append({"task_index": task.index, "converged": discriminator.converged})
        return concatenate_by_name([("fits", pd.DataFrame(fits)), *tables])


@dataclass(frozen=True, eq=False)
class WeightedFitRunner(BatchRunner):
    """Fits the weighted models, given the tables `discriminators` from a `DiscriminatorRunner`."""

    discriminators: Tables

    def fit_predict(
        self, task: FitTask, data: TrainingData, context: FitContext, test_lines: PopulationSubset
    ) -> tuple[Prediction, FitSummary]:
        assert data.population.markers is not None
        task_indices, marker_indices, weights = self._weight_columns
        rows = slice(*np.searchsorted(task_indices, [task.index, task.index + 1]))
        effects = np.zeros(len(data.population.markers.table))
        effects[marker_indices[rows]] = weights[rows]
        discriminator = PathFit(0.0, effects, converged=self._converged[task.index])
        fitted = _get_model(task).fit_coefficient_sets(data, context, [lambda _: discriminator])
        return fitted.predict(test_lines, context.cache), fitted.summary

    @cached_property
    def _weight_columns(self) -> list[np.ndarray]:
        return [self.discriminators["weights"][name].to_numpy() for name in ("task_index", "marker_index", "weight")]

    @cached_property
    def _converged(self) -> dict[int, bool]:
        return self.discriminators["fits"].set_index("task_index")["converged"].to_dict()


def tabulate_marker_weights(discriminators: Tables, marker_table: pd.DataFrame) -> pd.DataFrame:
    """Return the weights of `discriminators` with the names and positions from `marker_table`."""
    weights = discriminators["weights"]
    markers = marker_table.take(weights["marker_index"]).reset_index(drop=True)
    table = weights.drop(columns="task_index").assign(marker_index=markers["marker"])
    return table.rename(columns={"marker_index": "marker"}).join(markers[["chromosome", "position", "file_order"]])


def _get_model(task: FitTask) -> PenalisedRegression:
    model = get_weighted_model(task.model_name)
    assert model is not None
    return model
