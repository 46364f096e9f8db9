"""All of soynam through both studies, with the default models."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.data_sets import get_arguments
from benchmarks.measuring import Row, run_fieldcast


def run(directory: Path) -> Iterator[Row]:
    for study in ("mismatch", "sparse_testing"):
        cost = run_fieldcast(directory, study, *get_arguments("soynam"))
        yield Row(f"{study}: 5 traits", str(cost), target="4 GB", met=cost.gigabytes < 4)
