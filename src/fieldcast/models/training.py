"""Training on all phenotypes of a dataset."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.arrays import subsample_evenly
from fieldcast.cache import ComputationCache
from fieldcast.covariance.populations import find_untested_parents, select_reference
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.observations import Observations, create_responses
from fieldcast.errors import InputError
from fieldcast.models.artifact import Candidates, ModelArtifact
from fieldcast.models.auto import Auto
from fieldcast.models.auxiliary_traits import select_auxiliary_traits
from fieldcast.models.base import FitContext, FittedModel, TrainingData
from fieldcast.models.multi_trait import fit_multi_trait
from fieldcast.models.registry import MODELS
from fieldcast.models.trait_correlations import estimate_trait_correlations
from fieldcast.preprocessing.environments.future import append_new_environments
from fieldcast.solvers.threads import limit_threads_for_size

# Size limit: the tested lines that a model without landmarks stores, for family distances and the index's scale.
_MAX_REFERENCE_LINES = 1000
# Size limit: the table of correlations leaves out a larger number of secondary traits.
_MAX_CORRELATED_SECONDARY_TRAITS = 20
# Time limit on draws × cells. With the minimum count, a reliability has a standard error of about 0.07.
_MAX_SIMULATED_CELLS, _MIN_DRAW_COUNT, _MAX_DRAW_COUNT = 4e6, 48, 400


def create_training_data(dataset: BreedingDataset, trait: str, new_environments: Sequence[str] = ()) -> TrainingData:
    """Return all values of `trait`, in the environments of `dataset` followed by the empty `new_environments`."""
    environments = append_new_environments(dataset.environments, new_environments, dataset.other_environments)
    observations = _append_empty_responses(dataset.observations_by_trait[trait], environments.index)
    return TrainingData(dataset.population, environments, observations)


def _append_empty_responses(observations: Observations, environments: pd.Index) -> Observations:
    padding = (0, 0), (0, len(environments) - len(observations.responses))
    values, variances = (
        None if array is None else np.pad(array, padding, constant_values=np.nan)
        for array in (observations.values, observations.error_variances)
    )
    assert values is not None
    return Observations(create_responses([observations.responses[0][0]], environments), values, variances)


def train_model(
    model_name: str,
    dataset: BreedingDataset,
    traits: Sequence[str],
    new_environments: Sequence[str] = (),
    seed: int = 0,
    draw_count: int | None = None,
    *,
    is_multi_trait: bool = True,
) -> ModelArtifact:
    """Fit a model to each trait. With `Auto`, also estimate the correlations between traits.

    Args:
        model_name: A key of `MODELS`.
        dataset: The training data.
        traits: The traits to fit, in the order of the results.
        new_environments: Environments without data to predict as well.
        seed: Of all random draws.
        draw_count: The simulations behind the SDs. Unset: from `choose_draw_count`.
        is_multi_trait: Whether `Auto` uses the other `traits` and the secondary ones.
    """
    model, population, cache, fits = (
        MODELS[model_name],
        dataset.population,
        ComputationCache(),
        dict[str, FittedModel](),
    )
    usable_mask = model.get_usable_mask(population)
    ranked = {trait: dataset.observations_by_trait[trait] for trait in traits}
    secondary = dataset.secondary_observations
    for trait in traits:
        data = create_training_data(dataset, trait, new_environments)
        data = replace(data, observations=data.observations.mask_lines(usable_mask))
        if not data.observations.line_has_data.any():
            raise InputError(f"{model_name} trains on genotyped lines, and none of them has {trait!r}. Choose Auto.")
        context = FitContext(seed, draw_count or choose_draw_count(dataset.observations_by_trait[trait]), cache=cache)
        with limit_threads_for_size(len(population)):
            if (
                isinstance(model, Auto)
                and is_multi_trait
                and (auxiliary := select_auxiliary_traits(data.observations, ranked, secondary))
            ):
                auxiliary = [_append_empty_responses(item, data.environments.index) for item in auxiliary]
                fits[trait] = fit_multi_trait(model, data, auxiliary, context, with_tables=True)
            else:
                fits[trait] = model.fit(data, context)

    is_tested = np.any([dataset.observations_by_trait[trait].line_has_data for trait in traits], axis=0)
    indices = np.unique(np.concatenate([fit.reference_indices for fit in fits.values()]))
    if not len(indices):
        indices = subsample_evenly(np.flatnonzero(is_tested & usable_mask), _MAX_REFERENCE_LINES)
    reference = select_reference(population, indices, model.needs_markers)
    fits = {trait: fit.with_reference(reference, indices) for trait, fit in fits.items()}
    lines = pd.DataFrame({"family": population.families, "tested": is_tested}, index=population.names)
    lines = lines.sort_index() if lines.index.is_unique else lines.groupby(level=0).max()
    tested_lines = {trait: population.names[dataset.observations_by_trait[trait].line_has_data] for trait in traits}
    correlated = ranked | (secondary if len(secondary) <= _MAX_CORRELATED_SECONDARY_TRAITS else {})
    correlations = estimate_trait_correlations(population, correlated if isinstance(model, Auto) else {}, cache)
    return ModelArtifact(
        model_name,
        fits,
        reference,
        lines,
        data.environments,
        tested_lines=tested_lines,
        trait_correlations=correlations,
    )


def choose_draw_count(observations: Observations) -> int:
    """Return the number of simulations for a final fit to `observations`: fewer where each costs more."""
    cell_count = observations.line_has_data.sum() * len(observations.responses)
    return int(np.clip(_MAX_SIMULATED_CELLS // cell_count, _MIN_DRAW_COUNT, _MAX_DRAW_COUNT))


def select_candidates(dataset: BreedingDataset, traits: Sequence[str], keeps_parents: bool = False) -> Candidates:
    """Return the lines of `dataset` to predict.

    Args:
        dataset: The data.
        traits: A line that is in several kinships is taken where these have most values.
        keeps_parents: Whether the lines of `find_untested_parents` are included.
    """
    population, observations = dataset.population, {trait: dataset.observations_by_trait[trait] for trait in traits}
    counts = sum((item.observed_mask.sum(axis=1) for item in observations.values()), np.zeros(len(population)))
    indices = pd.Series(counts).groupby(population.names).idxmax().to_numpy()
    if not keeps_parents:
        indices = indices[~find_untested_parents(population, dataset.observations.line_has_data)[indices]]
    return Candidates(
        population.select(indices),
        observed={trait: item.values for trait, item in observations.items()},
        plot_counts={trait: dataset.count_plots(trait) for trait in traits},
    )
