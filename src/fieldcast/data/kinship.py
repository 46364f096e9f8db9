"""Relationships between named lines."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg

from fieldcast.errors import InputError

# Rounding to two decimals, or pairwise-complete markers, leave negative eigenvalues below this fraction.
_MAX_NEGATIVE_FRACTION = 0.02


@dataclass(frozen=True, eq=False)
class Kinship:
    """A symmetric matrix whose rows and columns both follow `lines`."""

    lines: pd.Index
    matrix: np.ndarray
    source: str = "kinship"


def clip_to_semidefinite(kinship: Kinship) -> tuple[np.ndarray, float]:
    """Return the matrix of `kinship` as float32 with small negative eigenvalues set to 0, and the lowest of those."""
    matrix = np.array(kinship.matrix, dtype=np.float32)
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] += 1e-3 * matrix.diagonal().mean()
    if not linalg.lapack.spotrf(shifted.T, overwrite_a=1)[1]:
        return matrix, 0.0
    del shifted
    values, vectors = linalg.eigh(matrix, driver="evd", check_finite=False)
    negative = values < 0
    if values[-1] <= 0 or -values[0] > _MAX_NEGATIVE_FRACTION * max(values[-1], 10 * values.mean()):
        raise InputError(
            f"{kinship.source}: the kinship is far from positive semi-definite (eigenvalues from "
            f"{values[0]:.3g} to {values[-1]:.3g}). Give relationships, not distances, or compute it again "
            "from the markers."
        )
    matrix -= (vectors[:, negative] * values[negative]) @ vectors[:, negative].T
    return matrix, float(values[0])
