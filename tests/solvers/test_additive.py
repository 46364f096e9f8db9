import numpy as np
import pytest

from fieldcast.solvers.additive import KinshipDecomposition

RNG = np.random.default_rng(0)
DOSAGES = RNG.normal(size=(200, 60)) + 0.3
KINSHIP = DOSAGES @ DOSAGES.T / 60
CENTRING = np.eye(200) - 1 / 200


def test_solve_equals_the_dense_formula():
    values = RNG.normal(size=(200, 2)) + 5
    expected = np.linalg.solve(CENTRING @ KINSHIP @ CENTRING + 0.4 * np.eye(200), CENTRING @ values)
    np.testing.assert_allclose(KinshipDecomposition.from_kinship(KINSHIP).solve(0.4, values), expected, atol=1e-3)


@pytest.mark.parametrize("ratio", [0, 0.1, 1])
def test_the_prior_as_a_posterior_gives_back_its_variances(ratio):
    decomposition = KinshipDecomposition.from_kinship(KINSHIP)
    variances = decomposition.estimate_variances(np.zeros(200), DOSAGES * np.sqrt(3 / 60), 3 * ratio)
    assert variances == pytest.approx((3, ratio), rel=0.13, abs=1e-3)
