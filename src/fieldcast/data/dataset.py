"""The result of ingestion: a population with its field results."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fieldcast.data.observations import Observations
from fieldcast.data.phenotypes import Phenotypes
from fieldcast.data.population import Population, Relationship


@dataclass(frozen=True, eq=False)
class BreedingDataset:
    """Everything that models are trained and evaluated on.

    Attributes:
        population: The lines.
        environments: `ENVIRONMENT_COLUMNS` and the covariates, indexed by sorted name.
        observations: Line means for every trait in every environment, grouped by trait.
        plots: The plots behind the means, so that a fold can recompute them without its held-out plots. The keys
            have a `line_index`, which is -1 for a line outside the population.
        other_environments: The same columns for the described environments that have no phenotypes.
        secondary_traits: The traits of `observations` that only inform the others.
    """

    population: Population
    environments: pd.DataFrame
    observations: Observations
    plots: Phenotypes
    other_environments: pd.DataFrame = field(default_factory=pd.DataFrame)
    secondary_traits: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        expected_shape = len(self.population), len(self.plots.values.columns) * len(self.environments)
        if self.observations.values.shape != expected_shape:
            raise ValueError(f"observations has shape {self.observations.values.shape}, not {expected_shape}.")

    @property
    def traits(self) -> list[str]:
        """The names of the traits, without the secondary ones."""
        return [trait for trait in self.plots.values.columns if trait not in self.secondary_traits]

    @property
    def source(self) -> str:
        """The phenotype files, for messages."""
        return ", ".join(self.plots.keys["source"].unique())

    @cached_property
    def observations_by_trait(self) -> dict[str, Observations]:
        """For each of `traits`, a view of lines × environments."""
        return self._select_traits(self.traits)

    @cached_property
    def secondary_observations(self) -> dict[str, Observations]:
        """The same for `secondary_traits`."""
        return self._select_traits(self.secondary_traits)

    def _select_traits(self, traits: Collection[str]) -> dict[str, Observations]:
        count = len(self.environments)
        return {
            trait: self.observations.select_responses(slice(index * count, (index + 1) * count))
            for index, trait in enumerate(self.plots.values.columns)
            if trait in traits
        }

    def count_plots(self, trait: str) -> np.ndarray:
        """Return lines × environments: the number of plots with a value of `trait`."""
        keys = self.plots.keys[self.plots.values[trait].notna() & (self.plots.keys["line_index"] >= 0)]
        counts = np.zeros((len(self.population), len(self.environments)), dtype=np.int32)
        np.add.at(counts, (keys["line_index"].to_numpy(), self.environments.index.get_indexer(keys["environment"])), 1)
        return counts

    def with_kinship(self, kinship: Relationship) -> BreedingDataset:
        """Return the same data with `kinship` as the population's additive relationship."""
        return replace(self, population=self.population.with_kinship(kinship))
