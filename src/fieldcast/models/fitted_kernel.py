"""A fitted kernel model whose uncertainty is represented by simulations.

Genetic values are drawn from the prior, data are simulated from them, and the effects are estimated again. The split
of a line's simulated value into an estimate and an error gives its reliability. The errors are also joint draws from
the centred posterior, so they apply to any linear combination of responses or lines.

Source: García-Cortés et al. (1995), Journal of Animal Breeding and Genetics 112, 176–182.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from fieldcast.cache import ComputationCache
from fieldcast.covariance.basis import KernelBasis
from fieldcast.covariance.environments import EnvironmentCovariance
from fieldcast.covariance.kernels import Kernel
from fieldcast.data.observations import create_responses, get_environments
from fieldcast.data.population import Population, PopulationSubset
from fieldcast.models.base import FittedModel, ModelState, Prediction, WeightedMeanPosterior
from fieldcast.solvers.mixed.stacks import multiply_environment_axis, multiply_line_axis

# A convention: with data from one environment, another deviates from it by this fraction of its genetic variance.
SINGLE_ENVIRONMENT_INTERACTION = 0.5
_CELLS_PER_BLOCK = 2**23
_MIN_VARIANCE = 1e-30
# Memory limit on lines × draws. It takes effect above 60,000 lines, and leaves 24 draws for a million.
_MAX_PREDICTED_DRAWS, _MIN_PREDICTED_DRAW_COUNT = 24_000_000, 24


@dataclass(frozen=True, eq=False)
class Effects:
    """Draws of the genetic effects.

    Attributes:
        features: rank × draws × responses.
        lines: training lines × draws, in units of each response's `line_sds`.
        cells: cells × draws, for the cells whose replicates identify an effect of their own.
    """

    features: np.ndarray
    lines: np.ndarray
    cells: np.ndarray

    def transform_responses(self, matrix: np.ndarray) -> Effects:
        """Return the effects on the linear combinations of responses in the columns of `matrix`."""
        return replace(self, features=multiply_environment_axis(self.features, matrix))

    def limit_draws(self, count: int) -> Effects:
        """Return the first `count` draws."""
        return Effects(np.ascontiguousarray(self.features[:, :count]), self.lines[:, :count], self.cells[:, :count])


@dataclass(frozen=True, eq=False)
class GeneticValues:
    """Genetic values without the responses' means: lines × columns, or lines × draws × columns.

    Attributes:
        posterior_mean: The estimate from the real data.
        simulated_estimates: The estimates from simulated data.
        simulated_errors: The simulated true values less their estimates.
        variance_sensitivity: Errors from estimating the variances, whose outer products sum to their covariance.
        prior_variance: Of the true value.
        unsimulated_variance: The part of `prior_variance` that the simulations do not cover.
        new_family_variance: The part of that which is the effect of a family without data.
    """

    posterior_mean: np.ndarray
    simulated_estimates: np.ndarray
    simulated_errors: np.ndarray
    variance_sensitivity: np.ndarray
    prior_variance: np.ndarray
    unsimulated_variance: np.ndarray
    new_family_variance: np.ndarray

    @cached_property
    def reliability(self) -> np.ndarray:
        """1 − prediction error variance / prior variance."""
        explained, error = _compute_mean_square(self.simulated_estimates), _compute_mean_square(self.simulated_errors)
        simulated_fraction = 1 - self.unsimulated_variance / np.maximum(self.prior_variance, _MIN_VARIANCE)
        return np.clip(simulated_fraction * explained / np.maximum(explained + error, _MIN_VARIANCE), 0, 1)

    @property
    def error_variance(self) -> np.ndarray:
        """The prediction error variance."""
        return (1 - self.reliability) * self.prior_variance


@dataclass(frozen=True, eq=False)
class FittedKernelModel(FittedModel):
    """y = mean + features × feature effects + line effect + error, in the trait's units.

    Attributes:
        basis: Gives any line's features.
        training_line_ids: The lines that have a line effect.
        posterior_mean: The effects that the real data give, as one draw.
        simulated_estimates: The effects that simulated data give.
        simulated_errors: The simulated true effects less their estimates.
        variance_sensitivity: The change in `posterior_mean` for one SE of the heritability, as one draw or none.
        mean_errors: draws × responses, the simulated errors of `means`.
        genetic_covariance: Between responses, for one unit of the kernel.
        new_environment_covariance: The unpredictable genetic covariance that responses without data add to that.
        line_sds: For each response, the SD of the line effect that the kernel does not explain.
        line_variance_ratios: The variance of each training line's effect, in units of `line_sds` squared. It includes
            the line's kernel variance that its features do not reach.
        cell_indices: 2 × cells, the training line and the response of each cell effect.
        cell_variances: Of each response's cell effects. Without replicates it is 0, and they count as error.
        error_variances: Of a new observation of each response.
        environment_covariance: Relates new environments to those with data. Unset: all are exchangeable.
        reliability_factor: The probability that the trait is heritable at all, which multiplies every reliability.
    """

    type_name = "kernel"

    basis: KernelBasis
    training_line_ids: pd.Index
    posterior_mean: Effects
    simulated_estimates: Effects
    simulated_errors: Effects
    variance_sensitivity: Effects
    mean_errors: np.ndarray
    genetic_covariance: np.ndarray
    new_environment_covariance: np.ndarray
    line_sds: np.ndarray
    line_variance_ratios: np.ndarray
    cell_indices: np.ndarray
    cell_variances: np.ndarray
    error_variances: np.ndarray
    environment_covariance: EnvironmentCovariance | None = None
    reliability_factor: float = 1.0

    @property
    def reference_indices(self) -> np.ndarray:
        return self.basis.landmarks.indices

    def with_reference(self, reference: Population, line_indices: np.ndarray) -> Self:
        landmarks = reference.select(np.searchsorted(line_indices, self.reference_indices))
        return replace(self, basis=replace(self.basis, landmarks=landmarks))

    def extend_environments(self, environments: pd.DataFrame) -> FittedKernelModel:
        """Return a model that predicts `environments`, in their order.

        Args:
            environments: Descriptions as in `TrainingData`, indexed by name. It includes every environment with data.
                The others are predicted from their descriptions, as deviations from an unknown mean.
        """
        known = np.flatnonzero(self.response_has_data)
        indices = environments.index.get_indexer(get_environments(self.responses)[known])
        if (indices < 0).any():
            raise ValueError(f"environments lacks {get_environments(self.responses)[known[indices < 0][0]]!r}.")
        count, has_data = len(environments), np.isin(np.arange(len(environments)), indices)
        if np.array_equal(indices, np.arange(count)) and self.response_has_data.all():
            return self
        average = np.outer(self.response_has_data / len(known), ~has_data)
        average[known, indices] = 1
        extension, new_covariance = average.copy(), np.zeros((count, count))
        if self.environment_covariance is None:
            new_covariance[~has_data, ~has_data] = _estimate_deviation_variance(
                self.genetic_covariance[np.ix_(known, known)]
            )
        elif not has_data.all():
            weights, errors = self.environment_covariance.krige(environments[~has_data])
            new_covariance[np.outer(~has_data, ~has_data)] = errors.ravel()
            extension[known[:, None], np.flatnonzero(~has_data)] = weights
        single = extension.astype(np.float32)
        cell_lines, cell_responses = self.cell_indices
        return replace(
            self,
            responses=create_responses([str(self.responses.get_level_values("trait")[0])], environments.index),
            response_has_data=has_data,
            means=self.means @ average,
            posterior_mean=self.posterior_mean.transform_responses(single),
            simulated_estimates=self.simulated_estimates.transform_responses(single),
            simulated_errors=self.simulated_errors.transform_responses(single),
            variance_sensitivity=self.variance_sensitivity.transform_responses(single),
            mean_errors=self.mean_errors @ single * has_data,
            genetic_covariance=extension.T @ self.genetic_covariance @ extension,
            new_environment_covariance=new_covariance,
            line_sds=self.line_sds @ average,
            cell_indices=np.stack([cell_lines, indices[np.searchsorted(known, cell_responses)]]),
            cell_variances=self.cell_variances @ average,
            error_variances=self.error_variances @ average,
        )

    def predict(self, lines: PopulationSubset, cache: ComputationCache) -> Prediction:
        if not len(self.mean_errors):
            blocks = [values.posterior_mean for values in self._compute_genetic_values(lines, cache)]
            return Prediction(np.concatenate(blocks) + self.means)
        parts, mean_errors = [], self.mean_errors[: _get_draw_limit(len(lines))]
        for values in self._compute_genetic_values(lines, cache):
            # The mean's error is negatively correlated with the lines' errors, so they are added before squaring.
            with_mean = _compute_mean_square(values.simulated_errors + mean_errors) + values.unsimulated_variance
            without_mean = _compute_mean_square(values.simulated_errors) + values.unsimulated_variance
            variance = values.error_variance * with_mean / (without_mean + _MIN_VARIANCE)
            variance = np.where(values.prior_variance > 0, variance, with_mean)
            variance += np.sum(values.variance_sensitivity**2, axis=1)
            parts.append((values.posterior_mean + self.means, variance, values.reliability * self.reliability_factor))
        predicted, variance, reliability = map(np.concatenate, zip(*parts, strict=True))
        return Prediction(predicted, np.sqrt(variance), np.sqrt(variance + self.error_variances), reliability)

    def compute_weighted_mean_posterior(
        self, lines: PopulationSubset, weights: np.ndarray, cache: ComputationCache
    ) -> WeightedMeanPosterior:
        """Return the posterior of the genetic values of `lines`, averaged over responses with `weights`."""
        blocks = list(self._compute_genetic_values(lines, cache, weights))
        values = GeneticValues(
            *(np.concatenate([getattr(block, item.name) for block in blocks]) for item in fields(GeneticValues))
        )
        # Each line's simulated errors are rescaled to its error variance, which has less Monte Carlo error.
        errors = values.simulated_errors
        simulated_variance = np.maximum(values.error_variance - values.unsimulated_variance, 0)
        sum_of_squares = np.maximum(_compute_mean_square(errors), _MIN_VARIANCE) * errors.shape[1]
        return WeightedMeanPosterior(
            mean=values.posterior_mean[:, 0],
            error_draws=np.hstack(
                [errors[..., 0] * np.sqrt(simulated_variance / sum_of_squares), values.variance_sensitivity[..., 0]]
            ),
            independent_sd=np.sqrt(values.unsimulated_variance[:, 0]),
            reliability=values.reliability[:, 0] * self.reliability_factor,
            reliability_within_family=_compute_reliability_within_family(values, lines.families)
            * self.reliability_factor,
        )

    def get_state(self) -> ModelState:
        metadata = {
            "kernel": self.basis.kernel.serialize(),
            "origin_variance": self.basis.origin_variance,
            "training_line_ids": self.training_line_ids.tolist(),
            "environment_covariance": self.environment_covariance and self.environment_covariance.serialize(),
            "reliability_factor": self.reliability_factor,
        }
        arrays = {
            "landmark_indices": self.basis.landmarks.indices,
            "projection": self.basis.projection,
            "centre": self.basis.centre,
            "origin_weights": self.basis.origin_weights,
            "mean_errors": self.mean_errors,
            "genetic_covariance": self.genetic_covariance,
            "new_environment_covariance": self.new_environment_covariance,
            "line_sds": self.line_sds,
            "line_variance_ratios": self.line_variance_ratios,
            "cell_indices": self.cell_indices,
            "cell_variances": self.cell_variances,
            "error_variances": self.error_variances,
        }
        for prefix, effects in {
            "posterior_mean": self.posterior_mean,
            "simulated_estimates": self.simulated_estimates,
            "simulated_errors": self.simulated_errors,
            "variance_sensitivity": self.variance_sensitivity,
        }.items():
            arrays |= {
                f"{prefix}.features": effects.features,
                f"{prefix}.lines": effects.lines,
                f"{prefix}.cells": effects.cells,
            }
        return ModelState(metadata, arrays)

    @classmethod
    def from_state(cls, state: ModelState, reference: Population, **base_fields: Any) -> Self:
        metadata, arrays = state.metadata, state.arrays
        environment_covariance = metadata["environment_covariance"]

        def read_effects(prefix: str) -> Effects:
            return Effects(arrays[f"{prefix}.features"], arrays[f"{prefix}.lines"], arrays[f"{prefix}.cells"])

        basis = KernelBasis(
            kernel=Kernel.deserialize(metadata["kernel"]),
            landmarks=reference.select(arrays["landmark_indices"]),
            projection=arrays["projection"],
            centre=arrays["centre"],
            origin_weights=arrays["origin_weights"],
            origin_variance=metadata["origin_variance"],
        )
        return cls(
            basis=basis,
            training_line_ids=pd.Index(metadata["training_line_ids"], dtype="str"),
            posterior_mean=read_effects("posterior_mean"),
            simulated_estimates=read_effects("simulated_estimates"),
            simulated_errors=read_effects("simulated_errors"),
            variance_sensitivity=read_effects("variance_sensitivity"),
            mean_errors=arrays["mean_errors"],
            genetic_covariance=arrays["genetic_covariance"],
            new_environment_covariance=arrays["new_environment_covariance"],
            line_sds=arrays["line_sds"],
            line_variance_ratios=arrays["line_variance_ratios"],
            cell_indices=arrays["cell_indices"],
            cell_variances=arrays["cell_variances"],
            error_variances=arrays["error_variances"],
            environment_covariance=environment_covariance and EnvironmentCovariance.deserialize(environment_covariance),
            reliability_factor=metadata["reliability_factor"],
            **base_fields,
        )

    def _compute_genetic_values(
        self, lines: PopulationSubset, cache: ComputationCache, weights: np.ndarray | None = None
    ) -> Iterator[GeneticValues]:
        """Yield blocks of lines, for each response or for the one combination `weights`."""
        columns = np.eye(len(self.means)) if weights is None else weights[:, None]
        simulations = (
            item.limit_draws(_get_draw_limit(len(lines))) for item in (self.simulated_estimates, self.simulated_errors)
        )
        effects = [self.posterior_mean, *simulations, self.variance_sensitivity]
        if weights is not None:
            effects = [item.transform_responses(columns.astype(np.float32)) for item in effects]
        genetic_variance = np.sum(columns * (self.genetic_covariance @ columns), axis=0)
        total_variance = genetic_variance + np.sum(columns * (self.new_environment_covariance @ columns), axis=0)
        cell_variance = self.cell_variances @ columns**2
        cell_lines, cell_responses = self.cell_indices
        cell_columns = cell_responses if weights is None else np.zeros_like(cell_responses)
        cell_weights = columns[cell_responses, cell_columns]
        cell_matrix = sparse.csr_array(
            (cell_weights, (cell_lines, np.arange(len(cell_lines)))), (len(self.training_line_ids), len(cell_lines))
        )
        line_sds, kernel = (self.line_sds @ columns).astype(np.float32), self.basis.kernel
        block_size = max(256, _CELLS_PER_BLOCK // max(effects[1].features[:1].size, len(self.basis.centre)))
        for start in range(0, max(len(lines), 1), block_size):
            block = lines[start : start + block_size]
            features, kernel_variance = self.basis.compute_features(block, cache)
            feature_variance = np.vecdot(features, features)
            training_indices = self.training_line_ids.get_indexer(block.line_ids)
            is_training = training_indices >= 0
            kernel_variance = kernel_variance + kernel.unlabelled_variance * (~is_training & (block.families == ""))
            tables = [multiply_line_axis(features, item.features) for item in effects]
            training_indices = training_indices[is_training]
            simulated = np.outer(feature_variance, genetic_variance)
            simulated[is_training] += np.outer(self.line_variance_ratios[training_indices], line_sds**2)
            for table, item in zip(tables, effects, strict=True):
                table[is_training] += item.lines[training_indices, :, None] * line_sds
            if len(cell_lines):
                found = cell_matrix[training_indices].tocoo()
                rows, cells = np.flatnonzero(is_training)[found.row], found.col
                np.add.at(
                    simulated, (rows, cell_columns[cells]), self.cell_variances[cell_responses[cells]] * found.data**2
                )
                for table, item in zip(tables, effects, strict=True):
                    np.add.at(
                        table.swapaxes(1, 2), (rows, cell_columns[cells]), item.cells[cells] * found.data[:, None]
                    )
            prior = (
                np.maximum(kernel_variance, feature_variance)[:, None] * total_variance + line_sds**2 + cell_variance
            )
            prior = np.maximum(prior, simulated)
            is_new_family = ~pd.Index(block.families).isin(["", *self.basis.landmarks.families])
            new_family_variance = np.outer(is_new_family * kernel.family_variance, total_variance)
            yield GeneticValues(
                tables[0][:, 0], tables[1], tables[2], tables[3], prior, prior - simulated, new_family_variance
            )


def _estimate_deviation_variance(covariance: np.ndarray) -> float:
    """Return the variance of a further exchangeable environment around the mean of those in `covariance`."""
    count = len(covariance)
    if count == 1:
        return SINGLE_ENVIRONMENT_INTERACTION * covariance.item()
    return (np.trace(covariance) / count - covariance.mean()) * (count + 1) / (count - 1)


def _get_draw_limit(line_count: int) -> int:
    return max(_MAX_PREDICTED_DRAWS // max(line_count, 1), _MIN_PREDICTED_DRAW_COUNT)


def _compute_mean_square(draws: np.ndarray) -> np.ndarray:
    return np.einsum("ltc,ltc->lc", draws, draws) / draws.shape[1]


def _compute_reliability_within_family(values: GeneticValues, families: np.ndarray) -> np.ndarray:
    sizes = pd.Series(families).groupby(families).transform("size").to_numpy()

    def compute_within_variance(draws: np.ndarray) -> np.ndarray:
        table = pd.DataFrame(draws[..., 0])
        return ((table - table.groupby(families).transform("mean")) ** 2).mean(axis=1).to_numpy()

    # Apart from the family effect, the unsimulated variance is independent between lines.
    independent = (values.unsimulated_variance - values.new_family_variance)[:, 0].clip(0) * (1 - 1 / sizes)
    explained = compute_within_variance(values.simulated_estimates)
    total = explained + compute_within_variance(values.simulated_errors) + independent
    return np.where((families != "") & (sizes > 1), explained / np.maximum(total, _MIN_VARIANCE), np.nan)
