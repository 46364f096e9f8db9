"""Differences in accuracy between the models or test fractions of a sparse-testing study, with their noise."""

import numpy as np
import pandas as pd

# A difference counts as a finding if it exceeds this many standard errors: about a 95% interval.
STANDARD_ERROR_MULTIPLE = 2
_OVERLAPPING_SCHEMES = ("target", "cv1", "cv2")


def compare_models(metrics: pd.DataFrame, model: str, baseline: str) -> tuple[float, float]:
    """Return the mean gain in `cor` of `model` over `baseline` in one trait's `metrics`, and its margin of error.

    Random partitions share their lines, so the variance is corrected as in Nadeau and Bengio (2003), Machine Learning
    52, 239–281. Test fractions share them too, and are not counted as replicates. The margin is NaN for one split.
    """
    scores = metrics.groupby(["target", "test_fraction", "split", "model"], dropna=False)["cor"].mean().unstack()
    gains = (scores[model] - scores[baseline]).dropna().groupby(level=[0, 1], dropna=False).agg(["mean", "var", "size"])
    fractions = gains.index.get_level_values("test_fraction").to_numpy(float)
    overlap = fractions / (1 - fractions) if metrics["scheme"].iloc[0] in _OVERLAPPING_SCHEMES else 0
    errors = np.sqrt(gains["var"] * (1 / gains["size"] + overlap)).groupby(level=0).mean()
    return gains["mean"].mean(), STANDARD_ERROR_MULTIPLE * errors.mean() / np.sqrt(max(len(errors), 1))


def compare_fractions(accuracy: pd.DataFrame) -> pd.DataFrame:
    """Return each test fraction's `mean`, its `loss` against the smallest fraction, and that loss's `margin`.

    Args:
        accuracy: The summary rows of `cor` for one trait and model, with the same targets at each fraction.
    """
    grouped = accuracy.assign(variance=accuracy["se"] ** 2).groupby("test_fraction")
    means, variances = grouped["mean"].mean(), grouped["variance"].mean() / grouped.size()
    margins = STANDARD_ERROR_MULTIPLE * np.sqrt(variances + variances.iloc[0])
    return pd.DataFrame({"mean": means, "loss": means.iloc[0] - means, "margin": margins})
