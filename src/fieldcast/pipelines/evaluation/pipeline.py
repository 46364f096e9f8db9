"""The graph of the pipeline `evaluation`, and its instance in each study."""

from kedro.pipeline import Node, Pipeline

from fieldcast.pipelines.evaluation import nodes
from fieldcast.pipelines.wiring import create_namespace, map_results


def create_study_evaluation(study: str) -> Pipeline:
    """Create the nodes that score and report the predictions of `study`, in the namespace `evaluation`."""
    scores = map_results(study, nodes.SCORE_TABLES[study])
    reported = (
        {"provenance": "provenance", "notices": "data_notices"}
        | map_results(study, ["fits", *nodes.STUDY_TABLES[study]])
        | scores
    )
    steps = [
        Node(
            nodes.score_predictions,
            [f"{study}.predictions", "trait_directions", "params:seed"],
            scores,
            name=f"score_{study}",
            tags="scoring",
        ),
        Node(
            nodes.report_study, reported, [f"{study}.report", f"{study}.run"], name=f"report_{study}", tags="reporting"
        ),
    ]
    return create_namespace("evaluation", steps)


def create_pipeline() -> Pipeline:
    """Create the pipeline that scores stored studies again, without any input file."""
    inputs = ["stored_studies", "params:higher_is_better", "params:lower_is_better"]
    outputs = map_results("evaluation", ["metrics", "summary", "report", "run"])
    return create_namespace(
        "evaluation", [Node(nodes.score_stored_studies, inputs, outputs, name="score_stored_studies", tags="scoring")]
    )
