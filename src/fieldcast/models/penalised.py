"""The mismatch paper's models: penalised regression in each environment, with or without marker weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fieldcast.cache import ComputationCache
from fieldcast.data.markers import Markers
from fieldcast.data.observations import get_environments
from fieldcast.data.population import Population, PopulationSubset
from fieldcast.models.base import FitContext, FitSummary, Model, Prediction, TrainingData
from fieldcast.models.fitted_linear import FittedLinearModel, TrainingMean
from fieldcast.solvers.penalised.binomial import fit_mid_path
from fieldcast.solvers.penalised.conventions import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE, PathFit
from fieldcast.solvers.penalised.folds import FoldedMarkers
from fieldcast.solvers.penalised.gaussian import cross_validate

# cv.glmnet's default and minimum nfolds.
DEFAULT_INNER_FOLD_COUNT, _MIN_INNER_FOLD_COUNT = 10, 3

# Maps the indices of a response's training lines to a discriminator, or to None for an unweighted fit.
type DiscriminatorSource = Callable[[np.ndarray], PathFit | None]


@dataclass(frozen=True)
class PenalisedRegression(Model):
    """The elastic net with λ from cross-validation. A weighted model gives marker j the penalty factor 1 / |b_j|,
    where b are the coefficients of a logistic regression that discriminates the test lines from the training lines.

    Source: Montesinos-López et al., equations 3 to 5; see docs/papers.md.

    Attributes:
        l1_ratio: α of the final fit: 0 for ridge, and 1 for the lasso.
        discriminator_l1_ratio: α of the discriminator, or None for an unweighted model.
        inner_fold_count: The number of folds that choose λ.
        tolerance: glmnet's `thresh`.
        max_iterations: The limit on each solver loop.
    """

    needs_markers = True

    l1_ratio: float
    discriminator_l1_ratio: float | None = None
    inner_fold_count: int = DEFAULT_INNER_FOLD_COUNT
    tolerance: float = DEFAULT_TOLERANCE
    max_iterations: int = DEFAULT_MAX_ITERATIONS

    @property
    def is_weighted(self) -> bool:
        """Whether the model has a discriminator."""
        return self.discriminator_l1_ratio is not None

    def fit(self, data: TrainingData, context: FitContext) -> FittedLinearModel:
        """Each family without values is one test set, and the untested lines without a family are another."""
        population, test_sets = data.population, []
        if self.is_weighted:
            untested = np.flatnonzero(~data.observations.line_has_data & population.has_markers)
            tested_families = set(data.training_lines.families) - {""}
            by_family = pd.Series(untested).groupby(population.families[untested])
            test_sets = [
                population.select(lines.to_numpy()) for family, lines in by_family if family not in tested_families
            ]
        sources = [self.create_discriminator_source(lines, context.cache) for lines in test_sets]
        fitted = self.fit_coefficient_sets(data, context, [lambda _: None, *sources])
        if not test_sets:
            return fitted
        return replace(
            fitted,
            weighted_lines=population.names[np.concatenate([lines.indices for lines in test_sets])],
            weighted_set_indices=np.repeat(np.arange(len(test_sets)) + 1, [len(lines) for lines in test_sets]),
        )

    def fit_predict(
        self, data: TrainingData, context: FitContext, test_lines: PopulationSubset
    ) -> tuple[Prediction, FitSummary]:
        fitted = self.fit_coefficient_sets(data, context, [self.create_discriminator_source(test_lines, context.cache)])
        return fitted.predict(test_lines, context.cache), fitted.summary

    def estimate_bytes(self, population: Population, observed_mask: np.ndarray, draw_count: int) -> float:
        """Three copies of the markers, and each inner fold's working set."""
        line_count = float(observed_mask.sum(axis=0).max())
        marker_count = len(population.markers.table) if population.markers else 0
        working_set_size = min(line_count / 3, marker_count)
        gram_bytes = 8 * (self.inner_fold_count + 1) * working_set_size**2
        return 12 * line_count * marker_count + 16 * working_set_size * line_count + gram_bytes

    def create_discriminator_source(self, test_lines: PopulationSubset, cache: ComputationCache) -> DiscriminatorSource:
        """Return a function that fits the discriminator of `test_lines` against given training lines.

        It reads only markers. Test lines that also train are left out of the test class.
        """

        def get_discriminator(training_indices: np.ndarray) -> PathFit | None:
            l1_ratio = self.discriminator_l1_ratio
            if l1_ratio is None or not len(test_indices := np.setdiff1d(test_lines.indices, training_indices)):
                return None

            def fit_discriminator() -> PathFit:
                centred = _get_markers(test_lines.population).centre_dosages(np.r_[training_indices, test_indices])
                labels = np.repeat([0, 1], [len(training_indices), len(test_indices)])
                return fit_mid_path(
                    centred, labels, l1_ratio, tolerance=self.tolerance, max_iterations=self.max_iterations
                )

            key = training_indices.tobytes(), test_indices.tobytes(), self.tolerance, self.max_iterations
            return cache.get_or_compute(f"discriminator {l1_ratio}", key, fit_discriminator)

        return get_discriminator

    def fit_coefficient_sets(
        self,
        data: TrainingData,
        context: FitContext,
        sources: Sequence[DiscriminatorSource],
        inner_folds: np.ndarray | None = None,
    ) -> FittedLinearModel:
        """Fit each response of `data` once for each of `sources`.

        Args:
            data: The training data.
            context: Its cache holds the standardised markers.
            sources: The discriminator of each set of coefficients.
            inner_folds: Each line's fold. Unset: lines are assigned cyclically, and duplicates share a fold.
        """
        observations, markers = data.observations, _get_markers(data.population)
        values = observations.values[:, observations.response_has_data]
        intercepts = np.zeros((len(sources), values.shape[1]))
        effects = np.zeros((len(sources), len(markers.table), values.shape[1]))
        fits, discriminators, weight_tables = [], [], []
        for column, environment in enumerate(get_environments(observations.responses)[observations.response_has_data]):
            indices = np.flatnonzero(np.isfinite(values[:, column]))
            folded = self._standardise_markers(data.population.select(indices), context.cache, inner_folds)
            for set_index, source in enumerate(sources):
                weights = None
                if discriminator := source(indices):
                    weights = np.abs(discriminator.effects)
                    kept = np.flatnonzero(weights)
                    names = markers.table["marker"].array[kept]
                    weight_tables.append(
                        pd.DataFrame({"environment": environment, "marker": names, "weight": weights[kept]})
                    )
                    discriminators.append(discriminator)
                fits.append(fit := self._fit_response(folded, values[indices, column], weights))
                intercepts[set_index, column], effects[set_index, :, column] = fit.intercept, fit.effects
        summary = FitSummary(
            all(fit.converged for fit in [*fits, *discriminators]),
            _summarise_paths(fits, discriminators),
            {"marker_weights": pd.concat(weight_tables)} if weight_tables else {},
        )
        extension = data.extension_matrix
        baseline = TrainingMean().fit(data, context)
        return replace(baseline, summary=summary, intercepts=intercepts @ extension, effects=effects @ extension)

    def _fit_response(self, markers: FoldedMarkers, y: np.ndarray, weights: np.ndarray | None) -> PathFit:
        if len(markers.training_masks) <= _MIN_INNER_FOLD_COUNT:
            return PathFit(float(y.mean()), np.zeros(markers.total_marker_count))
        with np.errstate(divide="ignore"):
            factors = None if weights is None else 1 / weights
            return cross_validate(
                markers, y, self.l1_ratio, factors, tolerance=self.tolerance, max_iterations=self.max_iterations
            )

    def _standardise_markers(
        self, lines: PopulationSubset, cache: ComputationCache, inner_folds: np.ndarray | None
    ) -> FoldedMarkers:
        if inner_folds is None:
            folds = pd.factorize(lines.population.duplicate_group_ids[lines.indices])[0] % self.inner_fold_count
        else:
            folds = inner_folds[lines.indices]
        return cache.get_or_compute(
            "folded markers",
            (lines.indices.tobytes(), folds.tobytes()),
            lambda: FoldedMarkers.from_centred(_get_markers(lines.population).centre_dosages(lines.indices), folds),
        )


def _get_markers(population: Population) -> Markers:
    assert population.markers is not None
    return population.markers


def _summarise_paths(fits: list[PathFit], discriminators: list[PathFit]) -> dict[str, float]:
    """Average over responses and test sets. `lambda_index` counts from 1, as in R."""
    lambdas = [fit.lambda_ for fit in fits if np.isfinite(fit.lambda_)]
    values: dict[str, Sequence[float]] = {
        "lambda": lambdas,
        "lambda_index": [fit.lambda_index + 1 for fit in fits],
        "markers_kept": [float(np.count_nonzero(fit.effects)) for fit in fits],
        "discriminator_markers_kept": [float(np.count_nonzero(fit.effects)) for fit in discriminators],
        "iterations": [fit.iteration_count for fit in fits],
    }
    return {name: sum(samples) / len(samples) for name, samples in values.items() if samples}
