"""Kernels between environments, from the columns of their table.

Each kernel has a unit diagonal. An environment that lacks a kernel's columns is unrelated to all others in it.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg

COMMON, SPECIFIC = "common", "specific"
LABEL_COLUMNS = ("region", "location", "year")
COORDINATE_COLUMNS = ["latitude", "longitude"]
# The prior mean of the genetic correlation between two environments, typical of multi-environment yield trials.
PRIOR_CORRELATION = 0.4
# The prior fraction of the genetic variance for each kernel. A convention: together they leave a third of the
# interaction unexplained, and the covariates, which are often useless, get the least.
PRIOR_FRACTIONS = {"region": 0.12, "location": 0.1, "year": 0.04, "trend": 0.04, "distance": 0.08, "covariates": 0.04}
_MIN_PRIOR_COMMON_FRACTION = 0.2
# The correlation is exp(−distance / range). A convention: the range is this fraction of the median distance.
_RANGE_FRACTION = 0.5
# The correlation is exp(−years apart / range). A convention: about the length of a breeding cycle.
_TREND_RANGE_YEARS = 3.0
# In SDs. It limits the leverage of a typing error, and the extrapolation to an extreme environment.
_MAX_STANDARDISED_COVARIATE = 3.0
# With fewer different values, a kernel's variance cannot be estimated.
_MIN_DISTINCT_VALUES = 4
_EARTH_RADIUS_KM = 6371.0


def compute_environment_kernels(environments: pd.DataFrame, training_count: int) -> dict[str, np.ndarray]:
    """Return the kernels that distinguish the training environments, from `COMMON` to `SPECIFIC`.

    Args:
        environments: Any of `LABEL_COLUMNS` (empty where unknown) and `COORDINATE_COLUMNS`. All other numeric columns
            are covariates, with NaN where unknown.
        training_count: The number of leading rows that have data. Only they set scales and ranges.
    """
    count = len(environments)
    kernels = {COMMON: np.ones((count, count))}
    for name in filter(environments.columns.__contains__, LABEL_COLUMNS):
        codes = pd.factorize(environments[name].replace("", None))[0]
        training_codes = codes[:training_count]
        if training_codes.max() >= 0 and np.ptp(training_codes) > 0:
            kernels[name] = ((codes[:, None] == codes) & (codes >= 0)).astype(float)
    if "year" in kernels:
        kernels |= _compute_trend_kernel(
            pd.to_numeric(environments["year"], errors="coerce").to_numpy(float), training_count
        )
    numeric = environments.select_dtypes("number")
    if len(numeric.columns):
        coordinates = numeric.reindex(columns=COORDINATE_COLUMNS).to_numpy(float)
        covariates = numeric.drop(columns=[*LABEL_COLUMNS, *COORDINATE_COLUMNS], errors="ignore").to_numpy(float)
        kernels |= _compute_distance_kernel(coordinates, training_count)
        kernels |= _compute_covariate_kernel(covariates, training_count)
    for kernel in kernels.values():
        np.fill_diagonal(kernel, 1)
    return kernels | ({SPECIFIC: np.eye(count)} if training_count > 1 else {})


def compute_prior_fractions(kernels: dict[str, np.ndarray]) -> np.ndarray:
    """Return the prior fraction of the genetic variance for each of the training environments' `kernels`."""
    count = len(kernels[COMMON])
    if count == 1:
        return np.ones(1)
    fractions = {name: PRIOR_FRACTIONS[name] for name in kernels if name in PRIOR_FRACTIONS}
    shared = sum(fraction * (kernels[name].sum() - count) for name, fraction in fractions.items())
    common = max(PRIOR_CORRELATION - shared / (count * (count - 1)), _MIN_PRIOR_COMMON_FRACTION)
    return np.array([common, *fractions.values(), 1 - common - sum(fractions.values())])


@dataclass(frozen=True, eq=False)
class EnvironmentCovariance:
    """The genetic covariance of any environments, after each is divided by its scale.

    Attributes:
        environments: The descriptions of the training environments.
        variances: Of each kernel, by name.
        scales: Of the training environments, in the trait's units.
    """

    environments: pd.DataFrame
    variances: dict[str, float]
    scales: np.ndarray

    def krige(self, new_environments: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Predict the genetic effects in `new_environments` from those in the training environments.

        This is ordinary kriging (Cressie 1993, Statistics for Spatial Data, section 3.2): the weights sum to 1, so an
        environment without a description gets the average. A new environment has the mean scale.

        Returns:
            The weights (training × new), and the covariance of what they cannot predict (new × new).
        """
        count = len(self.environments)
        described = new_environments.reindex(columns=self.environments.columns)
        table = pd.concat([self.environments, described.astype(self.environments.dtypes)])
        kernels = compute_environment_kernels(table, count) | {SPECIFIC: np.eye(len(table))}
        covariance = np.sum([variance * kernels[name] for name, variance in self.variances.items()], axis=0)
        training, cross = covariance[:count, :count], covariance[:count, count:]
        solved = linalg.solve(training, np.column_stack([np.ones(count), cross]), assume_a="pos")
        weights = solved[:, 1:] + np.outer(solved[:, 0], 1 - solved[:, 1:].sum(axis=0)) / solved[:, 0].sum()
        error = covariance[count:, count:] - weights.T @ cross - cross.T @ weights + weights.T @ training @ weights
        scale = self.scales.mean()
        return weights * scale / self.scales[:, None], error * scale**2

    def serialize(self) -> dict[str, Any]:
        """Return the fields as JSON values. The keys are a stored format."""
        numeric = self.environments.select_dtypes("number")
        return {
            "names": self.environments.index.tolist(),
            "labels": self.environments.drop(columns=numeric.columns).to_dict("list"),
            "numbers": numeric.astype(object).where(numeric.notna(), None).to_dict("list"),
            "variances": [[name, variance] for name, variance in self.variances.items()],
            "scales": self.scales.tolist(),
        }

    @classmethod
    def deserialize(cls, serialized: dict[str, Any]) -> Self:
        """Restore the result of `serialize`."""
        labels = pd.DataFrame(serialized["labels"], serialized["names"], dtype="str")
        numbers = pd.DataFrame(serialized["numbers"], serialized["names"], dtype=float)
        return cls(pd.concat([labels, numbers], axis=1), dict(serialized["variances"]), np.array(serialized["scales"]))


def select_descriptions(environments: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of `environments` that the kernels use, as text and floats."""
    labels = environments.filter(LABEL_COLUMNS)
    numbers = environments.drop(columns=labels.columns).select_dtypes("number")
    return pd.concat([labels.astype("str").fillna(""), numbers.astype(float)], axis=1)


def _compute_trend_kernel(years: np.ndarray, training_count: int) -> dict[str, np.ndarray]:
    """The autoregressive kernel of the years: germplasm and management drift, so recent trials say more."""
    if pd.Series(years[:training_count]).nunique() < _MIN_DISTINCT_VALUES:
        return {}
    return {"trend": np.nan_to_num(np.exp(-np.abs(years[:, None] - years) / _TREND_RANGE_YEARS))}


def _compute_distance_kernel(coordinates: np.ndarray, training_count: int) -> dict[str, np.ndarray]:
    """The exponential kernel of the chordal distance, which is positive definite on the sphere."""
    latitude, longitude = np.radians(coordinates).T
    points = np.column_stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    )
    distances = _EARTH_RADIUS_KM * np.sqrt(np.maximum(2 - 2 * points @ points.T, 0))
    known = np.flatnonzero(np.isfinite(coordinates[:training_count]).all(axis=1))
    sites = known[np.unique(coordinates[known], axis=0, return_index=True)[1]]
    if len(sites) < _MIN_DISTINCT_VALUES:
        return {}
    median = np.median(distances[np.ix_(sites, sites)][np.triu_indices(len(sites), 1)])
    return {"distance": np.nan_to_num(np.exp(-distances / max(_RANGE_FRACTION * median, 1.0)))}


def _compute_covariate_kernel(covariates: np.ndarray, training_count: int) -> dict[str, np.ndarray]:
    """The linear kernel of the standardised covariates, with an unknown value at the mean.

    A row with gaps, or with a site's average weather, has a norm under 1. The rest of its unit diagonal is then
    variance that no other environment predicts.
    """
    training = pd.DataFrame(covariates[:training_count])
    is_usable = ((training.count() >= _MIN_DISTINCT_VALUES) & (training.nunique() > 1)).to_numpy()
    if not is_usable.any():
        return {}
    standardised = ((covariates - training.mean().to_numpy())[:, is_usable]) / training.std().to_numpy()[is_usable]
    features = np.nan_to_num(standardised).clip(-_MAX_STANDARDISED_COVARIATE, _MAX_STANDARDISED_COVARIATE)
    features /= np.sqrt(np.maximum(np.vecdot(features, features), features.shape[1]))[:, None]
    return {"covariates": features @ features.T}
