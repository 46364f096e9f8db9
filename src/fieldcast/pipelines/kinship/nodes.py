"""Nodes that compute relationships."""

import numpy as np

from fieldcast.covariance.relationships import compute_dense_kinship
from fieldcast.data.dataset import BreedingDataset


def compute_kinship(dataset: BreedingDataset) -> np.ndarray:
    """Return VanRaden's kinship of the lines of `dataset`; see `compute_dense_kinship` for when it is empty."""
    return compute_dense_kinship(dataset.population)
