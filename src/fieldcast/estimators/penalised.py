"""The penalised regressions as estimators."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import RegressorTags, Tags, check_consistent_length
from sklearn.utils.validation import validate_data

from fieldcast.cache import ComputationCache
from fieldcast.covariance.relationships import create_population
from fieldcast.data.markers import Markers
from fieldcast.data.population import PopulationSubset, create_line_table
from fieldcast.errors import InputError
from fieldcast.estimators.base import DOSAGE_VALIDATION, Estimator, create_training_data
from fieldcast.models.base import FitContext
from fieldcast.models.fitted_linear import FittedLinearModel
from fieldcast.models.penalised import DEFAULT_INNER_FOLD_COUNT, PenalisedRegression
from fieldcast.solvers.penalised.conventions import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE
from fieldcast.solvers.threads import limit_threads_for_size


@dataclass(eq=False, repr=False)
class PenalisedEstimator(Estimator):
    """Penalised regression with λ from cross-validation, by glmnet's conventions.

    A weighted model needs the markers of the test set. Pass them to `fit` as `X_test`; otherwise `predict` takes its
    own `X` as the test set and refits, and the attributes describe the unweighted fit.

    Args:
        n_folds: The number of inner folds that choose λ.
        l1_ratio: glmnet's `alpha`: 0 for ridge, and 1 for the lasso.
        discriminator_l1_ratio: The same for the discriminator, or None for an unweighted model.
        tol: glmnet's `thresh`.
        max_iter: The limit on each solver loop. Reaching it gives a `ConvergenceWarning`.

    Attributes:
        coef_: The effect of each marker.
        intercept_: The prediction where all markers are 0.
        lambda_: The chosen λ.
        lambda_index_: Its index in the path, counting from 1 as in R.
        marker_weights_: The absolute coefficients of the discriminator, or None.
        n_iter_: The largest iteration count of any solver loop, and at least 1.
    """

    n_folds: int = DEFAULT_INNER_FOLD_COUNT
    l1_ratio: float = 0.0
    discriminator_l1_ratio: float | None = None
    tol: float = DEFAULT_TOLERANCE
    max_iter: int = DEFAULT_MAX_ITERATIONS

    def __sklearn_tags__(self) -> Tags:
        """A discriminator finds no marker between the training lines and themselves, so the training score is poor."""
        tags = RegressorTags(poor_score=self.discriminator_l1_ratio is not None)
        return replace(super().__sklearn_tags__(), regressor_tags=tags)

    def fit(self, X: Any, y: Any, X_test: Any = None, folds: Any = None) -> Self:
        """Fit the model.

        Args:
            X: lines × markers, with NaN for a missing call. A row without any call does not train.
            y: One value for each line.
            X_test: The markers of the lines that a weighted model will predict.
            folds: Each line's inner fold. Unset: line i is in fold i mod `n_folds`.
        """
        dosages, y = validate_data(self, X, y, y_numeric=True, **DOSAGE_VALIDATION)
        check_consistent_length(y, folds)
        is_genotyped = ~np.isnan(dosages).all(axis=1)
        if not is_genotyped.any():
            raise InputError("X has no marker call.")
        self._fit_marker_means(dosages[is_genotyped])
        self.y_ = y[is_genotyped].astype(float)
        self.folds_ = np.arange(len(self.y_)) % self.n_folds if folds is None else np.asarray(folds)[is_genotyped]
        is_weighted = self.discriminator_l1_ratio is not None
        self._is_refitted_in_predict = is_weighted and X_test is None
        self.fit_ = self._fit_model(self._validate_new_markers(X_test) if is_weighted and X_test is not None else None)
        parameters, weights = self.fit_.summary.parameters, self.fit_.summary.tables.get("marker_weights")
        self.coef_ = self.fit_.effects[0, :, 0]
        self.intercept_ = self.fit_.intercepts[0, 0] - self.markers_.means @ self.coef_
        self.lambda_, self.lambda_index_ = parameters.get("lambda", np.nan), int(parameters["lambda_index"])
        self.n_iter_ = max(int(parameters["iterations"]), 1)
        self.marker_weights_ = None
        if weights is not None:
            by_marker = weights.set_index("marker")["weight"]
            self.marker_weights_ = by_marker.reindex(self.markers_.table["marker"], fill_value=0.0).to_numpy()
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the lines of `X`, lines × markers."""
        markers = self._validate_new_markers(X)
        fitted = self._fit_model(markers) if self._is_refitted_in_predict else self.fit_
        return fitted.predict(_create_lines(markers), ComputationCache()).predicted[:, 0]

    def _fit_model(self, test_markers: Markers | None) -> FittedLinearModel:
        model = PenalisedRegression(self.l1_ratio, self.discriminator_l1_ratio, self.n_folds, self.tol, self.max_iter)
        markers, training_count, context = self.markers_, len(self.y_), FitContext()
        if test_markers is not None:
            markers = replace(markers, dosages=np.vstack([markers.dosages, test_markers.dosages]))
        lines = _create_lines(markers)
        values = np.pad(self.y_, (0, len(lines) - training_count), constant_values=np.nan)
        data = create_training_data(lines.population, values[:, None], pd.RangeIndex(1))
        source = model.create_discriminator_source(lines[training_count:], context.cache)
        with limit_threads_for_size(training_count):
            fitted = model.fit_coefficient_sets(data, context, [source], self.folds_)
        self._warn_if_not_converged(fitted.summary)
        return fitted


def _create_lines(markers: Markers) -> PopulationSubset:
    return create_population(create_line_table(pd.RangeIndex(len(markers.dosages))), markers).select()


@dataclass(eq=False, repr=False)
class Ridge(PenalisedEstimator):
    """Ridge regression."""


@dataclass(eq=False, repr=False)
class Lasso(PenalisedEstimator):
    """The lasso."""

    l1_ratio: float = 1.0


@dataclass(eq=False, repr=False)
class ENet(PenalisedEstimator):
    """The elastic net."""

    l1_ratio: float = 0.5


@dataclass(eq=False, repr=False)
class WRidge(PenalisedEstimator):
    """Ridge regression, weighted by a lasso discriminator."""

    discriminator_l1_ratio: float | None = 1.0


@dataclass(eq=False, repr=False)
class WLasso(PenalisedEstimator):
    """The lasso, weighted by a lasso discriminator."""

    l1_ratio: float = 1.0
    discriminator_l1_ratio: float | None = 1.0


@dataclass(eq=False, repr=False)
class WENet(PenalisedEstimator):
    """The elastic net, weighted by a lasso discriminator."""

    l1_ratio: float = 0.5
    discriminator_l1_ratio: float | None = 1.0


@dataclass(eq=False, repr=False)
class WRidge_authors(PenalisedEstimator):
    """Ridge regression, weighted by a ridge discriminator."""

    discriminator_l1_ratio: float | None = 0.0


@dataclass(eq=False, repr=False)
class WLasso_authors(PenalisedEstimator):
    """Ridge regression, weighted by a lasso discriminator."""

    discriminator_l1_ratio: float | None = 1.0


@dataclass(eq=False, repr=False)
class WENet_authors(PenalisedEstimator):
    """Ridge regression, weighted by an elastic-net discriminator."""

    discriminator_l1_ratio: float | None = 0.5
