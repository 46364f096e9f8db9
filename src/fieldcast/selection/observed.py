"""What was observed of each line, beside its predictions."""

import numpy as np
import pandas as pd

from fieldcast.models.artifact import Candidates


def summarise_observations(candidates: Candidates, trait: str, environment_mask: np.ndarray) -> pd.DataFrame:
    """Return `observed_mean`, `plot_count` and `environment_count`, indexed by line.

    The mean is that of a line's means in its environments, whose own means are not subtracted. All are missing for a
    saved model, which stores no phenotypes.

    Args:
        candidates: The lines.
        trait: The trait.
        environment_mask: The model's environments to include.
    """
    table = pd.DataFrame(np.nan, candidates.lines.names, ["observed_mean", "plot_count", "environment_count"])
    if trait in candidates.observed:
        # New environments follow those of the training data.
        cells = np.ix_(candidates.lines.indices, environment_mask[: candidates.observed[trait].shape[1]])
        values = pd.DataFrame(candidates.observed[trait][cells], table.index)
        table["observed_mean"], table["environment_count"] = values.mean(axis=1), values.count(axis=1)
        table["plot_count"] = candidates.plot_counts[trait][cells].sum(axis=1)
    return table.astype({"plot_count": "Int64", "environment_count": "Int64"})
