"""The mixed models as estimators."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from fieldcast.cache import ComputationCache
from fieldcast.covariance.relationships import SupportsDenseMatrix, compute_dense_kinship
from fieldcast.data.population import PopulationSubset
from fieldcast.errors import InputError
from fieldcast.estimators.base import DOSAGE_VALIDATION, Estimator, create_training_data
from fieldcast.estimators.lines import (
    create_marker_lines,
    create_named_population,
    create_parent_table,
    select_named_lines,
    set_families,
)
from fieldcast.models import auto, gblup
from fieldcast.models.base import FitContext, Model, Prediction
from fieldcast.preprocessing.pedigrees import Parentage
from fieldcast.solvers.threads import limit_threads_for_size

# With this many simulations, a reliability has a standard error of about 0.05.
DEFAULT_DRAW_COUNT = 100


@dataclass(eq=False, repr=False)
class MixedEstimator(Estimator, ABC):
    """A mixed model over environments.

    With `kinship`, `markers`, `pedigree` or `hybrids`, `X` holds the lines' names instead of their markers.

    Args:
        kinship: A square DataFrame of the genotyped lines.
        markers: The dosages of the genotyped lines, with their names as the index. They get the default QC.
        pedigree: A DataFrame of `line`, `female` and `male`.
        hybrids: The same for F1 hybrids.
        pedigree_inbred: Whether lines were made homozygous after the cross. None: judged from `markers`, or else false.
        ploidy: Of `markers` and `pedigree`. None: judged from `markers`, or else 2.
        seed: Of all random draws.
        n_draws: The number of simulations behind SDs and reliabilities.
        max_rank: The number of the kernel's eigenvalues that are kept on large data.
        tol: The convergence threshold of the variance estimates.
        max_iter: The limit on their iterations. Reaching it gives a `ConvergenceWarning`.

    Attributes:
        tables_: Variance components, or heritabilities and genetic correlations.
        n_iter_: The number of iterations.
    """

    kinship: pd.DataFrame | None = None
    seed: int = 0
    n_draws: int = DEFAULT_DRAW_COUNT
    markers: pd.DataFrame | None = field(default=None, kw_only=True)
    pedigree: pd.DataFrame | None = field(default=None, kw_only=True)
    hybrids: pd.DataFrame | None = field(default=None, kw_only=True)
    pedigree_inbred: bool | None = field(default=None, kw_only=True)
    ploidy: int | None = field(default=None, kw_only=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @abstractmethod
    def _create_model(self) -> Model: ...

    def fit(self, X: Any, y: Any, families: Any = None) -> Self:
        """Fit the model.

        Args:
            X: lines × markers with NaN for a missing call, or the lines' names. A row of NaN has no markers.
            y: One value for each line, or lines × environments, with NaN where unknown.
            families: Each line's family.
        """
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if not self._takes_names:
            self._fit_marker_means(validate_data(self, X, **DOSAGE_VALIDATION))
        table = check_array(y, ensure_2d=False, ensure_all_finite="allow-nan", dtype=float, input_name="y")
        check_consistent_length(X, table)
        if np.isnan(table).all():
            raise InputError("y has no values.")
        self.one_environment_ = table.ndim == 1
        lines = set_families(self._create_training_lines(X), families)
        if len(np.unique(lines.indices)) < len(lines):
            raise InputError(
                "X names a line twice. Give one row for each line, and one column of y for each environment."
            )
        self.population_ = population = lines.population
        if isinstance(population.kinship, SupportsDenseMatrix) and (dense := compute_dense_kinship(population)).size:
            population = population.with_kinship(population.kinship.with_dense_matrix(dense))
        values = np.full((len(population), table.size // len(table)), np.nan)
        values[lines.indices] = table.reshape(len(table), -1)
        model = self._create_model()
        values[~model.get_usable_mask(population)] = np.nan
        data = create_training_data(
            population, values, pd.Index(list(getattr(y, "columns", range(values.shape[1]))), tupleize_cols=False)
        )
        with limit_threads_for_size(len(data.training_lines)):
            self.fit_ = model.fit(data, FitContext(self.seed, self.n_draws))
        self.tables_, self.n_iter_ = self.fit_.summary.tables, int(self.fit_.summary.parameters["iterations"])
        self._warn_if_not_converged(self.fit_.summary)
        return self

    def forecast(self, X: Any, families: Any = None) -> Prediction:
        """Return `predicted`, `sd`, `reliability` and `new_sd`, each lines × environments, for `X` and `families`."""
        check_is_fitted(self)
        if self._takes_names:
            lines = select_named_lines(self.population_, X)
        else:
            lines = create_marker_lines(X, self._validate_new_markers(X), self.population_)
        return self.fit_.predict(set_families(lines, families), ComputationCache())

    def predict(self, X: Any, families: Any = None, return_std: bool = False) -> Any:
        """Predict the lines of `X` and `families` in the shape of `y`. With `return_std`, also return the SDs."""
        prediction = self.forecast(X, families)
        predicted, sd = (
            np.squeeze(np.asarray(array), axis=(1,) * self.one_environment_)
            for array in (prediction.predicted, prediction.sd)
        )
        return (predicted, sd) if return_std else predicted

    def score(self, X: Any, y: Any, sample_weight: None = None) -> float:
        """Return R² of the predictions for `X` over the known values of `y`, averaged over environments."""
        observed, predicted = np.asarray(y, dtype=float).reshape(len(X), -1), self.forecast(X).predicted
        columns = zip(observed.T, predicted.T, np.isfinite(observed).T, strict=True)
        return float(np.mean([r2_score(true[mask], fitted[mask]) for true, fitted, mask in columns if mask.sum() > 1]))

    @property
    def _takes_names(self) -> bool:
        return any(table is not None for table in (self.kinship, self.markers, self.pedigree, self.hybrids))

    def _create_training_lines(self, X: Any) -> PopulationSubset:
        if not self._takes_names:
            return create_marker_lines(X, self.markers_)
        tables = create_parent_table(self.pedigree, "pedigree"), create_parent_table(self.hybrids, "hybrids")
        parentage = Parentage(*tables, self.pedigree_inbred, ploidy=self.ploidy)
        return select_named_lines(create_named_population(self.kinship, self.markers, parentage), X)


@dataclass(eq=False, repr=False)
class GBLUP(MixedEstimator):
    """y = μ + E + g + gE + ε with BGLR's default priors. The parameters are those of `MixedEstimator`."""

    max_rank: int = gblup.DEFAULT_MAX_RANK
    tol: float = gblup.DEFAULT_TOLERANCE
    max_iter: int = gblup.DEFAULT_MAX_ITERATIONS

    def _create_model(self) -> Model:
        return gblup.BayesianGblup(max_rank=self.max_rank, tolerance=self.tol, max_iterations=self.max_iter)


class GBLUP_Ad(GBLUP):
    """The same model as `GBLUP`. Pass the enriching environments as further columns of `y`."""


@dataclass(eq=False, repr=False)
class Auto(MixedEstimator):
    """Linear, RBF and family kernels with a learned covariance between environments; see `MixedEstimator`."""

    max_rank: int = auto.DEFAULT_MAX_RANK
    tol: float = auto.DEFAULT_TOLERANCE
    max_iter: int = auto.DEFAULT_MAX_ITERATIONS

    def _create_model(self) -> Model:
        return auto.Auto(max_rank=self.max_rank, tolerance=self.tol, max_iterations=self.max_iter)
