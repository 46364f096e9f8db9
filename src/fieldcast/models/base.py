"""The interfaces of models, and their input and output types."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd

from fieldcast.arrays import Tables
from fieldcast.cache import ComputationCache
from fieldcast.data.observations import Observations
from fieldcast.data.population import Population, PopulationSubset

# The 95th percentile of the standard normal distribution, for 90% intervals.
INTERVAL_Z_SCORE = 1.6448536
# Time limit: a study scores many cells, so the Monte Carlo error of few draws averages out.
MAX_FOLD_DRAW_COUNT = 24


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Everything that a fit may use. It never contains a held-out value.

    Attributes:
        population: All lines, with or without values.
        environments: `ENVIRONMENT_COLUMNS` and the covariates of each response, indexed by name.
        observations: The values of one trait.
    """

    population: Population
    environments: pd.DataFrame
    observations: Observations

    def __post_init__(self) -> None:
        expected_shape = len(self.population), len(self.environments)
        if self.observations.values.shape != expected_shape:
            raise ValueError(f"observations has shape {self.observations.values.shape}, not {expected_shape}.")

    @property
    def training_lines(self) -> PopulationSubset:
        """The lines that have a value."""
        return self.population.select(self.observations.observed_line_indices)

    @property
    def extension_matrix(self) -> np.ndarray:
        """responses with data × all responses. It maps a response without data to the mean of the others."""
        has_data = self.observations.response_has_data
        return np.where(has_data, np.eye(len(has_data))[has_data], 1 / has_data.sum())


@dataclass(frozen=True, eq=False)
class FitContext:
    """How a fit is computed.

    Attributes:
        seed: Of all random draws.
        draw_count: The number of simulations behind SDs and reliabilities.
        pool_indices: The lines that train in this fit or in related folds, which can then share a decomposition.
            Unset: the training lines.
        prediction_mask: lines × responses, True for the cells that will be predicted. Unset: none in particular.
        cache: Shared by the fits of one population.
    """

    seed: int = 0
    draw_count: int = MAX_FOLD_DRAW_COUNT
    pool_indices: np.ndarray | None = None
    prediction_mask: np.ndarray | None = None
    cache: ComputationCache = field(default_factory=ComputationCache)

    def get_pool_indices(self, data: TrainingData) -> np.ndarray:
        """Return `pool_indices`, or the training lines of `data`."""
        return data.observations.observed_line_indices if self.pool_indices is None else self.pool_indices


@dataclass(frozen=True, eq=False)
class FitSummary:
    """What a fit estimated, apart from its predictions.

    Attributes:
        converged: False if a solver stopped at its iteration limit.
        parameters: Fitted scalars by name, which are logged.
        tables: Fitted tables by name, such as heritabilities.
    """

    converged: bool = True
    parameters: dict[str, float] = field(default_factory=dict)
    tables: Tables = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Prediction:
    """Arrays of lines × responses. A model without uncertainty gives only `predicted`.

    Attributes:
        predicted: The predicted values.
        sd: The SD of `predicted`.
        new_sd: The SD of a new observation around `predicted`.
        reliability: 1 − prediction error variance / prior variance.
    """

    predicted: np.ndarray
    sd: np.ndarray | None = None
    new_sd: np.ndarray | None = None
    reliability: np.ndarray | None = None

    def get_columns(self, cells: tuple[np.ndarray, np.ndarray]) -> dict[str, np.ndarray]:
        """Return the result columns for `cells` (row and column indices), with NaN where the model gives nothing."""
        predicted = self.predicted[cells].astype(float)
        sd, new_sd, reliability = (
            np.full(len(predicted), np.nan) if array is None else array[cells].astype(float)
            for array in (self.sd, self.new_sd, self.reliability)
        )
        lower, upper = predicted - INTERVAL_Z_SCORE * new_sd, predicted + INTERVAL_Z_SCORE * new_sd
        return {"predicted": predicted, "sd": sd, "reliability": reliability, "lower": lower, "upper": upper}


@dataclass(frozen=True, eq=False)
class ModelState:
    """The stored form of a fitted model: JSON `metadata` and plain `arrays`. Their keys are a stored format."""

    metadata: dict[str, Any]
    arrays: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class FittedModel(ABC):
    """A fitted model. Saved models store a subclass under its `type_name`.

    Attributes:
        responses: The (trait, environment) of each predicted column.
        response_has_data: Which responses had training values.
        means: Each response's mean. For one without data, it is the mean of the others.
        summary: The convergence status and the fitted parameters.
    """

    type_name: ClassVar[str]
    types: ClassVar[dict[str, type[FittedModel]]] = {}

    responses: pd.MultiIndex
    response_has_data: np.ndarray
    means: np.ndarray
    summary: FitSummary

    def __init_subclass__(cls) -> None:
        FittedModel.types[cls.type_name] = cls

    @abstractmethod
    def predict(self, lines: PopulationSubset, cache: ComputationCache) -> Prediction:
        """Predict `lines` for all `responses`. `cache` is that of their population."""

    @abstractmethod
    def get_state(self) -> ModelState:
        """Return the state of the subclass's own fields."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: ModelState, reference: Population, **base_fields: Any) -> Self:
        """Restore a model from its `state`, the `reference` population and the fields of this base class."""

    @property
    def reference_indices(self) -> np.ndarray:
        """The lines of the training population that `predict` needs."""
        return np.zeros(0, dtype=int)

    def with_reference(self, reference: Population, line_indices: np.ndarray) -> Self:
        """Return a model that depends only on `reference`: the training population at the sorted `line_indices`."""
        return self


@dataclass(frozen=True)
class Model(ABC):
    """A model specification. The fields of a subclass are its hyperparameters, and are logged."""

    needs_markers: ClassVar[bool] = False
    needs_relationship: ClassVar[bool] = False

    def get_usable_mask(self, population: Population) -> np.ndarray:
        """Return a mask of the lines of `population` that the model trains on."""
        if self.needs_markers:
            return population.has_markers
        return population.is_related if self.needs_relationship else np.ones(len(population), dtype=bool)

    @property
    def is_multi_environment(self) -> bool:
        """Whether the studies train it on other environments than those that it predicts."""
        return False

    @abstractmethod
    def fit(self, data: TrainingData, context: FitContext) -> FittedModel:
        """Fit the model to `data`."""

    def fit_predict(
        self, data: TrainingData, context: FitContext, test_lines: PopulationSubset
    ) -> tuple[Prediction, FitSummary]:
        """Fit to `data` and predict `test_lines`, at least in the cells of `context.prediction_mask`."""
        fitted = self.fit(data, context)
        return fitted.predict(test_lines, context.cache), fitted.summary

    def estimate_bytes(self, population: Population, observed_mask: np.ndarray, draw_count: int) -> float:
        """Estimate the peak memory of a fit to the cells of `observed_mask` with `draw_count` simulations."""
        return 0.0

    def get_hyperparameters(self) -> dict[str, Any]:
        """Return the fields that are set."""
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True, eq=False)
class WeightedMeanPosterior:
    """The posterior of each line's weighted mean of genetic values over responses, without the responses' means.

    Attributes:
        mean: The posterior mean of each line.
        error_draws: lines × draws, scaled so that `error_draws @ error_draws.T` is their covariance.
        independent_sd: The SD of a further error that is independent between lines.
        reliability: 1 − prediction error variance / prior variance.
        reliability_within_family: The same for a line's difference from its family's mean, NaN without siblings.
    """

    mean: np.ndarray
    error_draws: np.ndarray
    independent_sd: np.ndarray
    reliability: np.ndarray
    reliability_within_family: np.ndarray


@runtime_checkable
class SupportsPosteriorDraws(Protocol):
    """A fitted model that gives joint draws of its prediction errors."""

    def compute_weighted_mean_posterior(
        self, lines: PopulationSubset, weights: np.ndarray, cache: ComputationCache
    ) -> WeightedMeanPosterior:
        """Return the posterior of the genetic values of `lines`, averaged over responses with `weights`."""
