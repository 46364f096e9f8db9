"""The graph of the pipeline `mismatch`."""

from kedro.pipeline import Node, Pipeline

from fieldcast.pipelines.evaluation.pipeline import create_study_evaluation
from fieldcast.pipelines.mismatch import nodes
from fieldcast.pipelines.wiring import create_namespace, list_execution_inputs, map_results


def create_pipeline() -> Pipeline:
    """Create the study, followed by its evaluation."""
    execution = list_execution_inputs("mismatch")
    steps = [
        Node(
            nodes.hold_out_families,
            ["breeding_dataset", "params:models", "params:mismatch", "params:seed"],
            ["family_splits", "mismatch.skipped"],
            name="hold_out_families",
            tags="splitting",
        ),
        Node(
            nodes.fit_discriminators,
            ["breeding_dataset", "family_splits", *execution],
            ["discriminators", "mismatch.marker_weights"],
            name="fit_discriminators",
            tags="training",
        ),
        Node(
            nodes.fit_weighted_models,
            ["breeding_dataset", "family_splits", "discriminators", *execution],
            "weighted_fits",
            name="fit_weighted_models",
            tags="training",
        ),
        Node(
            nodes.fit_unweighted_models,
            ["breeding_dataset", "genomic_kinship", "family_splits", *execution],
            "unweighted_fits",
            name="fit_unweighted_models",
            tags="training",
        ),
        Node(
            nodes.collect_predictions,
            ["breeding_dataset", "family_splits", "weighted_fits", "unweighted_fits"],
            map_results("mismatch", nodes.RESULT_TABLES),
            name="collect_predictions",
            tags="training",
        ),
        Node(
            nodes.measure_family_distances,
            ["breeding_dataset", "genomic_kinship"],
            "mismatch.families",
            name="measure_family_distances",
            tags="features",
        ),
    ]
    return create_namespace("mismatch", steps) + create_study_evaluation("mismatch")
