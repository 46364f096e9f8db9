"""All of soynam through `predict`, and what the approximations for its size cost."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.data_sets import get_arguments, get_settings, load_dataset, score_plan
from benchmarks.measuring import Row, run_fieldcast
from fieldcast.data.dataset import BreedingDataset
from fieldcast.evaluation.plan import CrossValidationPlan, FitTask
from fieldcast.evaluation.splits import Split
from fieldcast.models.registry import MODELS

_YIELD = ["--trait", "yield"]


def run(directory: Path) -> Iterator[Row]:
    cost = run_fieldcast(directory, "predict", *get_arguments("soynam"))
    yield Row("predict: 5 traits", str(cost), target="4 GB", met=cost.gigabytes < 4)

    phenotypes = pd.read_csv(get_settings("soynam")["phenotypes"], dtype="str")
    phenotypes[phenotypes["environment"].isin(["IA_2013", "IL_2013"])].to_csv(directory / "two.csv", index=False)
    two = run_fieldcast(
        directory, "predict", *get_arguments("soynam"), *_YIELD, "--set", f"phenotypes={directory / 'two.csv'}"
    )
    everywhere = run_fieldcast(directory, "predict", *get_arguments("soynam"), *_YIELD)
    ratio = everywhere.cpu / two.cpu
    yield Row(
        "predict: yield in 18 environments",
        str(everywhere),
        f"in two: {two}",
        f"{ratio:.1f}x the time",
        "9x",
        ratio <= 9,
    )

    dataset = load_dataset("soynam", "yield")
    for model in ("Auto", "GBLUP"):
        fieldcast_value = _measure_correlation(dataset, model)
        unlimited = len(dataset.population)
        with (
            patch("fieldcast.covariance.basis.MAX_LANDMARKS", unlimited),
            patch.dict(MODELS, {model: replace(MODELS[model], max_rank=unlimited)}),
        ):
            exact = _measure_correlation(dataset, model)
        yield Row(
            f"cor of {model}: yield in 2013, a fifth of the lines hidden",
            f"{fieldcast_value:.4f}",
            f"exact {exact:.4f}",
            f"{fieldcast_value - exact:+.4f}",
            "−0.005",
            fieldcast_value > exact - 0.005,
        )


def _measure_correlation(dataset: BreedingDataset, model: str) -> float:
    environments = dataset.environments.index.get_indexer(["IA_2013", "IL_2013", "IN_2013"])
    holdout = np.flatnonzero(np.random.default_rng(0).random(len(dataset.population)) < 0.2)
    rows, columns = np.nonzero(dataset.observations.observed_mask[np.ix_(holdout, environments)])
    split = Split("yield", (holdout[rows], environments[columns]), holdout, {"scheme": "cv1", "split": ""})
    return score_plan(dataset, CrossValidationPlan("exactness", [[FitTask(split, model, environments)]], 0))[
        "cor"
    ].item()
