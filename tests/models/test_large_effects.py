"""`Auto` on a simulated trait with large-effect markers."""

import numpy as np
import pandas as pd
import pytest

from fieldcast.covariance.kernels import Kernel
from fieldcast.estimators import Auto
from fieldcast.solvers import large_effects


@pytest.fixture(scope="module")
def trait():
    rng = np.random.default_rng(3)
    dosages = pd.DataFrame(2.0 * rng.integers(2, size=(400, 600))).add_prefix("m")
    effects = rng.normal(size=600) * 0.025
    effects[[10, 300]] = 0.7, -0.6
    genetic_values = dosages @ effects
    return dosages, genetic_values, genetic_values + rng.normal(size=400)


def test_large_effects_raise_the_accuracy_on_new_lines(trait, monkeypatch):
    dosages, genetic_values, y = trait

    def score_new_lines():
        return np.corrcoef(Auto().fit(dosages[:200], y[:200]).predict(dosages[200:]), genetic_values[200:])[0, 1]

    accuracy = score_new_lines()
    monkeypatch.setattr(large_effects, "MIN_BAYES_FACTOR", np.inf)
    assert accuracy > score_new_lines() + 0.2


def test_the_kernel_names_the_markers_and_survives_serialization(trait):
    dosages, _, y = trait
    fit = Auto().fit(dosages, y).fit_
    assert fit.basis.kernel.terms[1].marker_indices == (10, 300)
    assert 0.3 < fit.summary.parameters["large_effect_fraction"] < 0.9
    assert Kernel.deserialize(fit.basis.kernel.serialize()) == fit.basis.kernel
