"""Writes the bundled example: `python -m fieldcast.data.example DIRECTORY`."""

import sys
from pathlib import Path

import pandas as pd

from fieldcast.data.genotypes import MISSING, Genotypes
from fieldcast.data.phenotypes import KEY_COLUMNS
from fieldcast.data.simulation import Simulation, simulate


def simulate_example() -> Simulation:
    """Return the programme of the bundled example."""
    return simulate(families=7, family_size=20, markers=300, regions=2, sites=2, years=2, untested_families=1, seed=1)


def write_tables(simulation: Simulation, directory: Path) -> tuple[Path, Path]:
    """Write the markers and the phenotypes of `simulation` to `directory` as CSV, and return their paths."""
    paths, phenotypes = (
        (directory / "simulated_markers.csv", directory / "simulated_phenotypes.csv"),
        simulation.phenotypes,
    )
    directory.mkdir(parents=True, exist_ok=True)
    _write_dosages(simulation.genotypes, paths[0])
    table = pd.concat([phenotypes.keys[KEY_COLUMNS], phenotypes.values.round(2)], axis=1)
    table.to_csv(paths[1], index=False, lineterminator="\n")
    return paths


def write_crossing_tables(simulation: Simulation, directory: Path) -> tuple[Path, Path, Path]:
    """Write the parents' markers, the pedigree and the map of `simulation` to `directory`, and return their paths."""
    parents, pedigree, genetic_map = (directory / f"simulated_{name}.csv" for name in ("parents", "pedigree", "map"))
    _write_dosages(simulation.parents, parents)
    simulation.pedigree.to_csv(pedigree, index=False, lineterminator="\n")
    simulation.genetic_map.positions.round(2).to_csv(genetic_map, lineterminator="\n")
    return parents, pedigree, genetic_map


def _write_dosages(genotypes: Genotypes, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        stream.write(",".join(["line", *genotypes.markers["marker"]]) + "\n")
        for line, dosages in zip(genotypes.lines, genotypes.dosages, strict=True):
            stream.write(",".join([line, *map(str, dosages.tolist())]).replace(f",{MISSING}", ",") + "\n")


if __name__ == "__main__":
    example, output_directory = simulate_example(), Path(sys.argv[1])
    write_tables(example, output_directory)
    write_crossing_tables(example, output_directory)
