"""What the ingestion report says about the environment table and the weather."""

import pandas as pd

from fieldcast.data.environments import get_covariates
from fieldcast.preprocessing.environments.descriptions import Descriptions
from fieldcast.reporting.page import format_count


def summarise_descriptions(environments: pd.DataFrame, descriptions: Descriptions) -> list[str]:
    """Return sentences on the `environments` with phenotypes, and the notices of `descriptions`, if files gave any."""
    if not descriptions.source:
        return []
    locations, covariates = set(environments["location"]) - {""}, get_covariates(environments)
    summary = (
        f"The environments are at {format_count(len(locations), 'location')}; {environments['latitude'].count():,} "
        f"have coordinates, and {covariates.notna().any(axis=1).sum():,} have values of "
        f"{format_count(covariates.shape[1], 'covariate')}: see environments.csv."
    )
    return [summary, *descriptions.notices] if len(environments) else descriptions.notices
