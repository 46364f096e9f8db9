"""Products of a large 16-bit matrix with a few vectors.

On such shapes BLAS is memory-bound, since it repacks the matrix for every product. Here the matrix is half the size
and is read once, in blocks of four rows by three vectors, whose twelve accumulators fit in the SIMD registers.
"""

from dataclasses import dataclass

import numba
import numpy as np

# The float32 values in a 64-byte cache line, or in an AVX-512 register.
_LANE_COUNT = 16
# Lets the compiler vectorise a sum.
_REDUCTION_FLAGS = {"contract", "reassoc"}
# The vectors of one pass over the matrix, and the rows of one transposed block. Empirical: both stay in the CPU cache.
_VECTOR_BATCH_SIZE = 48
_TRANSPOSE_BLOCK_SIZE = 64
_INT16_MAX = 32767
# Gives a column of zeros a finite scale.
_MIN_MAGNITUDE = 1e-30


@dataclass(frozen=True, eq=False)
class QuantizedMatrix:
    """A matrix quantized to 16-bit integers, with a scale for each column.

    The scales are powers of two, so differences between integer dosages are exact. A value keeps 14 bits relative to
    its column's largest magnitude, which suits markers and eigenvectors but not columns with extreme outliers.

    Attributes:
        by_row: rows × padded columns, int16.
        by_column: columns × padded rows, the same values.
        column_scales: The scale of each column: the original value is the quantized value times this.
    """

    by_row: np.ndarray
    by_column: np.ndarray
    column_scales: np.ndarray

    @classmethod
    def from_array(cls, matrix: np.ndarray) -> QuantizedMatrix:
        """Quantize a two-dimensional `matrix`."""
        matrix = np.ascontiguousarray(matrix, dtype=np.float32)
        max_magnitudes = np.maximum(np.maximum(matrix.max(axis=0), -matrix.min(axis=0)), _MIN_MAGNITUDE)
        column_scales = np.ldexp(np.float32(1), np.frexp(max_magnitudes / _INT16_MAX)[1])
        # NumPy requests huge pages and Numba does not, so large arrays are allocated outside compiled code.
        by_row = np.zeros((len(matrix), get_padded_length(len(column_scales))), dtype=np.int16)
        _quantize_values(matrix, 1 / column_scales, by_row)
        return cls(by_row, _transpose_columns(by_row, len(column_scales)), column_scales)

    def select_columns(self, column_mask: np.ndarray) -> QuantizedMatrix:
        """Return a copy with only the columns in `column_mask`."""
        by_column = self.by_column[column_mask]
        return QuantizedMatrix(
            _transpose_columns(by_column, len(self.by_row)), by_column, self.column_scales[column_mask]
        )

    def multiply_by_columns(self, vectors: np.ndarray) -> np.ndarray:
        """Return the product of each of `vectors` with each quantized column: vectors × columns."""
        return multiply_rows(self.by_column, np.arange(len(self.by_column)), np.ascontiguousarray(vectors, np.float32))

    def multiply_by_rows(self, vectors: np.ndarray) -> np.ndarray:
        """Return the product of each of `vectors` with each quantized row: vectors × rows."""
        return multiply_rows(self.by_row, np.arange(len(self.by_row)), np.ascontiguousarray(vectors, np.float32))


@numba.njit(cache=True, nogil=True)
def get_padded_length(length: int) -> int:
    """Round `length` up to a multiple of the SIMD lane count, so that no loop has a scalar remainder."""
    return -(-length // _LANE_COUNT) * _LANE_COUNT


@numba.njit(cache=True, nogil=True)
def multiply_rows(matrix: np.ndarray, row_indices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return `vectors @ matrix[row_indices].T` in float32.

    Args:
        matrix: int16, with rows zero-padded to `get_padded_length`.
        row_indices: The rows of `matrix` to multiply.
        vectors: float32, with or without the padding.
    """
    out = np.empty((len(vectors), len(row_indices)), dtype=np.float32)
    for start in range(0, len(vectors), _VECTOR_BATCH_SIZE):
        stop = start + _VECTOR_BATCH_SIZE
        _multiply_batch(matrix, row_indices, vectors[start:stop], out[start:stop])
    return out


@numba.njit(cache=True, nogil=True, fastmath=_REDUCTION_FLAGS)
def _multiply_batch(matrix: np.ndarray, row_indices: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
    vector_count, length = len(vectors), matrix.shape[1]
    padded_vectors = _allocate_aligned_zeros(vector_count + 2, length)
    for v in range(vector_count):
        for k in range(vectors.shape[1]):
            padded_vectors[v, k] = vectors[v, k]
    last_index, zero = len(row_indices) - 1, np.float32(0)
    for i in range(0, len(row_indices), 4):
        # An incomplete final block repeats its last row.
        block = i, min(i + 1, last_index), min(i + 2, last_index), min(i + 3, last_index)
        a, b, c, d = row_indices[block[0]], row_indices[block[1]], row_indices[block[2]], row_indices[block[3]]
        for v in range(0, vector_count, 3):
            sums_0 = sums_1 = sums_2 = (zero, zero, zero, zero)
            for k in range(length):
                values = (
                    np.float32(matrix[a, k]),
                    np.float32(matrix[b, k]),
                    np.float32(matrix[c, k]),
                    np.float32(matrix[d, k]),
                )
                sums_0 = _accumulate_products(sums_0, values, padded_vectors[v, k])
                sums_1 = _accumulate_products(sums_1, values, padded_vectors[v + 1, k])
                sums_2 = _accumulate_products(sums_2, values, padded_vectors[v + 2, k])
            for row in range(4):
                out[v, block[row]] = sums_0[row]
                if v + 1 < vector_count:
                    out[v + 1, block[row]] = sums_1[row]
                if v + 2 < vector_count:
                    out[v + 2, block[row]] = sums_2[row]


@numba.njit(inline="always", fastmath=_REDUCTION_FLAGS)
def _accumulate_products(sums: tuple, values: tuple, weight: float) -> tuple:
    return (
        sums[0] + values[0] * weight,
        sums[1] + values[1] * weight,
        sums[2] + values[2] * weight,
        sums[3] + values[3] * weight,
    )


@numba.njit(inline="always")
def _allocate_aligned_zeros(row_count: int, length: int) -> np.ndarray:
    buffer = np.zeros(row_count * length + _LANE_COUNT, dtype=np.float32)
    offset = _LANE_COUNT - np.int64(buffer.ctypes.data) // 4 % _LANE_COUNT
    return buffer[offset : offset + row_count * length].reshape(row_count, length)


@numba.njit(cache=True, nogil=True)
def _quantize_values(matrix: np.ndarray, inverse_scales: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(matrix)):
        for column in range(len(inverse_scales)):
            out[row, column] = np.int32(np.rint(matrix[row, column] * inverse_scales[column]))


def _transpose_columns(matrix: np.ndarray, column_count: int) -> np.ndarray:
    """Return the first `column_count` columns of `matrix` as padded rows."""
    out = np.zeros((column_count, get_padded_length(len(matrix))), dtype=matrix.dtype)
    _transpose_blocks(matrix, out)
    return out


@numba.njit(cache=True, nogil=True)
def _transpose_blocks(matrix: np.ndarray, out: np.ndarray) -> None:
    for start in range(0, len(matrix), _TRANSPOSE_BLOCK_SIZE):
        block = matrix[start : start + _TRANSPOSE_BLOCK_SIZE]
        for column in range(len(out)):
            row = out[column, start:]
            for k in range(len(block)):
                row[k] = block[k, column]
