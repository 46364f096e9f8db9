"""Running the tasks of a plan, and joining their predictions to the held-out values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fieldcast.arrays import Tables, concatenate_by_name
from fieldcast.cache import ComputationCache
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.population import PopulationSubset
from fieldcast.evaluation.fold_traits import select_fold_traits
from fieldcast.evaluation.plan import CrossValidationPlan, FitTask
from fieldcast.models.auto import Auto
from fieldcast.models.base import MAX_FOLD_DRAW_COUNT, FitContext, FitSummary, Prediction, TrainingData
from fieldcast.models.multi_trait import fit_multi_trait
from fieldcast.models.registry import MODELS
from fieldcast.preprocessing.observations import hold_out_cells

_PREDICTION_COLUMNS = ["predicted", "sd", "lower", "upper"]
# Time limit on draws × cells in one fold.
_MAX_SIMULATED_CELLS, _MIN_FOLD_DRAW_COUNT = 500_000, 8


@dataclass(frozen=True, eq=False)
class BatchRunner:
    """Runs the batches of `plan` on `dataset`, and owns the cache that they share."""

    dataset: BreedingDataset
    plan: CrossValidationPlan
    cache: ComputationCache = field(default_factory=ComputationCache, init=False, repr=False)

    def run_batch(self, batch_index: int) -> Tables:
        """Return the tables of one batch.

        `fits` has one row for each task, and `predictions` has the tasks' test cells in the same order. All other
        tables come from descriptive fits. All but `predictions` have a `task_index`.
        """
        fits, predictions, tables = [], [], []
        for task in self.plan.batches[batch_index]:
            data, context = self.create_fold(task)
            if task.split.test_count:
                line_indices, environment_indices = task.split.test_cells
                test_indices, rows = np.unique(line_indices, return_inverse=True)
                prediction, summary = self.fit_predict(
                    task, data, context, self.dataset.population.select(test_indices)
                )
                columns = np.searchsorted(task.environment_indices, environment_indices)
                predictions.append(prediction.get_columns((rows, columns)))
            else:
                summary = MODELS[task.model_name].fit(data, context).summary
                tables += [(name, label_table(table, task)) for name, table in summary.tables.items()]
            fits.append({"task_index": task.index, "converged": summary.converged, **summary.parameters})
        if predictions:
            stacked = {name: np.concatenate([part[name] for part in predictions]) for name in _PREDICTION_COLUMNS}
            tables.append(("predictions", pd.DataFrame(stacked)))
        return concatenate_by_name([("fits", pd.DataFrame(fits)), *tables])

    def create_fold(self, task: FitTask) -> tuple[TrainingData, FitContext]:
        """Return the training data of `task`, which do not depend on any held-out value, and its context."""
        dataset, trait, environment_indices = self.dataset, task.split.trait, task.environment_indices
        holdout_mask, test_mask = task.split.compute_masks(dataset, environment_indices)
        usable_mask = MODELS[task.model_name].get_usable_mask(dataset.population)
        observations = hold_out_cells(dataset, trait, environment_indices, holdout_mask, self.cache).mask_lines(
            usable_mask
        )
        pool_mask = dataset.observations_by_trait[trait].observed_mask[:, environment_indices].any(axis=1)
        pool_mask &= usable_mask
        draw_count = int(np.clip(_MAX_SIMULATED_CELLS // test_mask.size, _MIN_FOLD_DRAW_COUNT, MAX_FOLD_DRAW_COUNT))
        data = TrainingData(
            dataset.population, task.split.describe_environments(dataset, environment_indices), observations
        )
        return data, FitContext(self.plan.seed, draw_count, np.flatnonzero(pool_mask), test_mask, self.cache)

    def fit_predict(
        self, task: FitTask, data: TrainingData, context: FitContext, test_lines: PopulationSubset
    ) -> tuple[Prediction, FitSummary]:
        """Fit the model of `task` to `data`, and predict `test_lines`."""
        model = MODELS[task.model_name]
        if isinstance(model, Auto) and (
            auxiliary := select_fold_traits(self.dataset, task, data.observations, self.cache)
        ):
            fitted = fit_multi_trait(model, data, auxiliary, context, with_tables=False)
            return fitted.predict(test_lines, context.cache), fitted.summary
        return model.fit_predict(data, context, test_lines)


def label_table(table: pd.DataFrame, task: FitTask) -> pd.DataFrame:
    """Prepend the `task_index` and the labels of `task` to `table`."""
    return pd.DataFrame({"task_index": task.index, **task.labels} | {name: table[name].array for name in table})


def collect_results(dataset: BreedingDataset, tasks: Iterable[FitTask], results: Sequence[Tables]) -> Tables:
    """Merge `results` in the order of the tasks' indices. Only here are predictions joined to held-out values.

    Args:
        dataset: The complete data.
        tasks: Every task that has a result.
        results: Each is the concatenation of some batches' tables.
    """
    by_index = {task.index: task for task in tasks}
    tables = concatenate_by_name(item for result in results for item in result.items() if item[0] != "predictions")
    tables = {name: table.sort_values("task_index", kind="stable", ignore_index=True) for name, table in tables.items()}
    ordered = [by_index[index] for index in tables["fits"]["task_index"]]
    labels = pd.DataFrame([task.labels for task in ordered])
    names = dataset.environments.index.tolist()
    labels["environment"] = [
        names[task.environment_indices[0]] if len(task.environment_indices) == 1 else "" for task in ordered
    ]
    is_scored = np.array([task.split.test_count > 0 for task in ordered])
    tables = {name: table.drop(columns="task_index") for name, table in tables.items()}
    tables["fits"] = labels.join(tables["fits"])[is_scored].reset_index(drop=True)

    slices: dict[int, tuple[np.ndarray, ...]] = {}
    for result in filter(lambda result: "predictions" in result, results):
        indices = result["fits"]["task_index"]
        bounds = np.cumsum([by_index[index].split.test_count for index in indices])[:-1]
        parts = zip(
            *(np.split(result["predictions"][name].to_numpy(), bounds) for name in _PREDICTION_COLUMNS), strict=True
        )
        slices |= dict(zip(indices, parts, strict=True))
    scored = [task for task in ordered if task.split.test_count]
    predicted = {
        name: np.concatenate([slices[task.index][column] for task in scored])
        for column, name in enumerate(_PREDICTION_COLUMNS)
    }
    return tables | {"predictions": _tabulate_predictions(dataset, scored, predicted)}


def _tabulate_predictions(
    dataset: BreedingDataset, tasks: list[FitTask], predicted: dict[str, np.ndarray]
) -> pd.DataFrame:
    splits, population = [task.split for task in tasks], dataset.population
    line_indices, environment_indices = (
        np.concatenate([split.test_cells[axis] for split in splits]) for axis in (0, 1)
    )
    labels = pd.DataFrame([task.labels for task in tasks])
    task_indices = np.repeat(np.arange(len(splits)), [split.test_count for split in splits])
    keys = {name: _take_compactly(labels[name], task_indices) for name in labels} | {
        "environment": _take_compactly(dataset.environments.index, environment_indices),
        "line": _take_compactly(population.names, line_indices),
        "family": _take_compactly(pd.Index(population.families, dtype="str"), line_indices),
    }
    observed = np.concatenate([dataset.observations_by_trait[split.trait].values[split.test_cells] for split in splits])
    leading = {name: keys[name] for name in ["trait", "environment", "line", "family", "model"]}
    return pd.DataFrame(leading | {"observed": observed} | predicted | keys, copy=False)


def _take_compactly(values: pd.Series | pd.Index, indices: np.ndarray) -> pd.Categorical | np.ndarray:
    """Return `values` at `indices`, with text as a categorical."""
    if pd.api.types.is_numeric_dtype(values):
        return values.to_numpy()[indices]
    codes, categories = pd.factorize(values)
    return pd.Categorical.from_codes(codes.astype(np.int32)[indices], categories)
