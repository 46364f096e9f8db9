import logging
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.in_memory import run_ingestion
from fieldcast.errors import InputError
from fieldcast.pipelines.ingestion import nodes


def test_each_filter_adds_its_own_reason(simulation):
    dosages = simulation.genotypes.dosages.copy()
    dosages[:, 0], dosages[1:, 1] = 0, -1
    datasets = run_ingestion(replace(simulation.genotypes, dosages=dosages), simulation.phenotypes)
    assert datasets["marker_missingness"]["reason"][:2].tolist() == ["", "over 50% of calls missing"]
    assert datasets["marker_checks"]["reason"][:2].tolist() == [
        "minor allele frequency under 0.05",
        "over 50% of calls missing",
    ]
    kept = set(datasets["breeding_dataset"].population.markers.table["marker"])
    assert kept == set(simulation.genotypes.markers["marker"]) - set(datasets["ingestion.dropped_markers"]["marker"])


def test_the_dataset_has_one_response_for_each_trait_and_environment(simulation, ingested):
    observations = ingested["breeding_dataset"].observations
    expected = simulation.phenotypes.keys.assign(value=simulation.phenotypes.values["height"]).query(
        "environment == 'R2S1_2024'"
    )
    np.testing.assert_array_equal(
        observations.values[:, observations.responses.get_loc(("height", "R2S1_2024"))], expected["value"]
    )


def test_directions_may_name_a_trait_that_the_run_leaves_out(ingested):
    plots = replace(ingested["plots"], notes={"available_traits": ["yield", "height", "Oil"]})
    assert nodes.resolve_trait_directions(plots, ["oil"], ["HEIGHT"]) == {"Oil": "higher", "height": "lower"}
    with pytest.raises(InputError, match=r"lower_is_better names 'hieght'.*Did you mean 'height'"):
        nodes.resolve_trait_directions(plots, [], ["hieght"])


def test_the_terminal_names_the_columns_that_were_left_out(simulation, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("fieldcast"), "handlers", [caplog.handler])
    unused = [{"file": "plots.csv", "column": name, "reason": "text"} for name in ("notes", "colour")]
    with caplog.at_level(logging.INFO, "fieldcast"):
        run_ingestion(simulation.genotypes, replace(simulation.phenotypes, notes={"unused_columns": unused}))
    assert "Columns left out: 'notes', 'colour' (text)" in caplog.text
