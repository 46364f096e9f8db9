"""The base class of the estimators, and the baseline."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import RegressorTags, Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fieldcast.data.genotypes import Genotypes, create_marker_table
from fieldcast.data.markers import Markers
from fieldcast.data.observations import Observations, create_responses
from fieldcast.data.population import Population
from fieldcast.models.base import FitSummary, TrainingData

DOSAGE_VALIDATION: dict[str, Any] = {"ensure_all_finite": "allow-nan", "dtype": np.float32, "order": "C"}


class Estimator(RegressorMixin, BaseEstimator):
    """Converts scikit-learn's arrays to the input types of the models."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit_marker_means(self, dosages: np.ndarray) -> None:
        table = create_marker_table(np.arange(dosages.shape[1]))
        self.markers_ = Markers.from_genotypes(
            Genotypes(pd.RangeIndex(len(dosages)), table, np.array(dosages), scaled=True)
        )

    def _validate_new_markers(self, X: Any) -> Markers:
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame) and set(X) == set(getattr(self, "feature_names_in_", [])):
            X = X[self.feature_names_in_]
        return replace(self.markers_, dosages=np.array(validate_data(self, X, reset=False, **DOSAGE_VALIDATION)))

    def _warn_if_not_converged(self, summary: FitSummary) -> None:
        if not summary.converged:
            message = (
                f"{type(self).__name__} did not converge in max_iter={self.max_iter} iterations. Raise max_iter or tol."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)


def create_training_data(population: Population, values: np.ndarray, environments: pd.Index) -> TrainingData:
    """Wrap `values`, the lines of `population` × `environments`, as one unnamed trait."""
    observations = Observations(create_responses(["y"], environments), values)
    return TrainingData(population, pd.DataFrame({"year": "", "region": ""}, index=environments), observations)


class Mean(Estimator):
    """Predicts the training mean.

    Attributes:
        mean_: The mean of `y`.
    """

    def __sklearn_tags__(self) -> Tags:
        return replace(super().__sklearn_tags__(), regressor_tags=RegressorTags(poor_score=True))

    def fit(self, X: Any, y: Any) -> Self:
        """Store the mean of `y`. `X` is only validated."""
        self.mean_ = float(validate_data(self, X, y, y_numeric=True, **DOSAGE_VALIDATION)[1].mean())
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return `mean_` for each row of `X`."""
        check_is_fitted(self)
        return np.full(len(validate_data(self, X, reset=False, **DOSAGE_VALIDATION)), self.mean_)
