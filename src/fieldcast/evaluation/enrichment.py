"""Whether each source of enrichment helps, judged by a paired bootstrap over lines."""

import numpy as np
import pandas as pd

from fieldcast.evaluation.metrics import select_scored_units
from fieldcast.evaluation.sparse_testing import SOURCE_PREFIX

# The usual count for percentile intervals (Efron and Tibshirani 1993).
_RESAMPLE_COUNT = 1000
_COLUMNS = ["trait", "target", "source", "gain_in_cor", "lower", "upper", "verdict"]


def compare_sources(predictions: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return each source's gain in `cor` over the target alone, with a 95% interval.

    Partitions overlap, so they are not replicates. Lines are resampled instead, with the same
    weights in every partition and for both models.

    Args:
        predictions: Of the sparse-testing study.
        seed: Of the resampling.
    """
    models = [name for name in predictions["model"].unique() if name.startswith(SOURCE_PREFIX)]
    if not models:
        return pd.DataFrame(columns=_COLUMNS)
    rows = []
    units = select_scored_units(predictions[predictions["model"].isin(["GBLUP", *models])])
    for (trait, target), subset in units.groupby(["trait", "target"], sort=False):
        subset = subset.assign(line=pd.factorize(subset["line"].astype("str"), sort=True)[0])
        line_count = subset["line"].max() + 1
        counts = np.random.default_rng(seed).multinomial(
            line_count, np.full(line_count, 1 / line_count), _RESAMPLE_COUNT
        )
        weights = np.vstack([np.ones(line_count), counts])
        scores = {
            model: _compute_resampled_correlations(part, weights) for model, part in subset.groupby("model", sort=False)
        }
        for model in [name for name in models if name in scores and "GBLUP" in scores]:
            gains = (scores[model] - scores["GBLUP"]).mean().to_numpy()
            lower, upper = np.nanquantile(gains[1:], [0.025, 0.975])
            verdict = "helps" if lower > 0 else "hurts" if upper < 0 else "too close to call"
            rows.append([trait, target, model.removeprefix(SOURCE_PREFIX), gains[0], lower, upper, verdict])
    return pd.DataFrame(rows, columns=_COLUMNS)


def _compute_resampled_correlations(units: pd.DataFrame, weights: np.ndarray) -> pd.DataFrame:
    """Return splits × resamples: the weighted correlation within environments, averaged over them."""
    values, line_indices = units[["observed", "predicted"]].to_numpy(), units["line"].to_numpy()
    scores = {}
    for key, indices in units.groupby(["split", "environment"], sort=False).indices.items():
        x, y = (values[indices] - values[indices].mean(axis=0)).T
        count, sx, sy, sxx, syy, sxy = (
            np.stack([np.ones_like(x), x, y, x * x, y * y, x * y]) @ weights[:, line_indices[indices]].T
        )
        variance_product = (count * sxx - sx**2) * (count * syy - sy**2)
        scores[key] = (count * sxy - sx * sy) / np.sqrt(
            np.where(variance_product > 1e-12 * count**4 * x.var() * y.var(), variance_product, np.nan)
        )
    return pd.DataFrame(scores).T.groupby(level=0).mean()
