"""The mixed model equations of y_ie = μ_e + f_iᵀ b_e + c_h(i) + l_i + ε_ie, solved by conjugate gradients.

f_i are the kernel features of line i, and the effects of each feature have the covariance Σ between responses. The
means μ are fixed. The cohort effects c, the line effects l and the residuals ε are independent.

With Σ = ΛΛᵀ and b = Λu, the scores u solve (I + XᵀWX) u = XᵀWy, where X maps scores to records and W is the precision
of c + l + ε with μ projected out (Henderson 1975, Biometrics 31, 423–447). The preconditioner replaces W by its mean
over the lines. That is diagonal in the features and in rotated factors, and exact for a complete table.

With many responses, Σ is approximated by a few factors and a specific variance for each response (Smith, Cullis and
Thompson 2001, Biometrics 57, 1138–1147). Specific effects are then unknowns for the leading features only. Those of the
other features count as residual in the equations, and are estimated from the residuals afterwards.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import sparse

from fieldcast.solvers.mixed.records import Records, create_incidence
from fieldcast.solvers.mixed.residual_precision import ResidualPrecision

# Time limits: above the first number of responses, Σ is approximated. docs/auto.md gives the cost in accuracy.
MAX_EXACT_RESPONSES = 64
FACTOR_COUNT = 16
SPECIFIC_FEATURE_COUNT = 128
# A safeguard: real trials need under 100 steps.
MAX_CONJUGATE_GRADIENT_STEPS = 500
_SUBSPACE_ITERATION_COUNT = 6
_MIN_DIVISOR, _MIN_SQUARED_NORM = 1e-30, 1e-12


@dataclass(frozen=True, eq=False)
class ModelEffects:
    """Samples of the model's random terms.

    Attributes:
        features: samples × responses × features.
        cohorts: cohorts × samples.
        lines: lines × samples.
        residuals: records × samples.
    """

    features: np.ndarray
    cohorts: np.ndarray
    lines: np.ndarray
    residuals: np.ndarray

    def __sub__(self, other: ModelEffects) -> ModelEffects:
        return ModelEffects(*(getattr(self, item.name) - getattr(other, item.name) for item in fields(self)))


@dataclass(frozen=True, eq=False)
class Design:
    """The part of the model that does not depend on the variances.

    Attributes:
        records: The observed cells.
        features: lines × rank, float32 in C order, with orthogonal columns of descending norm.
        cohort_indices: The cohort of each line, counted from 0.
    """

    records: Records
    features: np.ndarray
    cohort_indices: np.ndarray

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        """The squared norm of each feature."""
        return np.einsum("lf,lf->f", self.features, self.features).astype(float)

    @cached_property
    def cohort_count(self) -> int:
        """The number of cohorts."""
        return int(self.cohort_indices.max()) + 1

    @cached_property
    def cohort_incidence(self) -> sparse.csr_array:
        """cohorts × records."""
        return create_incidence(self.cohort_indices[self.records.line_indices], self.cohort_count)

    @cached_property
    def leading_features(self) -> np.ndarray:
        """The features whose specific effects are unknowns where Σ is approximated."""
        return np.ascontiguousarray(self.features[:, :SPECIFIC_FEATURE_COUNT])

    @cached_property
    def trailing_variances(self) -> np.ndarray:
        """Each line's squared norm in the other features."""
        trailing = self.features[:, SPECIFIC_FEATURE_COUNT:]
        return np.vecdot(trailing, trailing)

    def draw_noise(self, sample_count: int, rng: np.random.Generator) -> ModelEffects:
        """Draw `sample_count` standard normal samples of every term from `rng`."""
        records = self.records
        shapes = [(count, sample_count) for count in (self.cohort_count, records.line_count, len(records))]
        shape = sample_count, records.response_count, self.features.shape[1]
        return ModelEffects(*(rng.standard_normal(size, dtype=np.float32) for size in [shape, *shapes]))

    def sum_effects(self, effects: ModelEffects) -> np.ndarray:
        """Return the values that `effects` give the records, without the means."""
        of_lines = effects.lines + effects.cohorts[self.cohort_indices]
        values = self.records.expand_effects(self.features, effects.features)
        return values + of_lines[self.records.line_indices] + effects.residuals


@dataclass(frozen=True, eq=False)
class Covariances:
    """The variances of the model's random terms.

    Attributes:
        genetic: Σ, positive definite.
        specific: A variance that every response has beyond those that it shares. It only guides the approximation.
        cohort: Of a cohort effect.
        lines: Of each line's effect.
        residuals: Of each record's residual.
    """

    genetic: np.ndarray
    specific: float
    cohort: float
    lines: np.ndarray
    residuals: np.ndarray

    @cached_property
    def genetic_root(self) -> np.ndarray:
        """The lower Cholesky factor of Σ."""
        return np.linalg.cholesky(self.genetic)

    def scale_noise(self, noise: ModelEffects) -> ModelEffects:
        """Return effects with these covariances, from standard normal `noise`."""
        return ModelEffects(
            self.genetic_root.astype(np.float32) @ noise.features,
            np.float32(np.sqrt(self.cohort)) * noise.cohorts,
            np.sqrt(self.lines, dtype=np.float32)[:, None] * noise.lines,
            np.sqrt(self.residuals, dtype=np.float32)[:, None] * noise.residuals,
        )


@dataclass(frozen=True, eq=False)
class Solution:
    """A solution for several samples of values.

    Attributes:
        duals: Py, records × samples, where P is the values' precision with the means projected out.
        scores: samples × factors × features.
        specific_effects: samples × responses × leading features, which are none if Σ is exact.
        loadings: responses × factors.
        converged: False if `MAX_CONJUGATE_GRADIENT_STEPS` was reached.
    """

    duals: np.ndarray
    scores: np.ndarray
    specific_effects: np.ndarray
    loadings: np.ndarray
    converged: bool


class MixedModelEquations:
    """The equations of `design` at `covariances`."""

    def __init__(self, design: Design, covariances: Covariances) -> None:
        self.design, self.covariances = design, covariances
        records, variances = design.records, covariances.residuals
        self._is_exact = records.response_count <= MAX_EXACT_RESPONSES
        if self._is_exact:
            loadings, specific = covariances.genetic_root, np.zeros(records.response_count)
        else:
            loadings, specific = _approximate_by_factors(covariances)
            variances = variances + design.trailing_variances[records.line_indices] * specific[records.response_indices]
        self.precision = ResidualPrecision(
            records, design.cohort_indices, covariances.cohort, covariances.lines, variances
        )
        ratios, rotation = np.linalg.eigh(loadings.T @ self.precision.mean_precision @ loadings)
        self._loadings = (loadings @ rotation).astype(np.float32)
        self._specific_sds = np.sqrt(specific, dtype=np.float32)[:, None]
        leading = design.eigenvalues[: 0 if self._is_exact else SPECIFIC_FEATURE_COUNT]
        self._shapes = (len(ratios), len(design.eigenvalues)), (records.response_count, len(leading))
        information = (
            np.outer(ratios.clip(0), design.eigenvalues),
            np.outer(specific * self.precision.mean_precision.diagonal(), leading),
        )
        self._preconditioner = 1 / (1 + self._pack(*(part[None] for part in information)).astype(np.float32))

    def solve(self, values: np.ndarray, tolerance: float, start: Solution | None = None) -> Solution:
        """Solve the equations for each sample.

        Args:
            values: records × samples, float32.
            tolerance: The error's norm at convergence, relative to the root of yᵀPy.
            start: A solution for similar values and covariances.
        """
        duals = self.precision.multiply(values)
        if start is None:
            unknowns = np.zeros((values.shape[1], self._preconditioner.size), dtype=np.float32)
        else:
            conversion = np.linalg.lstsq(self._loadings, start.loadings, rcond=1e-4)[0]
            unknowns = self._pack(conversion @ start.scores, start.specific_effects / self._specific_sds.clip(1e-6))
            duals -= self.precision.multiply(self._expand(unknowns))
        residual = self._project(duals) - unknowns
        direction = self._preconditioner * residual
        norms = np.vecdot(residual, direction)
        for step_count in range(MAX_CONJUGATE_GRADIENT_STEPS + 1):
            converged = (norms <= tolerance**2 * np.abs(np.einsum("rs,rs->s", values, duals)) + _MIN_SQUARED_NORM).all()
            if converged or step_count == MAX_CONJUGATE_GRADIENT_STEPS:
                break
            dual_direction = self.precision.multiply(self._expand(direction))
            product = self._project(dual_direction) + direction
            step_sizes = norms / np.maximum(np.vecdot(direction, product), _MIN_DIVISOR)
            unknowns += step_sizes[:, None] * direction
            duals -= step_sizes * dual_direction
            residual -= step_sizes[:, None] * product
            preconditioned = self._preconditioner * residual
            norms, previous_norms = np.vecdot(residual, preconditioned), norms
            direction *= (norms / np.maximum(previous_norms, _MIN_DIVISOR))[:, None]
            direction += preconditioned
        scores, specific = self._unpack(unknowns)
        return Solution(duals, scores, specific * self._specific_sds, self._loadings, bool(converged))

    def estimate_effects(self, solution: Solution) -> ModelEffects:
        """Return the best linear unbiased predictions of the random terms at `solution`."""
        design, covariances, duals = self.design, self.covariances, solution.duals
        features = solution.loadings @ solution.scores
        if not self._is_exact:
            specific = self._specific_sds**2 * design.records.project_values(design.features, duals)
            specific[..., :SPECIFIC_FEATURE_COUNT] = solution.specific_effects
            features += specific
        return ModelEffects(
            features,
            np.float32(covariances.cohort) * (design.cohort_incidence @ duals),
            covariances.lines.astype(np.float32)[:, None] * (design.records.line_incidence @ duals),
            covariances.residuals.astype(np.float32)[:, None] * duals,
        )

    def _expand(self, unknowns: np.ndarray) -> np.ndarray:
        design, (scores, specific) = self.design, self._unpack(unknowns)
        values = design.records.expand_scores(design.features, self._loadings, scores)
        if not self._is_exact:
            values += design.records.expand_effects(design.leading_features, self._specific_sds * specific)
        return values

    def _project(self, values: np.ndarray) -> np.ndarray:
        design = self.design
        scores = design.records.project_on_factors(design.features, self._loadings, values)
        if self._is_exact:
            return scores.reshape(len(scores), -1)
        return self._pack(scores, self._specific_sds * design.records.project_values(design.leading_features, values))

    def _pack(self, scores: np.ndarray, specific: np.ndarray) -> np.ndarray:
        return np.hstack([scores.reshape(len(scores), -1), specific.reshape(len(scores), -1)])

    def _unpack(self, unknowns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (score_shape, specific_shape), count = self._shapes, len(unknowns)
        size = score_shape[0] * score_shape[1]
        return unknowns[:, :size].reshape(count, *score_shape), unknowns[:, size:].reshape(count, *specific_shape)


def _approximate_by_factors(covariances: Covariances) -> tuple[np.ndarray, np.ndarray]:
    """Return loadings and specific variances with Σ ≈ ΛΛᵀ + diag(ψ), by subspace iteration on the shared part."""
    genetic = covariances.genetic
    shared = genetic - covariances.specific * np.eye(len(genetic))
    basis = np.random.default_rng(0).standard_normal((len(genetic), 2 * FACTOR_COUNT))
    for _ in range(_SUBSPACE_ITERATION_COUNT):
        basis = np.linalg.qr(genetic @ basis)[0]
    values, vectors = (part[..., -FACTOR_COUNT:] for part in np.linalg.eigh(basis.T @ shared @ basis))
    # A factor whose variance is 0 but for rounding would only cost time.
    is_kept = values >= min(1e-4 * values[-1], values[-1])
    loadings = basis @ vectors[:, is_kept] * np.sqrt(values[is_kept].clip(1e-12))
    return loadings, np.maximum(genetic.diagonal() - np.vecdot(loadings, loadings), 1e-8)
