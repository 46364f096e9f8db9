from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.in_memory import run_in_memory
from fieldcast.errors import InputError
from fieldcast.pipelines.cross import create_pipeline


@pytest.fixture(scope="module")
def run_cross(ingested, simulation):
    def run(inputs=None, weights=None, **options):
        datasets = ingested | {"genetic_map": simulation.genetic_map} | (inputs or {})
        return run_in_memory(
            create_pipeline(), datasets, models=["GBLUP"], cross=options, predict={"weights": weights or {}}
        )

    return run


def create_pairs(*rows):
    return pd.DataFrame(rows, columns=["female", "male"]).assign(location="pairs.csv, line 2")


def test_by_default_all_crosses_are_predicted_and_the_most_useful_ten_are_planned(run_cross):
    datasets = run_cross()
    crosses = datasets["cross.crosses"]
    assert list(crosses) == ["trait", "female", "male", "mean", "sd", "sd_total", "usefulness", "coancestry"]
    assert crosses.groupby("trait").size().tolist() == [48 * 47 // 2] * 2
    assert (crosses["sd_total"] > crosses["sd"]).all()
    assert crosses.groupby("trait")["usefulness"].count().to_dict() == {"height": 0, "yield": 48 * 47 // 2}
    assert datasets["cross.mating_plan"]["usefulness"].tolist() == crosses["usefulness"].nlargest(10).tolist()
    assert "mean is predicted far better than its SD" in datasets["cross.report"]


def test_the_plan_meets_its_limits_and_follows_the_index(run_cross):
    datasets = run_cross(
        {"trait_directions": {"height": "lower"}},
        {"yield": 1, "height": 1},
        count=6,
        max_per_parent=2,
        max_coancestry=0.08,
    )
    plan, frontier, crosses = datasets["cross.mating_plan"], datasets["cross.frontier"], datasets["cross.crosses"]
    parents = pd.concat([plan["female"], plan["male"]]).astype("str")
    assert (len(plan), set(plan["trait"]), parents.value_counts().max() <= 2) == (6, {"selection index"}, True)
    indices = datasets["breeding_dataset"].population.names.get_indexer(parents)
    coancestry = datasets["genomic_kinship"][np.ix_(indices, indices)].mean() / 2
    assert coancestry == pytest.approx(frontier.loc[frontier["chosen"], "coancestry"].item(), abs=1e-5)
    assert coancestry <= 0.08 < frontier["coancestry"].max()
    assert (crosses.query("trait == 'height'").eval("usefulness - mean") <= 0).all()


def test_parents_are_named_by_line_or_family_and_unset_limits_never_fail(run_cross):
    assert len(run_cross(parents=["F02", "f01-003"])["cross.crosses"]) == 2 * 13 * 12 // 2
    assert len(run_cross(parents=["F01-001", "F02-001"])["cross.mating_plan"]) == 1
    assert len(run_cross(parents=["F01-001", "F02-001", "F03-001"], max_per_parent=1)["cross.mating_plan"]) == 1


def test_pairs_limit_the_candidates_and_a_reciprocal_counts_once(run_cross):
    pairs = create_pairs(["F02-001", "F01-001"], ["F01-001", "F02-001"], ["F03-001", "F03-001"])
    datasets = run_cross({"parent_pairs": pairs})
    crosses = datasets["cross.crosses"].query("trait == 'yield'").set_index("female")
    assert crosses["male"].to_dict() == {"F02-001": "F01-001", "F03-001": "F03-001"}
    assert crosses.loc["F03-001", "sd"] == pytest.approx(0, abs=1e-3)
    assert "reciprocal rows of cross.pairs that were omitted: 1" in " ".join(datasets["cross.run"]["summary"])


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (
            {"parent_pairs": create_pairs(["F01-001", "F09-1"])},
            {},
            "pairs.csv, line 2: the parent 'F09-1' has no markers",
        ),
        ({}, {"parents": ["F01", "nobody"]}, "cross.parents: the parent 'nobody' has no markers"),
        ({}, {"parents": ["F01-001"]}, "needs two parents"),
        ({}, {"parents": ["F01"], "count": 7, "max_per_parent": 1}, "cross.max_per_parent=1 allows only 6 crosses"),
        ({}, {"parents": ["F01"], "count": 70}, "there are only 66 crosses"),
        ({}, {"parents": ["F01"], "max_coancestry": 0.001}, "lowest coancestry found for 10 crosses is 0."),
    ],
)
def test_an_impossible_request_names_its_cause(run_cross, inputs, options, message):
    with pytest.raises(InputError, match=message):
        run_cross(inputs, **options)


def test_a_map_of_other_markers_is_an_error(run_cross, simulation):
    other = replace(simulation.genetic_map, positions=simulation.genetic_map.positions.add_prefix("chip_", axis=0))
    with pytest.raises(InputError, match=r"simulated map places only 0 of the \d+ markers. It names 'chip_M00001'"):
        run_cross({"genetic_map": other})
