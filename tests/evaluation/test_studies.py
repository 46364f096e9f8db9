from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from simulated import run_plan, transform_values

from benchmarks.in_memory import ingest
from fieldcast.config.mismatch import MismatchOptions
from fieldcast.config.sparse_testing import SparseTestingOptions
from fieldcast.data.simulation import simulate
from fieldcast.errors import InputError
from fieldcast.evaluation.mismatch import plan_mismatch
from fieldcast.evaluation.sparse_testing import draw_partitions, plan_sparse_testing
from fieldcast.models.registry import MODELS

SCHEMES = ["target", "cv2", "cv1", "cv0"]


def simulate_inputs(**sizes):
    simulation = simulate(**{"families": 4, "family_size": 15, "markers": 300, "traits": 1} | sizes)
    return simulation.genotypes, simulation.phenotypes


def expand_to_plots(phenotypes):
    """Two replicates in blocks with effects, so that each line's mean draws on the others' plots."""
    rng, twice = np.random.default_rng(0), phenotypes.keys.index.repeat(2)
    blocks = rng.integers(0, 5, len(twice))
    keys = phenotypes.keys.loc[twice].assign(replicate=["1", "2"] * (len(twice) // 2), block=blocks.astype(str))
    values = phenotypes.values.loc[twice] + (0.5 * blocks + rng.normal(0, 0.3, len(twice)))[:, None]
    return replace(phenotypes, keys=keys.reset_index(drop=True), values=values.reset_index(drop=True))


class Study(NamedTuple):
    dataset: object
    plan: object
    skipped: object

    def predict(self):
        return run_plan(self.dataset, self.plan)["predictions"]

    def get_scored_tasks(self):
        return [task for task in self.plan.tasks if task.split.test_count]

    def compute_masks(self, task):
        return task.split.compute_masks(self.dataset, task.environment_indices)


def create_mismatch_study(genotypes, phenotypes, models=("Ridge",), **options):
    dataset = ingest(genotypes, phenotypes)
    return Study(dataset, *plan_mismatch(dataset, models, MismatchOptions(**options), seed=0))


def create_sparse_study(genotypes, phenotypes, models=(), **options):
    dataset, options = (
        ingest(genotypes, phenotypes),
        SparseTestingOptions(**{"test_fractions": 0.3, "partitions": 1} | options),
    )
    return Study(dataset, *plan_sparse_testing(dataset, draw_partitions(dataset, options, 0), models, options, seed=0))


def add_noise(values):
    """Add noise that is too small for gross errors, whose cells would be absent from the splits."""
    return values + np.random.default_rng(1).normal(0, 0.5, values.shape)


def assert_same_predictions(first, second):
    assert not np.allclose(first["observed"], second["observed"])
    for column in ("predicted", "sd", "lower", "upper"):
        np.testing.assert_array_equal(first[column], second[column])


@pytest.mark.parametrize("plots", [False, True])
def test_the_held_out_familys_phenotypes_change_none_of_its_predictions(plots):
    genotypes, phenotypes = simulate_inputs(regions=1)
    phenotypes = expand_to_plots(phenotypes) if plots else phenotypes
    changed = transform_values(phenotypes, phenotypes.keys["family"] == "F02", add_noise)
    first, second = (create_mismatch_study(genotypes, each, list(MODELS)).predict() for each in (phenotypes, changed))
    held_out = first["family"] == "F02"
    assert set(first["model"]) == set(MODELS)
    assert_same_predictions(first[held_out], second[held_out])
    assert not np.allclose(first["predicted"][~held_out], second["predicted"][~held_out])


@pytest.mark.parametrize("plots", [False, True])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_hidden_and_later_phenotypes_change_no_prediction(scheme, plots):
    genotypes, phenotypes = simulate_inputs(years=3)
    phenotypes, options = (
        expand_to_plots(phenotypes) if plots else phenotypes,
        {"target": "R1", "year": "2023", "scheme": scheme},
    )
    first = create_sparse_study(genotypes, phenotypes, **options).predict()
    split, keys = first["split"] == first["split"][0], phenotypes.keys
    cells = keys.set_index(["line", "environment"]).index.isin(first[split].set_index(["line", "environment"]).index)
    hidden = keys["line"].isin(first["line"]) if scheme == "cv1" else cells
    changed = transform_values(phenotypes, hidden | (keys["year"] == "2024"), add_noise)
    second = create_sparse_study(genotypes, changed, **options).predict()
    assert_same_predictions(first[split], second[split])


def test_each_model_trains_on_its_own_environments_and_the_same_partitions():
    study = create_sparse_study(*simulate_inputs(years=3), target="R1", year="2023", compare_sources=True)
    names, tasks = study.dataset.environments.index, {task.labels["model"]: task for task in study.get_scored_tasks()}
    target = {"R1S1_2023", "R1S2_2023"}
    assert set(names[tasks["GBLUP"].environment_indices]) == target
    assert (
        set(names[tasks["GBLUP_Ad"].environment_indices])
        == set(names[tasks["Auto"].environment_indices])
        == set(names[~names.str.endswith("2024")])
    )
    assert set(names[tasks["GBLUP + region R2"].environment_indices]) == target | {"R2S1_2023", "R2S2_2023"}
    assert set(names[tasks["GBLUP + year 2022"].environment_indices]) == target | set(names[names.str.endswith("2022")])
    assert len({np.array(task.split.test_cells).tobytes() for task in tasks.values()}) == 1


@pytest.mark.parametrize(
    ("scheme", "cells", "lines"), [("target", 42, 21), ("cv1", 42, 21), ("cv2", 42, None), ("cv0", 60, 60)]
)
def test_schemes_hide_what_they_say(scheme, cells, lines):
    study = create_sparse_study(*simulate_inputs(), ["GBLUP_Ad"], target="R2", scheme=scheme, test_fractions=0.35)
    task = study.get_scored_tasks()[0]
    holdout_mask, test_mask = study.compute_masks(task)
    assert test_mask.sum() == cells
    assert not test_mask[:, :2].any()
    assert test_mask.any(axis=1).sum() == lines if lines else test_mask.any(axis=1).sum() > 21
    assert holdout_mask.sum() == cells * (2 if scheme == "cv1" else 1)


def test_no_split_puts_near_identical_lines_on_both_sides():
    genotypes, phenotypes = simulate_inputs(regions=1)
    genotypes.dosages[[20, 40]] = genotypes.dosages[0]
    studies = [create_mismatch_study(genotypes, phenotypes, ["Ridge", "Auto"])]
    studies += [
        create_sparse_study(genotypes, phenotypes, ["GBLUP"], scheme=scheme, partitions=20) for scheme in SCHEMES[:3]
    ]
    for study in studies:
        duplicate_masks = np.hstack([study.compute_masks(task)[0][[0, 20, 40]] for task in study.get_scored_tasks()])
        assert set(duplicate_masks.sum(axis=0)) == {0, 3}


def test_small_and_constant_families_are_skipped_and_listed_but_still_train():
    genotypes, phenotypes = simulate_inputs(regions=1, sites=1)
    phenotypes = transform_values(phenotypes, phenotypes.keys["family"] == "F01", lambda values: 0 * values + 5)
    phenotypes = transform_values(phenotypes, phenotypes.keys.index[19:30], lambda values: np.nan)
    study = create_mismatch_study(genotypes, phenotypes)
    assert study.skipped["family"].tolist() == ["F01", "F02"]
    assert study.skipped["reason"].str.extract("(constant|fewer than 5)")[0].tolist() == ["constant", "fewer than 5"]
    predictions = study.predict().query("model == 'Mean' and family == 'F03'")
    assert predictions["predicted"].iloc[0] == pytest.approx(
        phenotypes.values["yield"][phenotypes.keys["family"] != "F03"].mean()
    )


def test_auto_sees_all_environments_unless_told_otherwise():
    widths = [
        {
            len(task.environment_indices)
            for task in create_mismatch_study(
                *simulate_inputs(), ["Auto"], one_environment=one_environment
            ).get_scored_tasks()
            if task.model_name == "Auto"
        }
        for one_environment in (False, True)
    ]
    assert widths == [{4}, {1}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "R9"}, "no target 'R9'.*'R1', 'R2'.*'R1S1_2024'"),
        ({"year": "1999"}, "year '1999'.*'2024'"),
        ({"test_fractions": 0.01}, "fraction of 0.01 leaves"),
        ({"test_fractions": [0.5, 0.99]}, "fraction of 0.99 leaves"),
    ],
)
def test_an_impossible_study_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        create_sparse_study(*simulate_inputs(), **options)


def replace_keys(phenotypes, **columns):
    return replace(phenotypes, keys=phenotypes.keys.replace(columns))


def test_a_trait_without_genotyped_values_is_skipped():
    genotypes, phenotypes = simulate_inputs(traits=2, regions=1, sites=1)
    phenotypes.values["height"] = np.nan
    for create_study in (create_mismatch_study, create_sparse_study):
        study = create_study(genotypes, phenotypes, ["Auto"])
        assert set(study.predict()["trait"]) == {"yield"}
        assert set(study.skipped["trait"]) == {"height"}


@pytest.mark.parametrize(
    ("first", "second", "trains"),
    [("2022A", "2022B", True), ("2021", "22", True), ("99", "2000-01", True), ("wet 2022", "dry 2022", False)],
)
def test_only_a_season_that_is_known_to_be_earlier_trains(first, second, trains):
    genotypes, phenotypes = simulate_inputs(years=2, regions=1, sites=1)
    phenotypes = replace_keys(phenotypes, year={"2023": first, "2024": second})
    columns = [
        create_sparse_study(genotypes, phenotypes, ["GBLUP_Ad"], year=year)
        .get_scored_tasks()[0]
        .environment_indices.tolist()
        for year in (first, second)
    ]
    assert columns == [[0], [0, 1] if trains else [1]]


def test_a_regions_latest_year_is_the_traits_own():
    genotypes, phenotypes = simulate_inputs(traits=2, years=2, regions=1, sites=1)
    phenotypes.values.loc[phenotypes.keys["year"] == "2024", "height"] = np.nan
    tasks = create_sparse_study(genotypes, phenotypes, ["GBLUP"]).get_scored_tasks()
    assert {task.split.trait: task.environment_indices.tolist() for task in tasks} == {"yield": [1], "height": [0]}


def test_a_target_may_have_a_comma_in_its_name():
    genotypes, phenotypes = simulate_inputs()
    study = create_sparse_study(
        genotypes, replace_keys(phenotypes, environment={"R1S1_2024": "Ames, IA"}), target="Ames, IA"
    )
    assert {task.labels["target"] for task in study.get_scored_tasks()} == {"Ames, IA"}


def test_splits_whose_hidden_values_are_constant_are_listed():
    genotypes, phenotypes = simulate_inputs(regions=1, sites=1)
    phenotypes.values["yield"] = np.where(phenotypes.keys.index == 7, 1, 0.1)
    study = create_sparse_study(genotypes, phenotypes, ["GBLUP"], test_fractions=0.5, partitions=10)
    assert all(7 in task.split.test_cells[0] for task in study.get_scored_tasks())
    assert study.skipped["reason"].str.contains("constant").sum() == 10 - len(study.get_scored_tasks()) > 0
