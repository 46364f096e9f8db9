"""A fitted model whose genetic values are a regression on those of auxiliary traits, plus a remainder."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fieldcast.cache import ComputationCache
from fieldcast.data.observations import get_environments
from fieldcast.data.population import Population, PopulationSubset
from fieldcast.models.base import FitSummary, FittedModel, ModelState, Prediction, WeightedMeanPosterior
from fieldcast.models.fitted_kernel import FittedKernelModel

_MIN_VARIANCE, _MIN_UNRELIABILITY = 1e-30, 1e-6


@dataclass(frozen=True, eq=False)
class _TermMoments:
    """What a slope of 1 on an auxiliary trait's main effect adds to the remainder's posterior, for each line.

    Attributes:
        posterior: Of the main effect.
        error_factors: The factor of its errors that the remainder's variance does not already include.
        prior_variance: Of the main effect.
        error_variance: The variance of the errors after `error_factors`.
    """

    posterior: WeightedMeanPosterior
    error_factors: np.ndarray
    prior_variance: np.ndarray
    error_variance: np.ndarray

    @property
    def explained_variance(self) -> np.ndarray:
        """The variance of the estimated main effect."""
        return self.prior_variance * self.posterior.reliability


@dataclass(frozen=True, eq=False)
class AuxiliaryTerm:
    """The contribution of one auxiliary trait to the target's genetic values.

    Attributes:
        fit: The auxiliary trait's own fit, in the target's environments.
        weights: Of its responses in its standardised main effect.
        slopes: Of each of the target's responses on that main effect.
        interaction_slopes: Of each response on the auxiliary trait's standardised deviation from its main effect.
        absorbed_error_fraction: The part of the main effect's prior variance that reached the remainder's values as
            error. The remainder's variance includes it, so only a larger error adds to that.
        variance_factor: The variance of the sum of all terms, divided by the sum of their variances.
    """

    fit: FittedKernelModel
    weights: np.ndarray
    slopes: np.ndarray
    interaction_slopes: np.ndarray
    absorbed_error_fraction: float
    variance_factor: float

    def compute_values(self, lines: PopulationSubset, cache: ComputationCache) -> np.ndarray:
        """Return the contribution to `lines` × responses."""
        genetic = self.fit.predict(lines, cache).predicted - self.fit.means
        standardised = genetic * self.weights * self.fit.response_has_data.sum()
        main = (genetic @ self.weights)[:, None]
        return main * self.slopes + (standardised - main) * self.interaction_slopes

    def compute_moments(self, lines: PopulationSubset, cache: ComputationCache) -> _TermMoments:
        """Return the uncertainty of the main effect of `lines`."""
        posterior = self.fit.compute_weighted_mean_posterior(lines, self.weights, cache)
        variance = _compute_variance(posterior)
        unreliability = np.maximum(1 - posterior.reliability, _MIN_UNRELIABILITY)
        fractions = self.variance_factor * np.maximum(1 - self.absorbed_error_fraction / unreliability, 0)
        return _TermMoments(
            posterior, np.sqrt(fractions), self.variance_factor * variance / unreliability, variance * fractions
        )


@dataclass(frozen=True, eq=False)
class FittedMultiTraitModel(FittedModel):
    """Genetic value = the sum of `terms` + that of `remainder`, the fit to the values without the terms."""

    type_name = "multi_trait"

    remainder: FittedKernelModel
    terms: list[AuxiliaryTerm]

    @property
    def reference_indices(self) -> np.ndarray:
        return np.unique(np.concatenate([fit.reference_indices for fit in self._fits]))

    def with_reference(self, reference: Population, line_indices: np.ndarray) -> Self:
        terms = [replace(term, fit=term.fit.with_reference(reference, line_indices)) for term in self.terms]
        return replace(self, remainder=self.remainder.with_reference(reference, line_indices), terms=terms)

    def extend_environments(self, environments: pd.DataFrame) -> FittedMultiTraitModel:
        """Return a model that predicts `environments`; see `FittedKernelModel`. A new one has the mean slopes."""
        remainder, names = self.remainder.extend_environments(environments), get_environments(self.responses)

        def extend(values: np.ndarray, fill_value: float = 0.0) -> np.ndarray:
            return pd.Series(values, index=names).reindex(environments.index, fill_value=fill_value).to_numpy()

        terms = [
            replace(
                term,
                fit=term.fit.extend_environments(environments),
                weights=extend(term.weights),
                slopes=extend(term.slopes, term.slopes[self.response_has_data].mean()),
                interaction_slopes=extend(term.interaction_slopes),
            )
            for term in self.terms
        ]
        return FittedMultiTraitModel(
            remainder.responses, remainder.response_has_data, remainder.means, self.summary, remainder, terms
        )

    def predict(self, lines: PopulationSubset, cache: ComputationCache) -> Prediction:
        own = self.remainder.predict(lines, cache)
        predicted = own.predicted + sum(term.compute_values(lines, cache) for term in self.terms)
        if own.sd is None or own.reliability is None:
            return Prediction(predicted)
        variance = own.sd**2
        explained = own.reliability * variance / np.maximum(1 - own.reliability, _MIN_UNRELIABILITY)
        for term in self.terms:
            moments = term.compute_moments(lines, cache)
            variance = variance + np.outer(moments.error_variance, term.slopes**2)
            explained = explained + np.outer(moments.explained_variance, term.slopes**2)
        reliability = explained / np.maximum(explained + variance, _MIN_VARIANCE)
        return Prediction(predicted, np.sqrt(variance), np.sqrt(variance + self.remainder.error_variances), reliability)

    def compute_weighted_mean_posterior(
        self, lines: PopulationSubset, weights: np.ndarray, cache: ComputationCache
    ) -> WeightedMeanPosterior:
        """Return the posterior of the genetic values of `lines`, averaged over responses with `weights`."""
        own = self.remainder.compute_weighted_mean_posterior(lines, weights, cache)
        mean, draws, independent_variance = own.mean, [own.error_draws], own.independent_sd**2
        prior = _compute_variance(own) / np.maximum(1 - own.reliability, _MIN_UNRELIABILITY)
        explained, explained_within = prior * own.reliability, prior * own.reliability_within_family
        for term in self.terms:
            moments, slope = term.compute_moments(lines, cache), term.slopes @ weights
            posterior, factors = moments.posterior, slope * moments.error_factors
            mean = mean + term.compute_values(lines, cache) @ weights
            draws.append((posterior.error_draws * factors[:, None]).astype(own.error_draws.dtype))
            independent_variance = independent_variance + (posterior.independent_sd * factors) ** 2
            prior = prior + slope**2 * (moments.explained_variance + moments.error_variance)
            explained = explained + slope**2 * moments.explained_variance
            explained_within = (
                explained_within + slope**2 * moments.prior_variance * posterior.reliability_within_family
            )
        prior = np.maximum(prior, _MIN_VARIANCE)
        return WeightedMeanPosterior(
            mean,
            np.hstack(draws),
            np.sqrt(independent_variance),
            explained / prior,
            np.minimum(explained_within / prior, 1),
        )

    def get_state(self) -> ModelState:
        """The arrays of the remainder have the prefix `part0.`, and those of the terms follow."""
        parts = []
        arrays: dict[str, np.ndarray] = {}
        for index, fit in enumerate(self._fits):
            state = fit.get_state()
            metadata, own = state.metadata, state.arrays | {"has_data": fit.response_has_data, "means": fit.means}
            if index:
                term = self.terms[index - 1]
                metadata |= {
                    "absorbed_error_fraction": term.absorbed_error_fraction,
                    "variance_factor": term.variance_factor,
                }
                own |= {"weights": term.weights, "slopes": term.slopes, "interaction_slopes": term.interaction_slopes}
            parts.append(metadata)
            arrays |= {f"part{index}.{key}": array for key, array in own.items()}
        return ModelState({"parts": parts}, arrays)

    @classmethod
    def from_state(cls, state: ModelState, reference: Population, **base_fields: Any) -> Self:
        def read_fit(part: ModelState) -> FittedKernelModel:
            fields = {"response_has_data": part.arrays["has_data"], "means": part.arrays["means"]}
            return FittedKernelModel.from_state(part, reference, **base_fields | fields | {"summary": FitSummary()})

        remainder, *parts = (
            ModelState(metadata, _select_arrays(state.arrays, f"part{index}."))
            for index, metadata in enumerate(state.metadata["parts"])
        )
        terms = [
            AuxiliaryTerm(
                read_fit(part),
                part.arrays["weights"],
                part.arrays["slopes"],
                part.arrays["interaction_slopes"],
                part.metadata["absorbed_error_fraction"],
                part.metadata["variance_factor"],
            )
            for part in parts
        ]
        return cls(remainder=read_fit(remainder), terms=terms, **base_fields)

    @property
    def _fits(self) -> list[FittedKernelModel]:
        return [self.remainder, *(term.fit for term in self.terms)]


def _select_arrays(arrays: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}


def _compute_variance(posterior: WeightedMeanPosterior) -> np.ndarray:
    return np.vecdot(posterior.error_draws, posterior.error_draws) + posterior.independent_sd**2
