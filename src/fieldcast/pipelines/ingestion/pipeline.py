"""The graph of the pipeline `ingestion`."""

from kedro.pipeline import Node, Pipeline

from fieldcast.pipelines.environment_nodes import create_weather_node, describe_environments
from fieldcast.pipelines.ingestion import genotype_nodes, nodes
from fieldcast.pipelines.wiring import create_namespace, create_parentage_node, map_results

_JOIN_RESULTS = map_results(
    "ingestion", ["qc", "dropped_lines", "ungenotyped_lines", "near_identical", "matched_names"]
)
_REPORTED = map_results("ingestion", ["parent_conflicts", "trials", "outliers", "unconnected"]) | _JOIN_RESULTS
_REPORTED |= map_results("ingestion", ["panels", "panel_agreement", "shared_lines"])


def create_pipeline() -> Pipeline:
    """Create the pipeline, from the input files to `breeding_dataset`."""
    steps = [
        Node(
            genotype_nodes.match_panels,
            ["genotypes", "synonyms"],
            ["panel_layout", "ingestion.panel_agreement", "ingestion.shared_lines"],
            name="match_panels",
            tags="qc",
        ),
        Node(
            genotype_nodes.filter_markers_by_missingness,
            ["genotypes", "panel_layout", "params:qc"],
            "marker_missingness",
            name="filter_markers_by_missingness",
            tags="qc",
        ),
        Node(
            genotype_nodes.filter_markers_by_maf,
            ["marker_missingness", "params:qc"],
            ["marker_checks", "ingestion.dropped_markers"],
            name="filter_markers_by_maf",
            tags="qc",
        ),
        Node(
            genotype_nodes.filter_lines_by_missingness,
            ["genotypes", "panel_layout", "marker_checks", "params:qc"],
            "line_checks",
            name="filter_lines_by_missingness",
            tags="qc",
        ),
        create_parentage_node(),
        Node(
            genotype_nodes.merge_panels,
            ["genotypes", "panel_layout", "marker_checks", "line_checks"],
            ["filtered_genotypes", "ingestion.panels"],
            name="merge_panels",
            tags="qc",
        ),
        Node(
            nodes.assemble_population,
            ["filtered_genotypes", "kinships", "parentage", "synonyms"],
            ["assembled_lines", "ingestion.parent_conflicts"],
            name="assemble_population",
            tags="qc",
        ),
        Node(
            nodes.join_by_name,
            ["assembled_lines", "filtered_genotypes", "phenotypes", "synonyms", "params:exclude", "params:screening"],
            {"lines": "lines", "plots": "plots", "environments": "trial_environments"} | _JOIN_RESULTS,
            name="join_by_name",
            tags="qc",
        ),
        create_weather_node("environment_descriptions"),
        Node(
            describe_environments,
            ["trial_environments", "plots", "environment_descriptions"],
            ["described_environments", "other_environments", "ingestion.environments"],
            name="describe_environments",
            tags="features",
        ),
        Node(
            nodes.resolve_trait_directions,
            ["plots", "params:higher_is_better", "params:lower_is_better"],
            "trait_directions",
            name="resolve_trait_directions",
            tags="qc",
        ),
        Node(
            nodes.estimate_line_means,
            ["lines", "filtered_genotypes", "assembled_lines", "plots"],
            map_results("ingestion", ["line_means", "trials", "outliers", "unconnected"]),
            name="estimate_line_means",
            tags="features",
        ),
        Node(
            nodes.build_dataset,
            [
                "lines",
                "filtered_genotypes",
                "assembled_lines",
                "described_environments",
                "other_environments",
                "plots",
                "ingestion.line_means",
                "params:secondary_traits",
            ],
            "breeding_dataset",
            name="build_dataset",
            tags="features",
        ),
        Node(
            nodes.report_ingestion,
            {
                "dataset": "breeding_dataset",
                "descriptions": "other_environments",
                "marker_checks": "marker_checks",
                "provenance": "provenance",
            }
            | _REPORTED,
            ["ingestion.report", "ingestion.run", "data_notices"],
            name="report",
            tags="reporting",
        ),
    ]
    return create_namespace("ingestion", steps)
