"""Simulated kernels and programmes, and dense formulas, for the tests of the mixed models."""

from dataclasses import replace

import numpy as np
import pandas as pd
from simulated import get_true_values, ingest_simulation

from fieldcast.cache import ComputationCache
from fieldcast.data.simulation import simulate
from fieldcast.estimators.base import create_training_data
from fieldcast.models.base import FitContext
from fieldcast.models.registry import MODELS


def simulate_kernel(rng, line_count, marker_count):
    markers = rng.normal(size=(line_count, marker_count)) * np.geomspace(1, 0.2, marker_count)
    markers -= markers.mean(axis=0)
    return (markers @ markers.T / np.mean(np.sum(markers**2, axis=1))).astype(np.float32)


def draw_genetic_values(rng, kernel, covariance):
    """Return lines × environments with the covariance `kernel` ⊗ `covariance`."""
    values, vectors = np.linalg.eigh(kernel.astype(float))
    effects = rng.multivariate_normal(np.zeros(len(covariance)), covariance, len(kernel))
    return vectors * np.sqrt(values.clip(0)) @ effects


def compute_projection(covariance, response_indices):
    """Return P, the inverse of the records' `covariance` with each response's mean projected out."""
    precision, indicators = np.linalg.inv(covariance), np.eye(response_indices.max() + 1)[response_indices]
    weighted = precision @ indicators
    return precision - weighted @ np.linalg.solve(indicators.T @ weighted, weighted.T)


def simulate_programme(seed, **sizes):
    """Return the population, and the observed and true yields as lines × environments."""
    simulation = simulate(**{"families": 8, "family_size": 40, "markers": 500, "traits": 1} | sizes, seed=seed)
    dataset = ingest_simulation(simulation)
    return dataset.population, dataset.observations.values, get_true_values(simulation, dataset)


def fit_table(population, values, model_name="Auto", error_variances=None, environments=None, draw_count=100):
    data = create_training_data(population, values, pd.Index([f"E{index}" for index in range(values.shape[1])]))
    data = replace(data, observations=replace(data.observations, error_variances=error_variances))
    if environments is not None:
        data = replace(data, environments=environments.set_axis(data.environments.index))
    return MODELS[model_name].fit(data, FitContext(draw_count=draw_count, prediction_mask=np.isnan(values)))


def predict_all_lines(fitted, population):
    return fitted.predict(population.select(), ComputationCache())


def predict_table(population, values, model_name="Auto", **options):
    return predict_all_lines(fit_table(population, values, model_name, **options), population)


def compute_accuracy(predicted, truth, mask=None):
    """Return the mean over environments of the correlation in the cells of `mask`."""
    columns = zip(predicted.T, truth.T, (np.isfinite(truth) if mask is None else mask).T, strict=True)
    return np.mean([np.corrcoef(first[rows], second[rows])[0, 1] for first, second, rows in columns if rows.any()])


def hold_out(values, fraction=0.5, seed=0):
    holdout_mask = np.random.default_rng(seed).random(values.shape) < fraction
    return np.where(holdout_mask, np.nan, values), holdout_mask
