"""The graph of the pipeline `predict`, from phenotypes or from a saved model."""

from kedro.pipeline import Node, Pipeline

from fieldcast.pipelines.environment_nodes import create_weather_node
from fieldcast.pipelines.predict import nodes
from fieldcast.pipelines.wiring import create_namespace, create_parentage_node, list_execution_inputs, map_results
from fieldcast.selection.combining_ability import estimate_combining_abilities

_DIAGNOSTICS = map_results(
    "predict", [*nodes.FITTED_TABLES, "trait_correlations", "accuracy", "families", "dropped_lines"]
)


def create_pipeline() -> Pipeline:
    """Create the pipeline that trains a model."""
    training_inputs = ["breeding_dataset", "genomic_kinship", "training_plan"]
    steps = [
        *create_planning_nodes(),
        Node(
            nodes.cross_validate_model,
            [*training_inputs, *list_execution_inputs("predict")],
            "cross_validated_accuracy",
            name="cross_validate",
            tags="training",
        ),
        Node(
            nodes.train_final_model,
            [*training_inputs, "cross_validated_accuracy", "trait_directions", "selection_criteria", "params:seed"],
            ["predict.model", "candidates"],
            name="train_final_model",
            tags="training",
        ),
    ]
    return create_namespace("predict", [*steps, *_create_selection_nodes("predict.model", notices="data_notices")])


def create_saved_model_pipeline() -> Pipeline:
    """Create the pipeline that applies a saved model to new lines."""
    return create_namespace("predict", [*create_model_loading_nodes(), *_create_selection_nodes("configured_model")])


def create_planning_nodes() -> list[Node]:
    """Create the nodes that validate a request to train, and write `training_plan` and `selection_criteria`."""
    return [
        Node(
            nodes.plan_training,
            ["breeding_dataset", "params:traits", "params:models", "params:predict", "params:seed"],
            "training_plan",
            name="plan_training",
            tags="splitting",
        ),
        Node(
            nodes.check_criteria,
            ["breeding_dataset", "training_plan", "params:predict"],
            "selection_criteria",
            name="check_criteria",
            tags="selection",
        ),
    ]


def create_model_loading_nodes() -> list[Node]:
    """Create the nodes that write `configured_model`, `candidates` and `selection_criteria` from a saved model."""
    parameters = [
        "params:traits",
        "params:models",
        "params:higher_is_better",
        "params:lower_is_better",
        "params:predict",
    ]
    return [
        create_weather_node("new_environment_descriptions"),
        Node(
            nodes.configure_saved_model,
            ["saved_model", *parameters, "new_environment_descriptions"],
            "configured_model",
            name="configure_saved_model",
            tags="selection",
        ),
        create_parentage_node("new_parentage"),
        Node(
            nodes.match_new_lines,
            ["configured_model", "genotypes", "kinships", "new_parentage", "synonyms", "params:qc", "params:predict"],
            ["candidates", "selection_criteria"],
            name="match_new_lines",
            tags="qc",
        ),
    ]


def _create_selection_nodes(model: str, **report_inputs: str) -> list[Node]:
    gains = map_results("predict", ["expected_gain", "genetic_trend"])
    reported = (
        report_inputs
        | gains
        | {
            "model": model,
            "candidates": "candidates",
            "criteria": "selection_criteria",
            "provenance": "provenance",
        }
    )
    return [
        Node(nodes.predict_lines, [model, "candidates"], "predict.predictions", name="predict_lines", tags="selection"),
        Node(
            nodes.estimate_additive_effects,
            [model, "candidates", "selection_criteria", "genetic_map"],
            ["breeding_values", "predict.marker_effects"],
            name="estimate_additive_effects",
            tags="selection",
        ),
        Node(
            estimate_combining_abilities,
            [model, "candidates", "selection_criteria"],
            "predict.combining_ability",
            name="estimate_combining_abilities",
            tags="selection",
        ),
        Node(
            nodes.rank_and_select,
            [model, "candidates", "breeding_values", "selection_criteria", "params:seed"],
            ["predict.ranking", "predict.selection", "predict.workbook"],
            name="rank_and_select",
            tags="selection",
        ),
        Node(
            nodes.estimate_gains,
            [model, "selection_criteria", "predict.predictions", "predict.ranking", "predict.selection"],
            list(gains.values()),
            name="estimate_gains",
            tags="selection",
        ),
        Node(
            nodes.compute_diagnostics, [model, "candidates"], _DIAGNOSTICS, name="compute_diagnostics", tags="scoring"
        ),
        Node(
            nodes.report_candidates,
            reported
            | _DIAGNOSTICS
            | map_results("predict", ["predictions", "ranking", "selection", "marker_effects", "combining_ability"]),
            ["predict.report", "predict.run"],
            name="report",
            tags="reporting",
        ),
    ]
