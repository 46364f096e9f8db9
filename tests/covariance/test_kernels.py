import json

import numpy as np
from mixed_models import simulate_programme

from fieldcast.cache import ComputationCache
from fieldcast.covariance.kernels import FamilyKernel, Kernel, LinearKernel, RbfKernel


def test_a_restored_composite_kernel_equals_its_formula():
    population = simulate_programme(0, families=3, family_size=5)[0]
    kinship, lines = population.markers.compute_kinship(), population.select()
    distances = kinship.diagonal()[:, None] + kinship.diagonal() - 2 * kinship
    expected = 0.5 * kinship + 2 * np.exp(-0.3 * distances) * 0.4 * (lines.families[:, None] == lines.families)
    kernel = LinearKernel(0.5) + RbfKernel(1.0, 0.3).scale(2) * FamilyKernel(0.4)
    restored = Kernel.deserialize(json.loads(json.dumps(kernel.serialize())))
    np.testing.assert_allclose(restored.compute_block(lines, lines, ComputationCache()), expected, atol=1e-5)
    np.testing.assert_allclose(restored.compute_diagonal(lines), expected.diagonal(), atol=1e-5)
