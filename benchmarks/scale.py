"""`predict` on large simulated programmes, and at ten times the usual size along each axis."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed

from benchmarks.measuring import Row, run_fieldcast
from fieldcast.data.phenotypes import KEY_COLUMNS
from fieldcast.data.simulation import simulate

BASE_SIZE = {"lines": 500, "markers": 5000, "environments": 5, "traits": 2}
LARGE = [(10_000, 50_000, 20), (200, 5000, 200), (50_000, 5000, 4)]


def run(directory: Path) -> Iterator[Row]:
    base_cost = run_fieldcast(directory, "predict", *write_programme(directory, **BASE_SIZE))
    yield Row("predict: 500 lines × 5,000 markers × 5 environments × 2 traits", str(base_cost))
    for axis, size in BASE_SIZE.items():
        cost = run_fieldcast(directory, "predict", *write_programme(directory, **BASE_SIZE | {axis: 10 * size}))
        yield Row(f"Ten times the {axis}", str(cost), result=f"{cost.cpu / base_cost.cpu:.1f}x the time")
    for lines, markers, environments in LARGE:
        cost = run_fieldcast(directory, "predict", *write_programme(directory, lines, markers, environments, 1))
        work = f"predict from a bed file: {lines:,} lines × {markers:,} markers × {environments} environments"
        yield Row(work, str(cost), target="8 GB", met=cost.gigabytes < 8)


def write_programme(directory: Path, lines: int, markers: int, environments: int, traits: int) -> list[object]:
    """One family is untested, and each other line is in half of the environments. Returns the command's inputs."""
    size = min(100, lines // 10)
    simulation = simulate(
        families=lines // size,
        family_size=size,
        markers=markers,
        regions=environments,
        sites=1,
        traits=traits,
        untested_families=1,
        seed=13,
    )
    genotypes, phenotypes = simulation.genotypes, simulation.phenotypes
    genotypes.dosages[genotypes.dosages < 0] = -127  # bed-reader's code for a missing call.
    to_bed(
        directory / "calls.bed",
        genotypes.dosages,
        {"iid": list(genotypes.lines), "sid": list(genotypes.markers["marker"])},
    )
    is_planted = np.random.default_rng(0).random(len(phenotypes.keys)) < 0.5
    pd.concat([phenotypes.keys[KEY_COLUMNS], phenotypes.values], axis=1)[is_planted].to_csv(
        directory / "field.csv", index=False
    )
    return ["--genotypes", directory / "calls.bed", "--phenotypes", directory / "field.csv"]
