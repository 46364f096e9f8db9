"""Metrics summarised over splits, and each model's gain."""

import numpy as np
import pandas as pd

from fieldcast.evaluation.metrics import METRICS, get_study_keys
from fieldcast.models.registry import get_unweighted_model_name


def summarise_metrics(metrics: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each trait, model and metric of `metrics`, and in sparse testing each target and fraction.

    `difference` is the mean less the baseline's. `gain_percent` follows the papers: 100 × (model − baseline)
    / baseline where higher is better, and 100 × (baseline − model) / model for errors. A weighted model
    also has that gain over its unweighted model.
    """
    keys = get_study_keys(metrics)
    stacked = metrics.melt([*keys, "model"], [*METRICS, "coverage"], var_name="metric").dropna(subset="value")
    summary = stacked.groupby([*keys, "model", "metric"], sort=False)["value"].agg(
        mean="mean", min="min", max="max", sd="std", se="sem", splits="size"
    )
    means, summary = summary["mean"], summary.reset_index()

    def compute_gains(models: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        index = pd.MultiIndex.from_frame(summary[keys].assign(model=models, metric=summary["metric"]))
        model_means, reference_means = summary["mean"].to_numpy(), means.reindex(index).to_numpy()
        is_error = summary["metric"].str.startswith("nrmse").to_numpy()
        divisor = np.where(is_error, model_means, reference_means)
        return model_means - reference_means, 100 * np.where(
            is_error, reference_means - model_means, model_means - reference_means
        ) / np.where(divisor, divisor, np.nan)

    summary["baseline"] = "GBLUP" if "scheme" in keys else "Mean"
    summary["difference"], summary["gain_percent"] = compute_gains(summary["baseline"])
    if "scheme" not in keys:
        summary["twin"] = summary["model"].map(get_unweighted_model_name).fillna("")
        summary["gain_over_twin_percent"] = compute_gains(summary["twin"])[1]
    return summary


def average_scores(summary: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Return one column for each metric of `summary`, averaged over the keys that are not in `by`."""
    return summary.pivot_table("mean", by, "metric", sort=False).reset_index().rename_axis(columns=None)
