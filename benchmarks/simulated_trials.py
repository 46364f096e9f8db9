"""Simulated field trials of five designs, and a dense one-stage REML fit of the model that generated them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve

from fieldcast.data.genotypes import Genotypes
from fieldcast.data.markers import Markers
from fieldcast.data.phenotypes import ANNOTATION_COLUMNS, DESIGN_COLUMNS, KEY_COLUMNS, Phenotypes
from fieldcast.data.simulation import simulate

_FAMILY_COUNT, _FAMILY_SIZE = 8, 15
_LINE_COUNT = _FAMILY_COUNT * _FAMILY_SIZE
_CHECKS = np.arange(4) * 2 * _FAMILY_SIZE
_ENTRIES = np.setdiff1d(np.arange(_LINE_COUNT), _CHECKS)
# Variances, with an error variance of 1: of the marker effects, the line's own effect, and the interaction.
_KINSHIP_VARIANCE, _LINE_VARIANCE, _INTERACTION_VARIANCE = 0.7, 0.15, 0.15
_DESIGN_SDS = {"trial": 1.5, "replicate": 0.5, "block": 0.8, "row": 0.6, "column": 0.6}


@dataclass(frozen=True, eq=False)
class SimulatedTrial:
    """The inputs of fieldcast, and the truth.

    Attributes:
        genotypes: The markers.
        phenotypes: The plots, with the trait `yield`. The keys have a `line_index` into `genotypes`.
        kinship: The covariance of the marker effects, with a mean diagonal of 1.
        true_values: lines × sorted environments: the genetic value plus the environment's mean over its plots.
    """

    genotypes: Genotypes
    phenotypes: Phenotypes
    kinship: np.ndarray
    true_values: np.ndarray


def _arrange_replicates(rng: np.random.Generator, lines: np.ndarray) -> pd.DataFrame:
    plots = np.arange(2 * len(lines))
    order = np.concatenate([rng.permutation(lines), rng.permutation(lines)])
    return pd.DataFrame({"line_index": order, "replicate": plots // len(lines), "block": plots % len(lines) // 10})


def _arrange_blocks(groups: list[np.ndarray], checks: np.ndarray) -> pd.DataFrame:
    return pd.concat(pd.DataFrame({"line_index": [*checks, *group], "block": i}) for i, group in enumerate(groups))


def _arrange_grid(order: np.ndarray) -> pd.DataFrame:
    rows, columns = np.divmod(np.arange(len(order)), 12)
    return pd.DataFrame({"line_index": order, "row": rows, "column": columns})


def _plan_stages(rng: np.random.Generator, first_scores: np.ndarray) -> list[pd.DataFrame]:
    """Two trials of four families each, linked by the checks, and then the best quarter in two replicated trials."""
    trials = [_arrange_blocks([half], _CHECKS).assign(trial=i) for i, half in enumerate(np.array_split(_ENTRIES, 2))]
    advanced = np.union1d(np.argsort(-first_scores)[: _LINE_COUNT // 4], _CHECKS)
    return [pd.concat(trials).drop(columns="block"), *(_arrange_replicates(rng, advanced) for _ in range(2))]


# Each returns the plots of each environment, given the lines' design-free results in the first environment.
DESIGNS: dict[str, Callable[[np.random.Generator, np.ndarray], list[pd.DataFrame]]] = {
    "replicated": lambda rng, _: [_arrange_replicates(rng, np.arange(_LINE_COUNT))],
    "augmented": lambda rng, _: [
        _arrange_blocks(np.array_split(rng.permutation(_ENTRIES), 8), _CHECKS[:3]) for _ in range(2)
    ],
    "p-rep": lambda rng, _: [
        _arrange_grid(rng.permutation([*range(_LINE_COUNT), *repeated]))
        for repeated in rng.permutation(_LINE_COUNT)[:48].reshape(2, 24)
    ],
    "unreplicated": lambda rng, _: [_arrange_grid(rng.permutation(_LINE_COUNT)) for _ in range(2)],
    "multi-stage": _plan_stages,
}


def simulate_trial(design: str, seed: int, field_scale: float = 1.0) -> SimulatedTrial:
    """Simulate one of `DESIGNS`. `field_scale` multiplies the design effects, so 0 gives a uniform field."""
    rng = np.random.default_rng([seed, list(DESIGNS).index(design)])
    programme = simulate(families=_FAMILY_COUNT, family_size=_FAMILY_SIZE, traits=1, missing_calls=0, seed=seed)
    genotypes = programme.genotypes
    features = Markers.from_genotypes(genotypes).centre_dosages(np.arange(_LINE_COUNT)).astype(float)
    features /= np.sqrt(np.sum(features**2) / _LINE_COUNT)
    marker_values = features @ rng.normal(size=(features.shape[1], 4))
    main = np.sqrt(_KINSHIP_VARIANCE) * marker_values[:, 0] + np.sqrt(_LINE_VARIANCE) * rng.normal(size=_LINE_COUNT)
    true_values = main[:, None] + np.sqrt(_INTERACTION_VARIANCE) * marker_values[:, 1:]
    first_errors = rng.normal(size=_LINE_COUNT)

    fields = DESIGNS[design](rng, true_values[:, 0] + first_errors)
    for index, plots in enumerate(fields):
        lines, effects = plots["line_index"].to_numpy(), np.full(len(plots), 20.0 + index)
        for name, levels in _encode_factors(plots).items():
            effects += field_scale * _DESIGN_SDS[name] * rng.normal(size=levels.max() + 1)[levels]
        is_first = (index == 0) & ~plots["line_index"].duplicated().to_numpy()
        errors = np.where(is_first, first_errors[lines], rng.normal(size=len(plots)))
        labels = plots.filter(DESIGN_COLUMNS).astype("str")
        fields[index] = labels.assign(
            line_index=lines, environment=f"E{index}", value=effects + true_values[lines, index] + errors
        )
        true_values[:, index] += effects.mean()
    plots = pd.concat(fields, ignore_index=True)
    names = genotypes.lines[plots["line_index"]]
    keys = plots.assign(line=names, family=names.str[:3], source="simulated phenotypes")
    keys = keys.reindex(columns=[*KEY_COLUMNS, *DESIGN_COLUMNS, *ANNOTATION_COLUMNS, "source"]).astype("str").fillna("")
    phenotypes = Phenotypes(keys.assign(line_index=plots["line_index"]), pd.DataFrame({"yield": plots["value"]}))
    return SimulatedTrial(genotypes, phenotypes, features @ features.T, true_values[:, : len(fields)])


def _encode_factors(plots: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return the levels of each design column of one environment's `plots`, with blocks nested in replicates."""
    return {
        name: plots.groupby(list(plots.filter(["replicate", name] if name == "block" else [name]))).ngroup().to_numpy()
        for name in plots.filter(DESIGN_COLUMNS)
        if (plots[name] != "").any()
    }


def predict_one_stage(trial: SimulatedTrial) -> np.ndarray:
    """Return the BLUPs, lines × environments, of the true model with its variances estimated by dense REML."""
    keys, values = trial.phenotypes.keys, trial.phenotypes.values["yield"].to_numpy()
    lines, environments = keys["line_index"].to_numpy(), pd.factorize(keys["environment"], sort=True)[0]
    is_same_environment, kinship = environments[:, None] == environments, trial.kinship[np.ix_(lines, lines)]
    kernels = [kinship, (lines[:, None] == lines) * 1.0, kinship * is_same_environment, np.eye(len(values))]
    for name in DESIGN_COLUMNS:
        if (has_label := (keys[name] != "").to_numpy()).any():
            levels = _encode_factors(keys)[name]
            kernels.append((levels[:, None] == levels) * is_same_environment * np.outer(has_label, has_label) * 1.0)
    variances, weights = fit_dense_reml(values, np.eye(environments.max() + 1)[environments], np.array(kernels))
    sums = np.zeros(trial.true_values.shape)
    np.add.at(sums, (lines, environments), weights)
    main = (variances[0] * trial.kinship + variances[1] * np.eye(len(sums))) @ sums.sum(axis=1)
    return main[:, None] + variances[2] * trial.kinship @ sums


def fit_dense_reml(values: np.ndarray, fixed: np.ndarray, kernels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances of `kernels` and P · `values`, by the minorise-maximise algorithm (Zhou et al. 2019)."""
    variances = np.full(len(kernels), values.var() / len(kernels))
    for _ in range(300):
        precision = cho_solve(cho_factor(np.tensordot(variances, kernels, 1)), np.eye(len(values)))
        weighted = precision @ fixed
        projection = precision - weighted @ np.linalg.solve(fixed.T @ weighted, weighted.T)
        weights = projection @ values
        # The algorithm's ratio is squared, which doubles its step and keeps its fixed points.
        updated = variances * (kernels @ weights @ weights) / np.tensordot(kernels, projection, 2)
        if np.abs(updated - variances).max() < 1e-4 * variances.sum():
            break
        variances = updated
    return variances, weights
