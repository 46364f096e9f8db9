"""The graph of the pipeline `sparse_testing`."""

from kedro.pipeline import Node, Pipeline

from fieldcast.pipelines.evaluation.pipeline import create_study_evaluation
from fieldcast.pipelines.sparse_testing import nodes
from fieldcast.pipelines.wiring import create_namespace, list_execution_inputs, map_results


def create_pipeline() -> Pipeline:
    """Create the study, followed by its evaluation."""
    execution, training_sets = (
        list_execution_inputs("sparse_testing"),
        ["target_training_sets", "enriched_training_sets"],
    )
    steps = [
        Node(
            nodes.partition_targets,
            ["breeding_dataset", "params:traits", "params:sparse_testing", "params:seed"],
            "partitions",
            name="draw_partitions",
            tags="splitting",
        ),
        Node(
            nodes.build_training_sets,
            ["breeding_dataset", "partitions", "params:models", "params:sparse_testing", "params:seed"],
            [*training_sets, "sparse_testing.skipped"],
            name="build_training_sets",
            tags="splitting",
        ),
        Node(
            nodes.fit_models,
            ["breeding_dataset", "genomic_kinship", "target_training_sets", *execution],
            "target_fits",
            name="fit_on_target",
            tags="training",
        ),
        Node(
            nodes.fit_models,
            ["breeding_dataset", "genomic_kinship", "enriched_training_sets", *execution],
            "enriched_fits",
            name="fit_on_enriched",
            tags="training",
        ),
        Node(
            nodes.collect_predictions,
            ["breeding_dataset", *training_sets, "target_fits", "enriched_fits"],
            map_results("sparse_testing", nodes.RESULT_TABLES),
            name="collect_predictions",
            tags="training",
        ),
    ]
    return create_namespace("sparse_testing", steps) + create_study_evaluation("sparse_testing")
