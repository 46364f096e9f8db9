"""A fitted linear model of marker effects, and the baseline that has none."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from fieldcast.cache import ComputationCache
from fieldcast.data.population import Population, PopulationSubset
from fieldcast.models.base import FitContext, FitSummary, FittedModel, Model, ModelState, Prediction, TrainingData

_LINES_PER_BLOCK = 512


@dataclass(frozen=True, eq=False)
class FittedLinearModel(FittedModel):
    """y = intercept + centred dosages × effects, with one or more sets of coefficients.

    A line without markers gets the training mean.

    Attributes:
        intercepts: sets × responses.
        effects: sets × markers × responses.
        weighted_lines: The names of the lines that have a set of their own. All others use set 0.
        weighted_set_indices: The set of each of those lines.
    """

    type_name = "linear"

    intercepts: np.ndarray
    effects: np.ndarray
    weighted_lines: pd.Index = field(default_factory=lambda: pd.Index([]))
    weighted_set_indices: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=int))

    def predict(self, lines: PopulationSubset, cache: ComputationCache) -> Prediction:
        set_indices = np.zeros(len(lines), dtype=int)
        if len(self.weighted_lines):
            set_indices = np.append(self.weighted_set_indices, 0)[self.weighted_lines.get_indexer(lines.names)]
        predicted = self.intercepts[set_indices]
        if self.effects.size:
            markers = lines.population.markers
            assert markers is not None
            for set_index in np.unique(set_indices):
                members = np.flatnonzero(set_indices == set_index)
                for block in np.array_split(members, len(members) // _LINES_PER_BLOCK + 1):
                    predicted[block] += markers.centre_dosages(lines.indices[block]) @ self.effects[set_index]
            predicted[~lines.population.has_markers[lines.indices]] = self.means
        return Prediction(predicted)

    def get_state(self) -> ModelState:
        arrays = {
            "intercepts": self.intercepts,
            "effects": self.effects,
            "weighted_set_indices": self.weighted_set_indices,
        }
        return ModelState({"weighted_lines": self.weighted_lines.tolist()}, arrays)

    @classmethod
    def from_state(cls, state: ModelState, reference: Population, **base_fields: Any) -> Self:
        return cls(
            intercepts=state.arrays["intercepts"],
            effects=state.arrays["effects"],
            weighted_lines=pd.Index(state.metadata["weighted_lines"]),
            weighted_set_indices=state.arrays["weighted_set_indices"],
            **base_fields,
        )


@dataclass(frozen=True)
class TrainingMean(Model):
    """Predicts each response's training mean."""

    needs_relationship = True

    def fit(self, data: TrainingData, context: FitContext) -> FittedLinearModel:
        observations = data.observations
        means = np.nanmean(observations.values[:, observations.response_has_data], axis=0) @ data.extension_matrix
        effects = np.zeros((1, 0, len(means)))
        return FittedLinearModel(
            observations.responses, observations.response_has_data, means, FitSummary(), means[None], effects
        )
