"""The graph of the pipeline `cross`, from phenotypes or from a saved model."""

from kedro.pipeline import Node, Pipeline

from fieldcast.pipelines.cross import nodes
from fieldcast.pipelines.predict.pipeline import create_model_loading_nodes, create_planning_nodes
from fieldcast.pipelines.wiring import create_namespace

# The nodes that `predict` also has write datasets of their own here, so that neither run replaces the other's.
_SHARED_DATASETS = ("training_plan", "selection_criteria", "candidates", "configured_model")
_OUTPUTS = {name: f"cross_{name}" for name in _SHARED_DATASETS}


def create_pipeline() -> Pipeline:
    """Create the pipeline that trains a model."""
    inputs = [
        "breeding_dataset",
        "genomic_kinship",
        "training_plan",
        "trait_directions",
        "selection_criteria",
        "params:seed",
    ]
    training = Node(
        nodes.train_parent_model, inputs, ["configured_model", "candidates"], name="train_model", tags="training"
    )
    return _append_crossing_nodes([*create_planning_nodes(), training], "data_notices")


def create_saved_model_pipeline() -> Pipeline:
    """Create the pipeline that applies a saved model to the parents."""
    return _append_crossing_nodes(create_model_loading_nodes())


def _append_crossing_nodes(model_nodes: list[Node], *report_inputs: str) -> Pipeline:
    model, options = "configured_model", "params:cross"
    plan = ["cross.mating_plan", "cross.frontier"]
    steps = [
        Node(
            nodes.estimate_marker_effects,
            [model, "selection_criteria", "params:seed"],
            "additive_effects",
            name="estimate_marker_effects",
            tags="training",
        ),
        Node(nodes.link_markers, [model, "genetic_map"], "linkage", name="link_markers", tags="features"),
        Node(
            nodes.list_crosses,
            [model, "candidates", "additive_effects", "parent_pairs", options],
            "candidate_crosses",
            name="list_crosses",
            tags="planning",
        ),
        Node(
            nodes.predict_progeny,
            [model, "candidate_crosses", "additive_effects", "linkage", options],
            "cross.crosses",
            name="predict_progeny",
            tags="planning",
        ),
        Node(
            nodes.plan_matings,
            [model, "candidate_crosses", "cross.crosses", options],
            plan,
            name="plan_matings",
            tags="planning",
        ),
        Node(
            nodes.report_crosses,
            [model, "candidate_crosses", "linkage", "cross.crosses", *plan, options, "provenance", *report_inputs],
            ["cross.report", "cross.run", "cross.workbook"],
            name="report",
            tags="reporting",
        ),
    ]
    pipeline = Pipeline([*model_nodes, *steps])
    renamed = Pipeline(pipeline, outputs={name: _OUTPUTS[name] for name in pipeline.all_outputs() & _OUTPUTS.keys()})
    return create_namespace("cross", renamed.nodes)
