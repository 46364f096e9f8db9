"""The project's pipelines without a session, files or tracking. The tests use this too."""

from collections.abc import Sequence
from typing import Any

from kedro.pipeline import Pipeline

from fieldcast.config.settings import Settings
from fieldcast.covariance.relationships import attach_dense_kinship
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.genotypes import Genotypes
from fieldcast.data.kinship import Kinship
from fieldcast.data.phenotypes import Phenotypes
from fieldcast.pipelines import ingestion, kinship


def run_in_memory(pipeline: Pipeline, inputs: dict[str, Any], **settings: Any) -> dict[str, Any]:
    """Run `pipeline` with `settings`, and return all datasets. One that `inputs` lacks is None."""
    datasets = inputs | {f"params:{key}": value for key, value in Settings(**settings)}
    for node in pipeline.nodes:
        datasets |= node.run({name: datasets.get(name) for name in node.inputs})
    return datasets


def run_ingestion(
    genotypes: Genotypes | list[Genotypes] | None = None,
    phenotypes: Phenotypes | None = None,
    kinships: Sequence[Kinship] = (),
    **inputs: Any,
) -> dict[str, Any]:
    """Return the datasets of ingestion and the kinship, with default settings and any further raw `inputs`."""
    pipeline = (ingestion.create_pipeline() + kinship.create_pipeline()).to_outputs("genomic_kinship")
    raw = {"genotypes": genotypes, "phenotypes": phenotypes, "kinships": list(kinships), "synonyms": {}}
    return run_in_memory(pipeline, raw | inputs)


def ingest(
    genotypes: Genotypes | list[Genotypes] | None = None,
    phenotypes: Phenotypes | None = None,
    kinships: Sequence[Kinship] = (),
    **inputs: Any,
) -> BreedingDataset:
    """Return the dataset that the models get from these inputs; see `run_ingestion`."""
    datasets = run_ingestion(genotypes, phenotypes, kinships, **inputs)
    return attach_dense_kinship(datasets["breeding_dataset"], datasets["genomic_kinship"])
