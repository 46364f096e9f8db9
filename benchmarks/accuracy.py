"""Auto beside the papers' models, with default settings and on the same splits."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data_sets import WHEAT_SETS, load_dataset, load_wheat_599_holdout, score_plan
from benchmarks.measuring import Row
from fieldcast.config.mismatch import MismatchOptions
from fieldcast.config.settings import Settings
from fieldcast.config.sparse_testing import SparseTestingOptions
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.observations import Observations, create_responses
from fieldcast.evaluation.mismatch import plan_mismatch
from fieldcast.evaluation.plan import CrossValidationPlan, FitTask
from fieldcast.evaluation.sparse_testing import draw_partitions, plan_sparse_testing
from fieldcast.evaluation.splits import Cells, Split
from fieldcast.models.auto import Auto
from fieldcast.models.base import FitContext
from fieldcast.models.training import create_training_data

SEED = Settings().seed
_MULTITRAIT_COR = 0.548


def run(_directory: Path) -> Iterator[Row]:
    soybean, one_environment = (
        _score_mismatch(load_dataset("Soybean_2", "height", "R8")),
        _score_mismatch(load_dataset("Soybean_2", "height", "R8"), True),
    )
    for trait, minimum in (("height", 0.235), ("R8", 0.125)):
        yield _compare_correlations(f"cor within new families: Soybean_2, {trait}", soybean.loc[trait], minimum)
        yield Row("The same, from one environment at a time", f"{one_environment.loc[(trait, 'Auto'), 'cor']:.3f}")
        fieldcast_value, mean = soybean.loc[trait, "nrmse_sd"][["Auto", "Mean"]]
        yield Row(
            f"nrmse_sd: Soybean_2, {trait}",
            f"{fieldcast_value:.3f}",
            f"Mean {mean:.3f}",
            f"{fieldcast_value - mean:+.3f}",
            "no worse",
            fieldcast_value <= mean,
        )

    wheat = pd.concat(
        {name: _score_sparse_testing(load_dataset(name), target=name.split("_")[1]).loc["BLUEs"] for name in WHEAT_SETS}
    )
    yield _compare_correlations("cor: six wheat sets, scheme target", wheat.groupby(level=1).mean(), 0.245)
    dataset, cells = load_wheat_599_holdout()
    wheat_599 = _score_cells(dataset, cells)
    fieldcast_value = wheat_599.loc["Auto", "cor"]
    yield Row(
        "cor: wheat_599, the reference's cells",
        f"{fieldcast_value:.3f}",
        f"BGLR Multitrait {_MULTITRAIT_COR}",
        f"{fieldcast_value - _MULTITRAIT_COR:+.3f}",
        "0.57",
        fieldcast_value >= 0.57,
    )

    cv2 = {"target": "all", "scheme": "cv2", "partitions": 2}
    others = {
        "maize_drops, cv2": _score_sparse_testing(load_dataset("maize_drops"), **cv2),
        "barley_s2met, cv2": _score_sparse_testing(load_dataset("barley_s2met"), **cv2),
        "maize_nam_1000, new families": _score_mismatch(load_dataset("maize_nam_1000")),
    }
    for name, scores in others.items():
        yield _compare_correlations(f"cor: {name}, mean of all traits", scores.groupby("model").mean(), None)

    coverages = {"Soybean_2, new families": soybean, **others}
    coverages = {name: scores.xs("Auto", level="model")["coverage"].mean() for name, scores in coverages.items()}
    coverages |= {name: wheat.loc[(name, "Auto"), "coverage"] for name in WHEAT_SETS}
    for name, coverage in (coverages | {"wheat_599": wheat_599.loc["Auto", "coverage"]}).items():
        yield Row(
            f"Coverage of 90% intervals: {name}", f"{coverage:.1%}", target="86% to 94%", met=0.86 <= coverage <= 0.94
        )
    yield from _measure_noise(dataset, cells, fieldcast_value)


def _compare_correlations(work: str, scores: pd.DataFrame, minimum: float | None) -> Row:
    fieldcast_value, others = scores.loc["Auto", "cor"], scores["cor"].drop("Auto")
    gain = fieldcast_value - others.max()
    target, met = (f"{minimum}", fieldcast_value >= minimum) if minimum else ("−0.005", gain >= -0.005)
    return Row(work, f"{fieldcast_value:.3f}", f"{others.idxmax()} {others.max():.3f}", f"{gain:+.3f}", target, met)


def _score_mismatch(dataset: BreedingDataset, one_environment: bool = False) -> pd.DataFrame:
    options = MismatchOptions(one_environment=one_environment)
    return score_plan(dataset, plan_mismatch(dataset, ["Auto"] * one_environment, options, SEED)[0])


def _score_sparse_testing(dataset: BreedingDataset, **settings: object) -> pd.DataFrame:
    # With every environment as the target, GBLUP and GBLUP_Ad are the same model.
    models, options = ["GBLUP", "Auto"] if settings["target"] == "all" else [], SparseTestingOptions(**settings)
    return score_plan(
        dataset, plan_sparse_testing(dataset, draw_partitions(dataset, options, SEED), models, options, SEED)[0]
    )


def _score_cells(dataset: BreedingDataset, cells: Cells) -> pd.DataFrame:
    task = FitTask(
        Split("yield", cells, labels={"scheme": "cv2", "split": ""}), "Auto", np.arange(len(dataset.environments))
    )
    return score_plan(dataset, CrossValidationPlan("cells", [[task]], SEED)).loc["yield"]


def _measure_noise(dataset: BreedingDataset, cells: Cells, cor: float) -> Iterator[Row]:
    rng, observations, context = np.random.default_rng(SEED), dataset.observations, FitContext(SEED, draw_count=50)
    permuted = replace(dataset, observations=replace(observations, values=rng.permuted(observations.values, axis=0)))
    fit = Auto().fit(create_training_data(permuted, "yield"), context)
    heritability = fit.summary.tables["heritability"]["heritability"].mean()
    reliability = fit.predict(dataset.population.select(), context.cache).reliability.mean()
    yield Row(
        "Permuted wheat_599: heritability, reliability",
        f"{heritability:.3f}, {reliability:.3f}",
        target="near 0",
        met=max(heritability, reliability) < 0.1,
    )

    environments = dataset.environments.iloc[[*range(len(dataset.environments)), 0]].set_axis(
        [*dataset.environments.index, "noise"]
    )
    values = np.column_stack([observations.values, rng.normal(size=len(dataset.population))])
    noisy = replace(
        dataset,
        environments=environments,
        observations=Observations(create_responses(["yield"], environments.index), values),
    )
    fieldcast_value = _score_cells(noisy, cells).loc["Auto", "cor"]
    yield Row(
        "cor: wheat_599 with an environment of noise",
        f"{fieldcast_value:.3f}",
        f"without {cor:.3f}",
        f"{fieldcast_value - cor:+.3f}",
        "−0.01",
        fieldcast_value > cor - 0.01,
    )
