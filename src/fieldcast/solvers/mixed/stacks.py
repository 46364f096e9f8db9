"""Products with a stack of tables: lines × tables × environments."""

import numpy as np


def multiply_line_axis(matrix: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """Return `matrix` times each of `tables`."""
    line_count, table_count, environment_count = tables.shape
    product = matrix @ tables.reshape(line_count, table_count * environment_count)
    return product.reshape(len(matrix), table_count, environment_count)


def multiply_environment_axis(tables: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return each of `tables` times `matrix`."""
    return (tables.reshape(-1, len(matrix)) @ matrix).reshape(*tables.shape[:2], matrix.shape[1])
