"""Nodes that describe environments, for ingestion and for saved models."""

import pandas as pd
from kedro.pipeline import Node

from fieldcast.data.phenotypes import Phenotypes
from fieldcast.preprocessing.environments.descriptions import Descriptions, combine_descriptions, describe_trials


def create_weather_node(output_name: str) -> Node:
    """Create the node that adds summaries of the weather to the environment table, as the dataset `output_name`."""
    inputs = ["environments", "weather", "params:weather_days"]
    return Node(combine_descriptions, inputs, output_name, name="summarise_weather", tags="features")


def describe_environments(
    environments: pd.DataFrame, plots: Phenotypes, descriptions: Descriptions
) -> tuple[pd.DataFrame, Descriptions, pd.DataFrame]:
    """Return the table of the `environments` with data, the other `descriptions`, and the first as a result table."""
    described, others = describe_trials(environments, plots.keys, descriptions)
    return described, others, described.rename_axis("environment").reset_index()
