"""Single elements of a symmetric matrix that is available only in blocks."""

from collections.abc import Callable

import numpy as np

# Memory limit: with 100,000 rows, a block takes 200 MB.
_COLUMNS_PER_BLOCK = 256


def compute_elements(compute_block: Callable[[np.ndarray, np.ndarray], np.ndarray], pairs: np.ndarray) -> np.ndarray:
    """Return the element (i, j) for each row (i, j) of `pairs`.

    Args:
        compute_block: Returns the block at row indices and column indices. The side of `pairs` with fewer distinct
            indices forms the columns.
        pairs: count × 2.
    """
    side = int(len(np.unique(pairs[:, 1])) < len(np.unique(pairs[:, 0])))
    columns, column_positions = np.unique(pairs[:, side], return_inverse=True)
    block_numbers, elements = column_positions // _COLUMNS_PER_BLOCK, np.empty(len(pairs))
    for start in range(0, len(columns), _COLUMNS_PER_BLOCK):
        selected = np.flatnonzero(block_numbers == start // _COLUMNS_PER_BLOCK)
        rows, row_positions = np.unique(pairs[selected, 1 - side], return_inverse=True)
        block = compute_block(rows, columns[start : start + _COLUMNS_PER_BLOCK])
        elements[selected] = block[row_positions, column_positions[selected] - start]
    return elements
