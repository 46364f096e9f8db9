"""Groups of environments with the same lines, which can share a decomposition."""

import numpy as np


def group_by_pattern(observed_mask: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the row and column indices of each distinct, non-empty column of `observed_mask`, lines × environments."""
    groups: dict[bytes, list[int]] = {}
    for column, pattern in enumerate(observed_mask.T):
        if pattern.any():
            groups.setdefault(pattern.tobytes(), []).append(column)
    return [(np.flatnonzero(observed_mask[:, columns[0]]), np.array(columns)) for columns in groups.values()]
