import pytest

from benchmarks.in_memory import run_ingestion
from fieldcast.data.simulation import simulate
from fieldcast.reporting.records import create_provenance


@pytest.fixture(scope="session")
def simulation():
    return simulate(families=4, family_size=12, markers=80, untested_families=1, seed=3)


@pytest.fixture(scope="session")
def ingested(simulation):
    """The datasets that the later pipelines load."""
    provenance = create_provenance({"seed": 2024, "mismatch": {"one_environment": False}}, {})
    return run_ingestion(simulation.genotypes, simulation.phenotypes) | {
        "provenance": provenance,
        "trait_directions": {},
        "data_notices": [],
    }
