"""glmnet's rules for the start and end of a λ path, the convergence settings, and the result type.

Source: Friedman, Hastie and Tibshirani (2010), Regularization paths for generalized linear models via coordinate
descent, Journal of Statistical Software 33(1).
"""

from dataclasses import dataclass

import numpy as np

# glmnet's defaults. Its name for each is on the right.
PATH_LENGTH = 100  # nlambda
MIN_PATH_LENGTH = 5  # mnlam
MAX_DEVIANCE_RATIO = 0.999  # devmax
MIN_DEVIANCE_GAIN = 1e-5  # fdev
DEFAULT_TOLERANCE = 1e-7  # thresh
_WIDE_LAMBDA_RATIOS, _TALL_LAMBDA_RATIOS = np.geomspace(1, [1e-2, 1e-4], PATH_LENGTH).T  # lambda.min.ratio
# The largest λ of ridge is infinite, so glmnet computes it with this α.
_MIN_L1_RATIO = 1e-3
# Sweeps at one λ. A safeguard of this project; glmnet's maxit is 100,000 for the whole path.
DEFAULT_MAX_ITERATIONS = 20_000


@dataclass(frozen=True, eq=False)
class PathFit:
    """The solution at one λ of a path.

    Attributes:
        intercept: The prediction where every input marker is 0.
        effects: The effect per unit of each input marker.
        lambda_: The penalty, or NaN if no path was computed.
        lambda_index: The zero-based index of `lambda_` in the path.
        converged: False if any loop, at any λ or in any inner fold, stopped at its iteration limit.
        iteration_count: The largest iteration count of any one loop.
    """

    intercept: float
    effects: np.ndarray
    lambda_: float = np.nan
    lambda_index: int = 0
    converged: bool = True
    iteration_count: int = 0


@dataclass
class ConvergenceMonitor:
    """The stopping criteria of one fit, and the combined outcome of its loops.

    Attributes:
        tolerance: Every convergence threshold is proportional to this, or to its square root if it bounds a norm.
        max_iterations: No loop runs more iterations.
        converged: Whether every recorded loop met its threshold.
        iteration_count: The largest recorded iteration count.
    """

    tolerance: float
    max_iterations: int
    converged: bool = True
    iteration_count: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.tolerance < np.inf:
            raise ValueError(f"tolerance must be positive and finite, got {self.tolerance!r}.")
        if self.max_iterations < 1:
            raise ValueError(f"max_iterations must be at least 1, got {self.max_iterations!r}.")

    @property
    def tolerance_scale(self) -> float:
        """The factor for a threshold that is stated at `DEFAULT_TOLERANCE`."""
        return self.tolerance / DEFAULT_TOLERANCE

    def get_iteration_limit(self, default_limit: int) -> int:
        """Return the limit of an expensive loop: `default_limit`, raised in proportion to `max_iterations`."""
        scaled_limit = default_limit * self.max_iterations // DEFAULT_MAX_ITERATIONS
        return min(self.max_iterations, max(default_limit, scaled_limit))

    def record_loop(self, iteration_count: int, converged: bool) -> None:
        """Record that a loop ran `iteration_count` iterations, and whether it `converged`."""
        self.iteration_count = max(self.iteration_count, int(iteration_count))
        self.converged &= bool(converged)


def compute_max_lambda(correlations: np.ndarray, penalty_factors: np.ndarray | float, l1_ratio: float) -> np.ndarray:
    """Return the smallest λ at which every effect is zero: max_j |z_jᵀy / n| / (α v_j).

    Args:
        correlations: z_jᵀy / n, with the markers on the last axis.
        penalty_factors: v_j.
        l1_ratio: α.
    """
    return np.max(np.abs(correlations) / penalty_factors, axis=-1).astype(float) / max(l1_ratio, _MIN_L1_RATIO)


def get_lambda_ratios(line_count: float, marker_count: int) -> np.ndarray:
    """Return λ / λ_max at each step of the path, for a `line_count` × `marker_count` problem."""
    return _WIDE_LAMBDA_RATIOS if line_count < marker_count else _TALL_LAMBDA_RATIOS


def find_gaussian_path_length(deviance_ratios: np.ndarray) -> int | None:
    """Return the path's length given the `deviance_ratios` of the solved steps, or None if the path continues."""
    gains = deviance_ratios - np.append(0, deviance_ratios[:-1])
    is_end = (gains < MIN_DEVIANCE_GAIN * deviance_ratios) | (deviance_ratios > MAX_DEVIANCE_RATIO)
    is_end[: MIN_PATH_LENGTH - 1] = False
    return int(is_end.argmax()) + 1 if is_end.any() else None
