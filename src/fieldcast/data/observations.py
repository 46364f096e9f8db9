"""Line means as a table of lines × responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Observations:
    """The values that models are fitted to.

    Attributes:
        responses: The (trait, environment) of each column.
        values: lines × responses, NaN where missing.
        error_variances: The error variance of each value as a mean of plots, NaN or None where unknown.
    """

    responses: pd.MultiIndex
    values: np.ndarray
    error_variances: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.values.shape[1:] != (len(self.responses),):
            raise ValueError(f"values has shape {self.values.shape}, but there are {len(self.responses)} responses.")
        if self.error_variances is not None and self.error_variances.shape != self.values.shape:
            raise ValueError(f"error_variances has shape {self.error_variances.shape}, not {self.values.shape}.")

    @cached_property
    def observed_mask(self) -> np.ndarray:
        """lines × responses, True where there is a value."""
        return np.isfinite(self.values)

    @cached_property
    def line_has_data(self) -> np.ndarray:
        """A mask of the lines that have a value."""
        return self.observed_mask.any(axis=1)

    @cached_property
    def response_has_data(self) -> np.ndarray:
        """A mask of the responses that have a value."""
        return self.observed_mask.any(axis=0)

    @property
    def observed_line_indices(self) -> np.ndarray:
        """The indices of the lines that have a value."""
        return np.flatnonzero(self.line_has_data)

    @property
    def observed_response_indices(self) -> np.ndarray:
        """The indices of the responses that have a value."""
        return np.flatnonzero(self.response_has_data)

    def mask_lines(self, line_mask: np.ndarray) -> Observations:
        """Return observations in which only the lines in `line_mask` have values."""
        if line_mask.all():
            return self
        return Observations(self.responses, np.where(line_mask[:, None], self.values, np.nan), self.error_variances)

    def select_responses(self, selection: slice | np.ndarray) -> Observations:
        """Return the columns at `selection`: a view for a slice, and a copy for indices."""
        variances = None if self.error_variances is None else self.error_variances[:, selection]
        if variances is not None and not np.isfinite(variances).any():
            variances = None
        return Observations(self.responses[selection], self.values[:, selection], variances)


def create_responses(traits: Sequence[str], environments: pd.Index) -> pd.MultiIndex:
    """Return every pair of `traits` and `environments`, grouped by trait."""
    return pd.MultiIndex.from_product([list(traits), environments], names=["trait", "environment"])


def get_environments(responses: pd.MultiIndex) -> pd.Index:
    """Return the environment of each of `responses`."""
    return responses.get_level_values("environment").rename(None)
