"""REML for the plots of one environment: y = μ + Σ Zₖuₖ + Fa + l + ε.

Each uₖ is an independent random factor, F holds features of the lines whose inner products approximate their kinship,
and l is an independent effect of each line. l is absorbed (Henderson 1984), so the mixed model equations have one row
for each column of X = [Z, F, 1]. With every variance as a ratio to the error variance:

    W = I − Σ over lines of 11ᵀ · r / (1 + r n)     for a line with n plots and the line ratio r
    B = (XᵀWX + diag(1 / ratio))⁻¹                  where μ has no prior
    P = W − W X B XᵀW                               the BLUPs are B XᵀW y, and the residuals are P y

The error variance is profiled out, and the ratios are found by average information (Gilmour, Thompson and Cullis 1995,
doi:10.2307/2533274).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import cholesky, lapack
from scipy.sparse.linalg import LinearOperator, cg

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]

# Numerical limits: the minimum represents zero with a finite inverse, and the maximum keeps noise-free data solvable.
MIN_RATIO, _MAX_RATIO = 1e-7, 1e6
# Convergence: a deviance change of this size moves a variance by about 1% of its standard error.
_DEVIANCE_TOLERANCE = 1e-4
_MAX_ITERATIONS, _MAX_STEP_HALVINGS = 100, 20
# Levenberg damping, far below the information of one degree of freedom: it only fixes unidentified ratios.
_DAMPING = 1e-3
# The relative residual of conjugate gradients, far below the precision of any field record.
_CG_TOLERANCE = 1e-9


class PlotDesign:
    """The matrix X = [Z, F, 1], and the line of each plot.

    Args:
        line_codes: (plots,) codes from 0, with none skipped.
        factors: For each random factor, (plots,) codes from 0, or −1 where a plot has no level.
        line_features: (lines, rank), possibly of rank 0.

    Attributes:
        term_of_column: The term of each column of X: the factors in their order, then F, then the mean.
        term_count: The number of random terms, which includes F and excludes l.
    """

    def __init__(self, line_codes: Codes, factors: Sequence[Codes], line_features: Floats) -> None:
        self.line_codes, self.plot_counts = line_codes, np.bincount(line_codes)
        self.term_count = len(factors) + 1
        blocks = [_create_incidence(codes) for codes in factors]
        widths = [*(block.shape[1] for block in blocks), line_features.shape[1], 1]
        self.term_of_column = np.repeat(np.arange(len(widths)), widths)
        self._levels = sparse.hstack(blocks, format="csr")
        self._levels_transposed = self._levels.T.tocsr()
        self._lines_transposed = _create_incidence(line_codes).T.tocsr()
        self._features = np.column_stack([line_features, np.ones(len(line_features))])

    def sum_by_line(self, columns: Floats) -> Floats:
        """Return (lines, k) sums of the (plots, k) `columns`."""
        return self._lines_transposed @ columns

    def multiply(self, coefficients: Floats) -> Floats:
        """Return X · `coefficients`."""
        level_count = self._levels.shape[1]
        of_lines = self._features @ coefficients[level_count:]
        return self._levels @ coefficients[:level_count] + of_lines[self.line_codes]

    def multiply_transposed(self, columns: Floats) -> Floats:
        """Return Xᵀ · `columns`."""
        return np.concatenate([self._levels_transposed @ columns, self._features.T @ self.sum_by_line(columns)])

    def absorb_lines(self, columns: Floats, line_ratio: float) -> Floats:
        """Return W · `columns`."""
        weights = line_ratio / (1 + line_ratio * self.plot_counts)
        return columns - (weights[:, None] * self.sum_by_line(columns))[self.line_codes]

    def split_by_term(self, coefficients: Floats) -> Floats:
        """Return (plots, `term_count`): each random term's part of X · `coefficients`."""
        return self.multiply(coefficients[:, None] * (self.term_of_column[:, None] == np.arange(self.term_count)))

    def compute_prior_precision(self, ratios: Floats) -> Floats:
        """Return 1 / ratio for each column of X, and 0 for the mean."""
        return np.append(1 / ratios[:-1], 0)[self.term_of_column]

    def compute_column_norms(self) -> Floats:
        """Return the diagonal of XᵀX."""
        return np.concatenate([self._levels.sum(axis=0), self.plot_counts @ self._features**2])

    @cached_property
    def cross_products(self) -> tuple[Floats, Codes, Floats]:
        """XᵀX within lines, the distinct plot counts n, and XᵀX between the lines that have each n.

        XᵀWX is the first plus each of the last over 1 + r n, so an iteration's cost does not depend on the plots.
        """
        level_sums, level_count = self._lines_transposed @ self._levels, self._levels.shape[1]
        counts, column_count = np.unique(self.plot_counts), len(self.term_of_column)
        between = np.empty((len(counts), column_count, column_count))
        for count, product in zip(counts, between, strict=True):
            line_indices = np.flatnonzero(self.plot_counts == count)
            sums, features = level_sums[line_indices], self._features[line_indices]
            mixed = sums.T @ features
            product[:] = np.block(
                [[(sums.T @ sums).toarray() / count, mixed], [mixed.T, count * features.T @ features]]
            )
        within = np.zeros((column_count, column_count))
        levels = slice(level_count)
        within[levels, levels] = (self._levels_transposed @ self._levels).toarray() - between[:, levels, levels].sum(0)
        return within, counts, between


@dataclass(frozen=True)
class VarianceEstimates:
    """The `error_variance`, and the `ratios` to it: one for each factor, then those of F and of l."""

    ratios: Floats
    error_variance: float


class RestrictedLikelihood:
    """−2 log restricted likelihood + Σ `prior_weights` · log(1 + ratio) at given `ratios`, as `deviance`."""

    def __init__(self, design: PlotDesign, centred_values: Floats, ratios: Floats, prior_weights: Floats) -> None:
        self._design, self._values, self.ratios, self._prior_weights = design, centred_values, ratios, prior_weights
        within, counts, between = design.cross_products
        self._precision = design.compute_prior_precision(ratios)
        equations = within + np.tensordot(1 / (1 + ratios[-1] * counts), between, 1)
        equations[np.diag_indices_from(equations)] += self._precision
        self._root = cholesky(equations.T, lower=True, overwrite_a=True, check_finite=False)
        self._residuals = self._project(centred_values[:, None])
        self._sum_of_squares = float(centred_values @ self._residuals[:, 0])
        self.error_variance = self._sum_of_squares / (len(centred_values) - 1)
        self.deviance = (
            np.log1p(ratios[-1] * design.plot_counts).sum()
            + 2 * np.log(self._root.diagonal()).sum()
            - np.log(self._precision[:-1]).sum()
            + (len(centred_values) - 1) * np.log(self._sum_of_squares)
            + prior_weights @ np.log1p(ratios)
        )

    def evaluate_at(self, ratios: Floats) -> RestrictedLikelihood:
        """Return the same likelihood at `ratios`, clipped to their limits."""
        clipped = np.clip(ratios, MIN_RATIO, _MAX_RATIO)
        return RestrictedLikelihood(self._design, self._values, clipped, self._prior_weights)

    def compute_derivatives(self) -> tuple[Floats, Floats]:
        """Return the gradient of `deviance` in the ratios, and the average information that replaces its Hessian."""
        design, residuals, line_ratio = self._design, self._residuals, self.ratios[-1]
        _, counts, between = design.cross_products
        lower_inverse = lapack.dpotri(self._root, lower=True)[0]
        # Each term's working variable Z Zᵀ P y, and its trace of Zᵀ P Z.
        of_terms = design.split_by_term(design.multiply_transposed(residuals)[:, 0])
        working = np.column_stack([of_terms, design.sum_by_line(residuals)[design.line_codes]])
        column_traces = self._precision * (1 - self._precision * lower_inverse.diagonal())
        traces = np.bincount(design.term_of_column, column_traces)
        products = np.tensordot(counts / (1 + line_ratio * counts) ** 2, between, 1)
        explained = 2 * np.vdot(lower_inverse.T, products) - lower_inverse.diagonal() @ products.diagonal()
        traces[-1] = np.sum(design.plot_counts / (1 + line_ratio * design.plot_counts)) - explained

        fractions = residuals[:, 0] @ working / self._sum_of_squares
        information = working.T @ self._project(working) / self._sum_of_squares - np.outer(fractions, fractions)
        degrees_of_freedom, prior_gradient = len(residuals) - 1, self._prior_weights / (1 + self.ratios)
        return (
            traces - degrees_of_freedom * fractions + prior_gradient,
            degrees_of_freedom * information + np.diag(prior_gradient / (1 + self.ratios)),
        )

    def _project(self, columns: Floats) -> Floats:
        """Return P · `columns`."""
        design, line_ratio = self._design, self.ratios[-1]
        right_hand_sides = design.multiply_transposed(design.absorb_lines(columns, line_ratio))
        coefficients = lapack.dpotrs(self._root, right_hand_sides, lower=True)[0]
        return design.absorb_lines(columns - design.multiply(coefficients), line_ratio)


def estimate_variances(
    design: PlotDesign, values: Floats, initial_ratios: Floats, prior_weights: Floats
) -> VarianceEstimates:
    """Minimise the deviance of `RestrictedLikelihood`. Time is cubic in the columns of `design`.

    Args:
        design: The model.
        values: (plots,), not all equal.
        initial_ratios: As in `VarianceEstimates`. A ratio of 0 stays 0, and an unidentified one keeps its value.
        prior_weights: For each ratio, the degrees of freedom of a prior that favours the error. 0 gives plain REML.
    """
    is_estimated = initial_ratios > 0
    current = RestrictedLikelihood(design, values - values.mean(), np.maximum(initial_ratios, MIN_RATIO), prior_weights)
    for _ in range(_MAX_ITERATIONS):
        step = _compute_newton_step(current, is_estimated)
        for _ in range(_MAX_STEP_HALVINGS):
            candidate = current.evaluate_at(current.ratios + step)
            if candidate.deviance <= current.deviance + _DEVIANCE_TOLERANCE:
                break
            step /= 2
        else:
            break
        improvement, current = current.deviance - candidate.deviance, candidate
        if improvement < _DEVIANCE_TOLERANCE:
            break
    return VarianceEstimates(current.ratios, current.error_variance)


def predict_effects(design: PlotDesign, values: Floats, ratios: Floats) -> tuple[Floats, Floats]:
    """Solve the mixed model equations by conjugate gradients, in time and memory that are linear in the plots.

    Args:
        design: The model.
        values: (plots,).
        ratios: As in `VarianceEstimates`.

    Returns:
        The BLUP of each random term for each plot (plots, `design.term_count`), and the (plots,) residuals.
    """
    centred, precision = (values - values.mean())[:, None], design.compute_prior_precision(ratios)

    def multiply_equations(vector: Floats) -> Floats:
        absorbed = design.absorb_lines(design.multiply(vector[:, None]), ratios[-1])
        return design.multiply_transposed(absorbed)[:, 0] + precision * vector

    coefficients, _ = cg(
        LinearOperator((len(precision), len(precision)), multiply_equations, dtype=float),
        design.multiply_transposed(design.absorb_lines(centred, ratios[-1]))[:, 0],
        rtol=_CG_TOLERANCE,
        M=sparse.diags_array(1 / (design.compute_column_norms() / (1 + ratios[-1]) + precision)),
    )
    residuals = design.absorb_lines(centred - design.multiply(coefficients[:, None]), ratios[-1])
    return design.split_by_term(coefficients), residuals[:, 0]


def _compute_newton_step(likelihood: RestrictedLikelihood, is_estimated: NDArray[np.bool_]) -> Floats:
    """Return the Newton step of the quadratic model, in which a ratio that would become negative stops at zero."""
    gradient, information = likelihood.compute_derivatives()
    ratios = likelihood.ratios
    is_free = is_estimated & np.where(gradient > 0, ratios > MIN_RATIO, ratios < _MAX_RATIO)
    scale = 1 + ratios
    hessian = information * np.outer(scale, scale) + _DAMPING * np.eye(len(scale))
    step = np.zeros(len(scale))
    while True:
        right_hand_side = (scale * gradient + hessian @ np.where(is_free, 0, step))[is_free]
        step[is_free] = -np.linalg.solve(hessian[np.ix_(is_free, is_free)], right_hand_side)
        is_blocked = is_free & (ratios + scale * step < 0)
        if not is_blocked.any():
            return scale * step
        step[is_blocked] = -(ratios / scale)[is_blocked]
        is_free &= ~is_blocked


def _create_incidence(codes: Codes) -> sparse.csr_array:
    has_level = codes >= 0
    row_starts = np.concatenate([[0], np.cumsum(has_level)])
    shape = len(codes), codes.max() + 1
    return sparse.csr_array((np.ones(row_starts[-1]), codes[has_level], row_starts), shape=shape)
