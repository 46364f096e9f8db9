"""Forward validation: a year is predicted from the years before it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.environments import find_earlier_years, get_year_key
from fieldcast.evaluation.splits import Split


def list_forward_years(environments: pd.DataFrame, measured_indices: np.ndarray) -> list[str]:
    """Return the years of the `environments` at `measured_indices` that follow another of them, ascending."""
    years = environments["year"].iloc[measured_indices]
    return [
        year
        for year in sorted(set(years), key=lambda year: (get_year_key(year), year))
        if find_earlier_years(years, year).any()
    ]


def create_forward_split(
    dataset: BreedingDataset,
    trait: str,
    environment_indices: np.ndarray,
    labels: Mapping[str, object],
    use_observed_weather: bool = False,
) -> Split:
    """Create the split that holds out and scores every value in some environments of one year.

    Args:
        dataset: The complete data.
        trait: The trait.
        environment_indices: The environments to predict.
        labels: As in `Split`.
        use_observed_weather: Whether the fit gets those environments' own covariates, and not their sites' history.
    """
    lines, columns = np.nonzero(dataset.observations_by_trait[trait].observed_mask[:, environment_indices])
    cells, future_indices = (lines, environment_indices[columns]), None if use_observed_weather else environment_indices
    return Split(trait, cells, labels=labels, holdout_cells=cells, future_environment_indices=future_indices)


def find_forward_environments(environments: pd.DataFrame, test_indices: np.ndarray) -> np.ndarray:
    """Return a mask of the `environments` at `test_indices`, which share a year, and those known to precede them."""
    is_earlier = find_earlier_years(environments["year"], environments["year"].iloc[test_indices[0]])
    return is_earlier | np.isin(np.arange(len(environments)), test_indices)


def align_environment_means(predictions: pd.DataFrame, split_columns: list[str]) -> pd.DataFrame:
    """Shift `predictions` and their intervals to each environment's observed mean, so that deviations are scored.

    `split_columns` identify a fit. The result depends on held-out values, and is only for scoring.
    """
    groups = [predictions[name] for name in [*split_columns, "environment"]]
    shift = (predictions["observed"] - predictions["predicted"]).groupby(groups).transform("mean")
    return predictions.assign(**{name: predictions[name] + shift for name in ("predicted", "lower", "upper")})
