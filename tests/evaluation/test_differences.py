import numpy as np
import pandas as pd
import pytest

from fieldcast.evaluation.differences import compare_models
from fieldcast.evaluation.summary import summarise_metrics
from fieldcast.reporting.sparse_testing import create_sparse_testing_report

FRACTIONS = [0.15, 0.3, 0.5, 0.7]


def create_metrics(means_by_model, offsets=(-0.03, 0, 0.03)):
    """Each model's partitions deviate from its mean by `offsets`, in another order."""
    rows = [
        {"model": model, "test_fraction": fraction, "split": str(split), "cor": mean + offset}
        for shift, (model, means) in enumerate(means_by_model.items())
        for fraction, mean in zip(FRACTIONS, np.broadcast_to(means, 4), strict=True)
        for split, offset in enumerate(np.roll(offsets, shift))
    ]
    constants = dict.fromkeys(["nrmse_mean", "nrmse_sd", "pm_10", "pm_20", "coverage"], 1.0)
    return pd.DataFrame(rows).assign(trait="yield", target="T", scheme="target", **constants)


def get_summary_line(metrics):
    empty = pd.DataFrame(columns=["trait"])
    tables = dict.fromkeys(
        ["enrichment", "heritability", "genetic_correlations", "variance_components", "skipped"], empty
    )
    report = create_sparse_testing_report(tables | {"metrics": metrics, "summary": summarise_metrics(metrics)})
    return report.summary_lines[0]


def test_the_margin_allows_for_overlapping_partitions():
    metrics = create_metrics({"GBLUP": 0.4, "Auto": 0.5}).query("test_fraction == 0.5")
    variance = np.var([0.06, -0.03, -0.03], ddof=1)
    assert compare_models(metrics, "Auto", "GBLUP") == pytest.approx((0.1, 2 * np.sqrt(variance * (1 / 3 + 1))))


def test_differences_within_the_noise_are_not_findings():
    text = get_summary_line(create_metrics({"GBLUP": [0.7, 0.68, 0.69, 0.67], "GBLUP_Ad": [0.71, 0.7, 0.72, 0.69]}))
    for expected in ("not clearly above GBLUP", "too noisy to show a loss", "too little to rely on"):
        assert expected in text


def test_clear_differences_are_reported_with_their_size():
    text = get_summary_line(create_metrics({"GBLUP": 0.3, "GBLUP_Ad": [0.7, 0.69, 0.6, 0.41]}))
    for expected in (", clearly above GBLUP", "clear with 50% planted or less: there it is 0.10", "raises GBLUP's"):
        assert expected in text


def test_one_partition_supports_no_finding():
    text = get_summary_line(create_metrics({"GBLUP": 0.3, "GBLUP_Ad": [0.7, 0.69, 0.6, 0.41]}, offsets=[0]))
    assert "One partition cannot tell" in text
    assert "raises" not in text
    assert "nan" not in text
