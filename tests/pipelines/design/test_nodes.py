import pandas as pd
import pytest
from simulated import compute_true_means

from benchmarks.in_memory import run_in_memory
from fieldcast.errors import InputError
from fieldcast.pipelines.design import create_pipeline


def test_the_field_book_has_the_requested_plots_at_known_and_new_sites(ingested):
    plots = {"North": 10, "R1S1_2024": 14}
    datasets = run_in_memory(create_pipeline(), ingested, design={"plots": plots})
    assert sorted(datasets["design.field_book"].groupby("environment").size()) == [10, 14]
    assert datasets["design.plan"].groupby("environment")["plots"].sum().to_dict() == plots


def run_design(ingested, directions=None, **settings):
    settings["design"] = {"plots": 10, "environments": ["A", "B", "C"]} | settings.get("design", {})
    return run_in_memory(create_pipeline(), ingested | {"trait_directions": directions or {}}, **settings)


def compute_planted_mean(simulation, datasets, trait):
    """Return the mean standardised true value over the planned plots."""
    means = compute_true_means(simulation, trait)
    return ((means - means.mean()) / means.std())[datasets["design.field_book"]["line"]].mean()


@pytest.mark.parametrize(
    ("directions", "settings", "sign"),
    [
        ({"height": "higher"}, {"traits": ["height"]}, 1),
        ({"height": "lower"}, {"traits": ["height"]}, -1),
        ({"height": "lower"}, {"predict": {"weights": {"height": 10, "yield": 1}}}, -1),
    ],
)
def test_plots_go_to_the_better_lines_by_the_direction_or_index(simulation, ingested, directions, settings, sign):
    datasets = run_design(ingested, directions, **settings)
    assert sign * compute_planted_mean(simulation, datasets, "height") > 0.3
    gains = datasets["design.budgets"].pivot(index="plots", columns="method", values="expected_gain")
    assert (gains["optimised"] > gains["random"]).all()
    assert gains["optimised"].is_monotonic_increasing


def test_a_trait_without_a_direction_gets_the_mean_objective_and_a_notice(ingested):
    datasets = run_design(ingested, traits=["height"])
    expected = run_design(ingested, {"height": "lower"}, traits=["height"], design={"objective": "mean"})
    pd.testing.assert_frame_equal(datasets["design.plan"], expected["design.plan"])
    assert datasets["design.budgets"]["expected_gain"].isna().all()
    assert "height has no direction" in " ".join(datasets["design.run"]["summary"])
    assert "best" not in " ".join(datasets["design.run"]["summary"])


def test_lines_that_cannot_be_selected_are_not_planned_for(simulation, ingested):
    limit = compute_true_means(simulation, "height").median()
    criteria = {"thresholds": {"height": {"max": limit}}, "candidates": ["F01", "F02", "F03"], "checks": ["F01-001"]}
    datasets = run_design(ingested, predict=criteria)
    assert set(datasets["design.plan"]["family"]) <= {"F01", "F02", "F03"}
    objective, names = datasets["design_model"].objective, datasets["design_problem"].lines.names
    heights = compute_true_means(simulation, "height")[names]
    assert "F01-001" not in names[objective.is_eligible]
    assert heights[~objective.is_eligible].mean() > limit
    with pytest.raises(InputError, match="No candidate can be selected"):
        run_design(ingested, predict={"thresholds": {"height": {"max": 0}}})


def test_the_default_is_each_past_site_in_the_next_year(ingested):
    book = run_design(ingested, design={"environments": []})["design.field_book"]
    sites = book[["environment", "location", "year", "region"]].drop_duplicates().to_numpy().tolist()
    assert sites == [[name, name, 2025, name[:2]] for name in ("R1S1", "R1S2", "R2S1", "R2S2")]
    with pytest.raises(InputError, match="'R1S1_2024' already has results from that year"):
        run_design(ingested, design={"environments": ["R1S1", "New"], "year": 2024})
