"""Construction of a dataset's observations from line means, and their recomputation without held-out plots."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from fieldcast.arrays import find_nonconstant_columns
from fieldcast.cache import ComputationCache
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.observations import Observations, create_responses
from fieldcast.data.phenotypes import Phenotypes
from fieldcast.data.population import Population
from fieldcast.errors import InputError
from fieldcast.preprocessing.batches import SortedRecords
from fieldcast.preprocessing.field_layout import FieldLayout
from fieldcast.preprocessing.kinship_features import KinshipFeatures
from fieldcast.preprocessing.line_means import estimate_means, screen_records


def create_dataset(
    population: Population, environments: pd.DataFrame, plots: Phenotypes, line_means: pd.DataFrame
) -> BreedingDataset:
    """Create a dataset.

    Args:
        population: The lines.
        environments: As in `BreedingDataset`.
        plots: As in `BreedingDataset`.
        line_means: As `compute_line_means` returns them.
    """
    traits, names, cell = pd.Index(plots.values.columns), environments.index, ["line", "environment"]
    cells = plots.keys.loc[plots.keys["line_index"] >= 0, [*cell, "line_index"]].drop_duplicates(cell)
    means = line_means.merge(cells, on=cell)
    columns = traits.get_indexer(means["trait"]) * len(names) + names.get_indexer(means["environment"])
    tables = []
    for name in ["value", "error_variance"] if means["error_variance"].notna().any() else ["value"]:
        tables.append(np.full((len(population), len(traits) * len(names)), np.nan))
        tables[-1][means["line_index"].to_numpy(int), columns] = means[name].to_numpy(float)
    observations = Observations(create_responses(list(traits), names), *tables)
    return BreedingDataset(population, environments, observations, plots)


def hold_out_cells(
    dataset: BreedingDataset,
    trait: str,
    environment_indices: np.ndarray,
    holdout_mask: np.ndarray,
    cache: ComputationCache | None = None,
) -> Observations:
    """Return what ingestion would give for the plots of `environment_indices` that are not held out.

    Screening, design effects and error variances all depend on other lines' plots, so all three are repeated.

    Args:
        dataset: The complete data.
        trait: The trait to return.
        environment_indices: The environments to return.
        holdout_mask: lines × `environment_indices`, True for the cells to remove.
        cache: Keeps the coded plots for all folds of `dataset`, and the last result for the other models of its fold.
    """
    cache = cache or ComputationCache()
    coded = cache.get_or_compute("coded plots", dataset.plots, lambda: _CodedPlots(dataset))
    return cache.get_or_compute(
        "fold observations",
        (dataset.observations, trait, environment_indices.tobytes(), np.packbits(holdout_mask).tobytes()),
        lambda: _recompute_observations(dataset, coded, trait, environment_indices, holdout_mask),
    )


def _recompute_observations(
    dataset: BreedingDataset, coded: _CodedPlots, trait: str, environment_indices: np.ndarray, holdout_mask: np.ndarray
) -> Observations:
    complete = dataset.observations_by_trait[trait]
    values = complete.values[:, environment_indices]
    variances = None if complete.error_variances is None else complete.error_variances[:, environment_indices]
    layout = coded.layout
    # The extra element takes the code −1 of an environment without plots.
    column_of_code = np.full(len(layout.environments) + 1, -1)
    column_of_code[coded.environment_codes[environment_indices]] = np.arange(len(environment_indices))

    records, was_error = coded.select_records(trait, column_of_code[:-1] >= 0)
    line_indices = layout.line_indices[records.row_indices]
    columns = column_of_code[layout.environment_codes[records.row_indices]]
    is_held_out = (line_indices >= 0) & holdout_mask[line_indices, columns]
    # No split lists a gross error's cell. Left alone in a held-out environment, it could not be recognised again.
    has_training_value = np.bincount(columns[~is_held_out & ~was_error], minlength=values.shape[1]) > 0
    is_held_out |= ~has_training_value[columns]
    remaining, remaining_columns = records.select(~is_held_out), columns[~is_held_out]
    is_error = screen_records(remaining, dataset.plots, trait) > 0

    is_refitted = np.zeros(values.shape[1], dtype=bool)
    is_refitted[columns[is_held_out]] = True
    is_refitted &= coded.has_shared_estimates[environment_indices]
    is_refitted[remaining_columns[is_error != was_error[~is_held_out]]] = True
    if is_refitted.any():
        estimates = estimate_means(remaining.select(is_refitted[remaining_columns] & ~is_error), coded.features)
        rows = estimates.plots.row_indices[estimates.plots.entry_starts]
        is_known = layout.line_indices[rows] >= 0
        cells = layout.line_indices[rows[is_known]], column_of_code[layout.environment_codes[rows[is_known]]]
        if variances is None and np.isfinite(estimates.mean_variances).any():
            variances = np.full(values.shape, np.nan)
        for table, estimated in ((values, estimates.means), (variances, estimates.mean_variances)):
            if table is not None:
                table[:, is_refitted] = np.nan
                table[cells] = estimated[is_known]
    values[holdout_mask] = np.nan
    has_variances = variances is not None and np.isfinite(variances).any()
    return Observations(complete.responses[environment_indices], values, variances if has_variances else None)


def find_usable_traits(dataset: BreedingDataset, named_traits: Collection[str] = ()) -> list[str]:
    """Return the traits of `dataset` that vary within some environment.

    Raises:
        InputError: No trait varies, or one does not although the user listed `named_traits`.
    """
    by_trait = dataset.observations_by_trait
    usable = [trait for trait, observations in by_trait.items() if find_nonconstant_columns(observations.values).any()]
    for trait in by_trait:
        if trait not in usable and (named_traits or not usable):
            raise InputError(
                f"{dataset.source}: the trait {trait!r} is constant, or has no values, among the "
                "lines of each environment. Name another with --trait."
            )
    if not usable:
        raise InputError("This needs field results with at least one trait. Give them with --phenotypes FILE.")
    return usable


class _CodedPlots:
    """What all folds of `dataset` share.

    Attributes:
        environment_codes: The code in `layout` of each environment of `dataset`.
        has_shared_estimates: For each of those, whether it has a design or repeats, whose variances all lines share.
    """

    def __init__(self, dataset: BreedingDataset) -> None:
        self._plots, self.layout = dataset.plots, FieldLayout(dataset.plots.keys)
        self.features = KinshipFeatures(self.layout, dataset.population)
        self.environment_codes = self.layout.environments.get_indexer(dataset.environments.index)
        codes = self.layout.environment_codes
        is_repeat = pd.Index(codes * len(self.layout.lines) + self.layout.line_codes).duplicated()
        has_repeats = np.bincount(codes[is_repeat], minlength=len(self.layout.environments)) > 0
        self.has_shared_estimates = (self.layout.is_designed | has_repeats)[self.environment_codes]
        self._screened: dict[str, tuple[SortedRecords, np.ndarray, np.ndarray]] = {}

    def select_records(self, trait: str, environment_mask: np.ndarray) -> tuple[SortedRecords, np.ndarray]:
        """Return the records of `trait` in some environments of `layout`, and a mask of ingestion's gross errors."""
        if trait not in self._screened:
            records = SortedRecords.from_values(self.layout, self._plots.values[trait].to_numpy(dtype=float))
            counts = np.bincount(self.layout.environment_codes[records.row_indices], minlength=len(environment_mask))
            self._screened[trait] = records, screen_records(records, self._plots, trait) > 0, counts
        records, is_error, counts = self._screened[trait]
        selection = np.flatnonzero(np.repeat(environment_mask, counts))
        return records.select(selection), is_error[selection]
