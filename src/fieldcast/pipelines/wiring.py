"""Helpers for the definitions of the pipelines."""

from collections.abc import Iterable

from kedro.pipeline import Node, Pipeline

from fieldcast.preprocessing.pedigrees import Parentage


def create_namespace(name: str, nodes: Iterable[Node]) -> Pipeline:
    """Group `nodes` in the namespace `name`. Datasets keep their catalog names."""
    return Pipeline(nodes, namespace=name, prefix_datasets_with_namespace=False)


def map_results(pipeline_name: str, names: Iterable[str]) -> dict[str, str]:
    """Map a node's argument or result `names` to the published datasets of `pipeline_name`."""
    return {name: f"{pipeline_name}.{name}" for name in names}


def list_execution_inputs(pipeline_name: str) -> list[str]:
    """Return the inputs `checkpoint_directory`, `jobs` and `dask` of a node of `pipeline_name` that runs folds."""
    return [f"{pipeline_name}.checkpoints", "params:jobs", "params:dask"]


def create_parentage_node(output: str = "parentage") -> Node:
    """Return the node that combines the pedigree, the hybrids and their settings into the dataset `output`."""
    inputs = ["pedigree", "hybrids", "params:pedigree_inbred", "params:all_hybrids", "params:reading"]
    return Node(Parentage.from_inputs, inputs, output, name="collect_parentage", tags="qc")
