import numpy as np
from mixed_models import simulate_kernel

from fieldcast.solvers.mixed.spectrum import approximate_kernel


def test_nystrom_is_exact_once_the_landmarks_span_the_kernel():
    kernel, landmarks = simulate_kernel(np.random.default_rng(0), 60, 8), np.arange(0, 60, 3)
    spectrum = approximate_kernel(kernel[:, landmarks].copy(), kernel[np.ix_(landmarks, landmarks)], 50, True)
    np.testing.assert_allclose(spectrum.features @ spectrum.features.T, kernel, atol=1e-3)
    np.testing.assert_allclose(
        (kernel[:, landmarks] - spectrum.centre) @ spectrum.projection, spectrum.features, atol=1e-3
    )
