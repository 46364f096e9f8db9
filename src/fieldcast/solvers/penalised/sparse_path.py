"""The lasso and elastic-net path, solved for all inner folds together."""

import numba
import numpy as np

from fieldcast.solvers.penalised.conventions import ConvergenceMonitor
from fieldcast.solvers.penalised.descent import run_coordinate_descent
from fieldcast.solvers.penalised.folds import FoldedMarkers
from fieldcast.solvers.penalised.working_sets import WorkingSets, resize_array

# Steps between two computations of every marker's gradient. Empirical: extrapolation is accurate over this range.
_BATCH_SIZE = 2
# For the returned fit, at the default tolerance: one more digit in the effects than glmnet's `thresh` gives.
_FINAL_TOLERANCE = 1e-9


class SparsePath:
    """Minimises ‖y − Zβ‖² / 2n + λ Σ v_j (α |β_j| + (1 − α) β_j² / 2) for each fit and λ.

    Each fit runs coordinate descent on the Gram matrix of its working set. One matrix product for all fits then gives
    every marker's gradient. The lasso's gradients are piecewise linear in λ (Efron, Hastie, Johnstone and Tibshirani
    2004, Least angle regression, Annals of Statistics 32(2)), so extrapolation predicts which markers enter next.

    Args:
        markers: Z.
        responses: The standardised y: fits × lines.
        lambdas: fits × steps.
        penalty_factors: v_j.
        l1_ratio: α, above 0.
        monitor: Supplies the stopping criteria, and records the descent sweeps.

    Attributes:
        solved_count: The number of solved steps.
        fitted: The predictions: steps × fits × lines, valid up to `solved_count`.
    """

    def __init__(
        self,
        markers: FoldedMarkers,
        responses: np.ndarray,
        lambdas: np.ndarray,
        penalty_factors: np.ndarray,
        l1_ratio: float,
        monitor: ConvergenceMonitor,
    ) -> None:
        fit_count, line_count = responses.shape
        self.fitted = np.zeros((lambdas.shape[1], fit_count, line_count), dtype=np.float32)
        self.solved_count = 1
        self._markers, self._responses, self._lambdas, self._monitor = markers, responses, lambdas, monitor
        self._l1 = (penalty_factors * l1_ratio).astype(np.float32)
        self._l2 = (penalty_factors * (1 - l1_ratio)).astype(np.float32)
        # The last two gradients over all markers, and each fit's λ at which they were computed.
        self._gradient = self._previous_gradient = markers.correlate_residuals(responses)
        self._gradient_lambdas = self._previous_lambdas = lambdas[:, 0]
        self._member_mask = np.zeros(self._gradient.shape, dtype=np.bool_)
        self._sets = WorkingSets(markers)
        self._effects = np.zeros((*lambdas.shape, 0), dtype=np.float32)

    def solve_next_steps(self) -> None:
        """Extend `fitted` by one batch of steps."""
        start, stop = self.solved_count, min(self.solved_count + _BATCH_SIZE, len(self.fitted))
        lambdas = self._lambdas[:, stop - 1]
        last_change = self._gradient_lambdas - self._previous_lambdas
        extrapolation = np.divide(
            lambdas - self._gradient_lambdas, last_change, out=np.zeros_like(last_change), where=last_change != 0
        )
        self._add_violators(lambdas, extrapolation)
        self._solve_steps(start - 1, start, stop, np.full(len(lambdas), float(self._monitor.tolerance)))
        self._previous_gradient, self._previous_lambdas = self._gradient, self._gradient_lambdas
        self._gradient, self._gradient_lambdas, self.solved_count = self._compute_gradient(stop - 1), lambdas, stop

    def compute_effects(self, step: int) -> np.ndarray:
        """Return the effects of fit 0 at `step`, converged over every marker. No step can be solved afterwards."""
        fit_count = len(self._sets.sizes)
        # An infinite λ keeps the working sets of the other fits unchanged.
        lambdas = np.where(np.arange(fit_count) == 0, self._lambdas[:, step], np.inf)
        self._gradient = self._compute_gradient(step)
        self._add_violators(lambdas, np.zeros(fit_count))
        while step:
            self._solve_steps(step, step, step + 1, np.array([_FINAL_TOLERANCE * self._monitor.tolerance_scale]))
            self._gradient = self._compute_gradient(step)
            if not self._add_violators(lambdas, np.zeros(fit_count)):
                break
        effects = np.zeros(len(self._l1))
        effects[self._sets.members[0, : self._sets.sizes[0]]] = self._effects[0, step, : self._sets.sizes[0]]
        return effects

    def _compute_gradient(self, step: int) -> np.ndarray:
        return self._markers.correlate_residuals(self._responses - self.fitted[step] * self._markers.training_masks)

    def _add_violators(self, lambdas: np.ndarray, extrapolation: np.ndarray) -> int:
        """Add the markers whose gradient, plus `extrapolation` times its last change, exceeds their L1 penalty."""
        violators = _find_violators(
            self._gradient, self._previous_gradient, extrapolation, lambdas, self._l1, self._member_mask
        )
        if len(violators):
            self._sets.add_markers(violators)
        if self._effects.shape[2] < self._sets.members.shape[1]:
            self._effects = resize_array(self._effects, {2: self._sets.members.shape[1]})
        return len(violators)

    def _solve_steps(self, gradient_step: int, start: int, stop: int, tolerances: np.ndarray) -> None:
        """Solve the first `len(tolerances)` fits from `start` to `stop`. The gradient is that of `gradient_step`."""
        sets, markers = self._sets, self._markers
        sweep_count, converged = _solve_fits(
            (sets.sizes, sets.members, sets.gram),
            (markers.values.by_column, markers.means, markers.scales),
            (self._lambdas, self._l1, self._l2),
            (self._gradient, self._effects, self.fitted),
            (gradient_step, start, stop),
            (tolerances, self._monitor.max_iterations),
        )
        self._monitor.record_loop(sweep_count, converged)


@numba.njit(cache=True, nogil=True)
def _solve_fits(
    sets: tuple, markers: tuple, penalties: tuple, state: tuple, steps: tuple, criteria: tuple
) -> tuple[int, bool]:
    (sizes, members, gram), (values, means, scales), (lambdas, l1, l2) = sets, markers, penalties
    (gradients, paths, fitted), (_, start, stop), (tolerances, max_iterations) = state, steps, criteria
    max_sweep_count, all_converged = 0, True
    for fit, tolerance in enumerate(tolerances):
        indices = members[fit, : sizes[fit]]
        sweep_count, converged = _solve_fit(
            indices, gram[fit], paths[fit], gradients[fit], (lambdas[fit], l1, l2), steps, (tolerance, max_iterations)
        )
        max_sweep_count, all_converged = max(max_sweep_count, sweep_count), all_converged and converged
        _predict_steps(indices, (values, means[fit], scales[fit]), paths[fit, start:stop], fitted[start:stop], fit)
    return max_sweep_count, all_converged


@numba.njit(cache=True, nogil=True)
def _find_violators(
    gradients: np.ndarray,
    previous_gradients: np.ndarray,
    extrapolation: np.ndarray,
    lambdas: np.ndarray,
    l1: np.ndarray,
    member_mask: np.ndarray,
) -> np.ndarray:
    """Return the (fit, marker) pairs that violate the optimality condition, and set them in `member_mask`."""
    pairs = np.empty((gradients.size, 2), dtype=np.int64)
    excess = np.empty(len(l1), dtype=np.float32)
    pair_count = 0
    for fit in range(len(gradients)):
        factor, lambda_ = np.float32(extrapolation[fit]), np.float32(lambdas[fit])
        current, previous = gradients[fit], previous_gradients[fit]
        for j in range(len(l1)):
            excess[j] = abs(current[j] + factor * (current[j] - previous[j])) - lambda_ * l1[j]
        for j in range(len(l1)):
            if excess[j] > 0 and not member_mask[fit, j]:
                member_mask[fit, j] = True
                pairs[pair_count, 0], pairs[pair_count, 1] = fit, j
                pair_count += 1
    return pairs[:pair_count]


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _solve_fit(
    members: np.ndarray,
    gram: np.ndarray,
    path: np.ndarray,
    gradients: np.ndarray,
    penalties: tuple[np.ndarray, np.ndarray, np.ndarray],
    steps: tuple[int, int, int],
    criteria: tuple[float, int],
) -> tuple[int, bool]:
    """Solve one fit's `path` (steps × members). Return the largest sweep count, and whether every step converged."""
    (lambdas, l1, l2), (gradient_step, start, stop), (tolerance, max_iterations) = penalties, steps, criteria
    size = len(members)
    effects, gradient = path[gradient_step, :size].copy(), gradients[members]
    l1, l2 = l1[members], l2[members]
    max_sweep_count, all_converged = 0, True
    for step in range(start, stop):
        if step > max(gradient_step, 1) and lambdas[step - 1] < lambdas[step - 2]:
            # Warm start: extrapolate the effects linearly in λ, without crossing zero.
            factor = np.float32((lambdas[step] - lambdas[step - 1]) / (lambdas[step - 1] - lambdas[step - 2]))
            for j in range(size):
                if effects[j] != 0:
                    delta = factor * (effects[j] - path[step - 2, j])
                    delta = delta if (effects[j] + delta) * effects[j] > 0 else -effects[j]
                    effects[j] += delta
                    row = gram[j]
                    for k in range(size):
                        gradient[k] -= delta * row[k]
        lambda_ = np.float32(lambdas[step])
        sweep_count, converged = run_coordinate_descent(
            gram, gradient, effects, lambda_ * l1, lambda_ * l2, tolerance, max_iterations
        )
        max_sweep_count, all_converged = max(max_sweep_count, sweep_count), all_converged and converged
        for j in range(size):
            path[step, j] = effects[j]
    return max_sweep_count, all_converged


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _predict_steps(members: np.ndarray, markers: tuple, path: np.ndarray, fitted: np.ndarray, fit: int) -> None:
    """Write one fit's predictions at each step of `path` to `fitted`, reading each marker once."""
    values, means, scales = markers
    offsets = np.zeros(len(path), dtype=np.float32)
    fitted[:, fit] = 0
    for j, marker in enumerate(members):
        for step in range(len(path)):
            if path[step, j] != 0:
                effect, out = path[step, j] * scales[marker], fitted[step, fit]
                offsets[step] += effect * means[marker]
                for line in range(len(out)):
                    out[line] += effect * np.float32(values[marker, line])
    for step in range(len(path)):
        for line in range(fitted.shape[2]):
            fitted[step, fit, line] -= offsets[step]
