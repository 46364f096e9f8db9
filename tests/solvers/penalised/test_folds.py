import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.solvers.penalised.folds import FoldedMarkers


@given(seed=st.integers(0, 10**6), line_count=st.integers(12, 60))
def test_each_fit_is_standardised_on_its_training_lines_at_any_marker_scale(seed, line_count):
    rng = np.random.default_rng(seed)
    x, folds = rng.normal(size=(line_count, 7)) * np.geomspace(1e-6, 1e6, 7), np.arange(line_count) % 4
    markers, effects = FoldedMarkers.from_centred(x, folds), rng.normal(size=(5, 7))
    predictions = markers.compute_predictions(effects)
    for fit, actual in enumerate(predictions):
        training = x[folds != fit - 1]
        np.testing.assert_allclose(actual, (x - training.mean(axis=0)) / training.std(axis=0) @ effects[fit], atol=3e-3)
    intercept, marker_effects = markers.unstandardise_coefficients(3.0, effects[0])
    np.testing.assert_allclose(intercept + x @ marker_effects, 3 + predictions[0], atol=3e-3)
