"""Validation of the selection criteria against the data."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from fieldcast.config.predict import PredictOptions
from fieldcast.data.directions import match_trait_names
from fieldcast.data.population import PopulationSubset
from fieldcast.errors import InputError, quote_names, require_known

# The settings under `predict` that are keyed by trait.
TRAIT_KEYS = ("weights", "weights_per_unit", "thresholds")


def resolve_criteria(
    options: PredictOptions, has_data: Mapping[str, np.ndarray], lines: PopulationSubset, environments: pd.DataFrame
) -> PredictOptions:
    """Validate `options`, and return them with trait names in the data's letter case.

    Args:
        options: The settings.
        has_data: For each trait, a mask of the `environments` in which it has values.
        lines: The lines to predict.
        environments: `region`, indexed by name.
    """
    by_trait = {}
    for key in TRAIT_KEYS:
        values = getattr(options, key)
        traits = match_trait_names(f"predict.{key}", values, has_data)
        by_trait[key] = {traits[name]: value for name, value in values.items()}
        if len(by_trait[key]) < len(values):
            raise InputError(f"predict.{key} names a trait twice, in {quote_names(values, 12)}. Remove one.")
    options = options.model_copy(update=by_trait)
    if both := options.weights.keys() & options.weights_per_unit.keys():
        raise InputError(f"{min(both)!r} is in both predict.weights and predict.weights_per_unit. Remove one.")
    require_known("predict.checks", "line", options.checks, lines.names)
    is_named = find_named_lines("predict.candidates", options.candidates, lines)
    targets = [*environments.index, *options.new_environments, *sorted(set(environments["region"]) - {""})]
    require_known("predict.target", "environment or region", options.target, targets)
    if lines.names[is_named].isin(options.checks).all():
        raise InputError(f"predict.checks names every line ({quote_names(options.checks)}), which leaves no candidate.")
    for trait in options.thresholds:
        if not (find_target_environments(environments, options.target) & has_data[trait]).any():
            raise InputError(
                f"predict.thresholds limits {trait!r}, which has no data in the target {quote_names(options.target)}. "
                "Its predictions there are deviations from an unknown mean. Add an environment with data for it to "
                "predict.target, or remove the threshold."
            )
    return options


def restrict_criteria(options: PredictOptions, traits: Collection[str]) -> PredictOptions:
    """Return `options` without the weights and thresholds of other traits than `traits`."""
    folded = {trait.casefold() for trait in traits}
    return options.model_copy(
        update={
            key: {name: value for name, value in getattr(options, key).items() if name.casefold() in folded}
            for key in TRAIT_KEYS
        }
    )


def find_named_lines(setting: str, names: Collection[str], lines: PopulationSubset) -> np.ndarray:
    """Return a mask of the `lines` that `names` include, directly or by family. Empty `names` include all.

    Raises:
        InputError: A name is unknown. The message names `setting`.
    """
    if not names:
        return np.ones(len(lines), dtype=bool)
    families = pd.Index(lines.families)
    require_known(setting, "line or family", names, [*lines.names, *families.unique()])
    return lines.names.isin(names) | families.isin(names)


def find_target_environments(environments: pd.DataFrame, target: Collection[str]) -> np.ndarray:
    """Return a mask of the `environments` that `target` names, directly or by region. An empty target names all."""
    return (environments.index.isin(target) | environments["region"].isin(target)).to_numpy() | (not target)
