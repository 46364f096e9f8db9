"""The graph of the pipeline `kinship`."""

from kedro.pipeline import Node, Pipeline

from fieldcast.pipelines.kinship.nodes import compute_kinship
from fieldcast.pipelines.wiring import create_namespace


def create_pipeline() -> Pipeline:
    """Create the pipeline, which is apart from ingestion because QC alone does not need its result."""
    node = Node(compute_kinship, "breeding_dataset", "genomic_kinship", name="compute_kinship", tags="features")
    return create_namespace("kinship", [node])
