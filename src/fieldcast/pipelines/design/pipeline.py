"""The graph of the pipeline `design`."""

from kedro.pipeline import Node, Pipeline

from fieldcast.pipelines.design import nodes
from fieldcast.pipelines.wiring import create_namespace


def create_pipeline() -> Pipeline:
    """Create the pipeline, from `breeding_dataset` to a field book."""
    steps = [
        Node(
            nodes.define_problem,
            ["breeding_dataset", "genomic_kinship", "params:design", "params:predict"],
            ["design_problem", "design_sites"],
            name="define_problem",
            tags="planning",
        ),
        Node(
            nodes.fit_earlier_trials,
            [
                "breeding_dataset",
                "design_problem",
                "design_sites",
                "params:traits",
                "trait_directions",
                "params:predict",
                "params:seed",
            ],
            "design_model",
            name="fit_earlier_trials",
            tags="training",
        ),
        Node(
            nodes.allocate_lines,
            ["design_problem", "design_model", "params:seed"],
            ["design.plan", "design.all_plans", "design.budgets"],
            name="allocate_lines",
            tags="planning",
        ),
        Node(
            nodes.randomise_plots,
            ["design.plan", "design_sites", "ingestion.qc", "params:traits", "params:design", "params:seed"],
            ["design.field_book", "design.workbook"],
            name="randomise_plots",
            tags="planning",
        ),
        Node(
            nodes.report_plan,
            ["design_problem", "design_model", "design.field_book", "design.budgets", "data_notices", "provenance"],
            ["design.report", "design.run"],
            name="report",
            tags="reporting",
        ),
    ]
    return create_namespace("design", steps)
