"""Candidates ranked by their mean over the target environments."""

from zlib import crc32

import numpy as np
import pandas as pd

from fieldcast.arrays import concatenate_with_key, subsample_evenly
from fieldcast.cache import ComputationCache
from fieldcast.config.predict import PredictOptions
from fieldcast.data.directions import get_sign
from fieldcast.data.population import PopulationSubset
from fieldcast.models.artifact import Candidates, ModelArtifact
from fieldcast.models.base import INTERVAL_Z_SCORE
from fieldcast.models.trait_correlations import get_correlation_matrix
from fieldcast.selection.criteria import find_named_lines, find_target_environments
from fieldcast.selection.merit import (
    IndexTerm,
    Merit,
    compute_correlated_index_merit,
    compute_trait_merit,
    estimate_top_probability,
)
from fieldcast.selection.observed import summarise_observations

INDEX = "selection index"
# This many tested lines give a genetic SD with a standard error of about 3%.
_MAX_SCALE_LINES = 500


def rank_candidates(model: ModelArtifact, candidates: Candidates, options: PredictOptions, seed: int) -> pd.DataFrame:
    """Return one row for each trait and candidate, in rank order. With weights, the index comes first.

    Args:
        model: The fits and the directions.
        candidates: The lines, including the checks.
        options: From `resolve_criteria`.
        seed: Of the draws behind `p_top_10`.
    """
    is_check = candidates.lines.names.isin(options.checks)
    is_ranked = ~is_check & find_named_lines("predict.candidates", options.candidates, candidates.lines)
    ranked, coefficients = candidates.lines[is_ranked], compute_index_coefficients(model, options)
    tables, observed, terms = {}, {}, []
    for trait, fit in model.fits.items():
        weights, sign = get_environment_weights(model, trait, options), get_sign(model.directions, trait)
        has_data = weights[fit.response_has_data].any()
        with_checks = compute_trait_merit(fit, candidates.lines, weights, candidates.cache)
        merit = with_checks.select_lines(is_ranked)
        check_mean = with_checks.value[is_check].mean() if is_check.any() and has_data else np.nan
        rng = np.random.default_rng([seed, crc32(trait.encode())])
        tables[trait] = _tabulate_merit(ranked, merit, sign, check_mean, rng)
        observed[trait] = summarise_observations(candidates, trait, weights > 0)
        if trait in coefficients:
            terms.append(IndexTerm(merit, *coefficients[trait]))
    if terms:
        genetic, residual = (
            get_correlation_matrix(model.trait_correlations, list(coefficients), column)
            for column in ("genetic_correlation", "residual_correlation")
        )
        tested_mask = np.array([model.is_tested(ranked.names, trait) for trait in coefficients])
        index = compute_correlated_index_merit(terms, genetic, residual, tested_mask)
        tables = {INDEX: _tabulate_merit(ranked, index, 1, np.nan, np.random.default_rng(seed))} | tables
        counts = pd.concat([observed[trait] for trait in coefficients]).groupby(level=0).max()
        observed[INDEX] = counts.assign(observed_mean=np.nan)
    tables = {
        trait: table.assign(tested=model.is_tested(pd.Index(table["line"]), trait)).join(observed[trait], on="line")
        for trait, table in tables.items()
    }
    return concatenate_with_key(tables, "trait")


def get_environment_weights(model: ModelArtifact, trait: str, options: PredictOptions) -> np.ndarray:
    """Return the weight of each response of `model` in a line's value for `trait`, given the target in `options`."""
    is_target = find_target_environments(model.environments, options.target)
    # Deviations and absolute values cannot be averaged, so environments with data take precedence.
    has_data = is_target & model.fits[trait].response_has_data
    is_averaged = has_data if has_data.any() else is_target
    return is_averaged / is_averaged.sum()


def compute_index_coefficients(model: ModelArtifact, options: PredictOptions) -> dict[str, tuple[float, float]]:
    """Return the centre and the signed weight per unit of each trait of `model` in the index of `options`.

    The tested lines set the scale, so that a line's index does not depend on the other candidates.
    """
    tested = model.reference.select(subsample_evenly(np.arange(len(model.reference)), _MAX_SCALE_LINES))
    coefficients, cache = {}, ComputationCache()
    for trait, fit in model.fits.items():
        if weight := options.weights.get(trait) or options.weights_per_unit.get(trait):
            merit = compute_trait_merit(fit, tested, get_environment_weights(model, trait, options), cache)
            if trait in options.weights:
                weight = weight / merit.genetic_sd if np.ptp(merit.value) else 0.0
            coefficients[trait] = float(merit.value.mean()), get_sign(model.directions, trait) * weight
    return coefficients


def _tabulate_merit(
    lines: PopulationSubset, merit: Merit, sign: int, check_mean: float, rng: np.random.Generator
) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "line": lines.names,
            "family": lines.families,
            "value": merit.value,
            "sd": merit.sd,
            "lower": merit.value - INTERVAL_Z_SCORE * merit.sd,
            "upper": merit.value + INTERVAL_Z_SCORE * merit.sd,
            "reliability": merit.reliability,
            "reliability_within_family": merit.reliability_within_family,
            "p_top_10": estimate_top_probability(merit, sign, rng),
            "percent_of_checks": 100 * merit.value / check_mean if check_mean > 0 else np.nan,
        }
    ).sort_values(["value", "line"], ascending=[sign < 0, True])
    ranks_in_family = (table.groupby("family").cumcount() + 1).astype("Int64")
    table.insert(0, "rank", np.arange(len(table)) + 1)
    table.insert(3, "rank_in_family", ranks_in_family.where(table["family"] != ""))
    return table
