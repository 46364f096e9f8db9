import numpy as np
from mixed_models import draw_genetic_values, simulate_kernel

from fieldcast.solvers.mixed.kernel_weights import estimate_kernel_weights

FRACTIONS, PRIOR = np.array([0, 0.4, 0.8]), np.full(3, 1 / 3)
FAMILY_CODES = np.arange(240) // 6


def test_the_family_weight_follows_the_data():
    rng = np.random.default_rng(0)
    kernel = simulate_kernel(rng, 240, 50)
    table = draw_genetic_values(rng, kernel, np.eye(3)) + rng.normal(size=(240, 3))
    shifted = table + 1.5 * rng.normal(size=(40, 3))[FAMILY_CODES]
    kernels = kernel, np.exp(2 * kernel - kernel.diagonal() - kernel.diagonal()[:, None])
    assert estimate_kernel_weights(kernels, FRACTIONS, PRIOR, FAMILY_CODES, table, np.zeros(3))[1] < 0.1
    assert estimate_kernel_weights(kernels, FRACTIONS, PRIOR, FAMILY_CODES, shifted, np.zeros(3))[1] > 0.9


def test_a_known_error_variance_excludes_a_kernel_that_resembles_error():
    rng = np.random.default_rng(0)
    kernels = simulate_kernel(rng, 240, 50), np.eye(240, dtype=np.float32)
    table = draw_genetic_values(rng, kernels[0], np.eye(1)) + rng.normal(size=(240, 1))
    unknown, known = (
        estimate_kernel_weights(kernels, FRACTIONS, PRIOR, FAMILY_CODES, table, np.full(1, error))[0]
        for error in (0, 1)
    )
    assert known < 0.1 < unknown
