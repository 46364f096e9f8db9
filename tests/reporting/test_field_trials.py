from dataclasses import replace

import numpy as np

from benchmarks.in_memory import run_ingestion
from fieldcast.data.simulation import simulate
from fieldcast.reporting.field_trials import summarise_field_trials


def summarise(simulation, **changes):
    datasets = run_ingestion(simulation.genotypes, replace(simulation.phenotypes, **changes))
    return summarise_field_trials({name: datasets[f"ingestion.{name}"] for name in ("outliers", "unconnected")})


def test_gross_errors_and_unconnected_trials_are_named():
    simulation = simulate(traits=1, markers=100)
    keys, values = simulation.phenotypes.keys, simulation.phenotypes.values.copy()
    assert summarise(simulation) == []

    values.iloc[:12] = 9999
    is_late = (keys["environment"] == "R2S1_2024") & (keys["family"] == "F06")
    keys = keys.assign(source="plots.csv", source_row=(keys.index + 2).astype(str), trial=np.where(is_late, "B", "A"))
    sentences = summarise(simulation, keys=keys, values=values)
    assert "no weight to 12 values" in sentences[0]
    assert "plots.csv, row 2: 'yield' of 'F01-001' in 'R1S1_2024' is 9999" in sentences[1]
    assert "2 more" in sentences[-2]
    assert "connects the trial 'R2S1_2024:B'" in sentences[-1]
