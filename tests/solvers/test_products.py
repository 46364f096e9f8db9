import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.solvers.products import QuantizedMatrix, multiply_rows


@given(
    seed=st.integers(0, 10**6), row_count=st.integers(0, 14), length=st.integers(1, 70), vector_count=st.integers(0, 8)
)
def test_products_equal_dense_products_at_any_shape(seed, row_count, length, vector_count):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(-32767, 32768, (length, 9), dtype=np.int16)
    indices, vectors = rng.integers(0, 9, row_count), rng.normal(size=(vector_count, length)).astype(np.float32)
    quantized = QuantizedMatrix.from_array(matrix)
    actual = multiply_rows(quantized.by_column, indices, vectors) * quantized.column_scales[indices]
    np.testing.assert_allclose(actual, vectors @ matrix[:, indices].astype(float), atol=0.5)
