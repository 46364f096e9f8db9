"""The table of named models."""

from collections.abc import Iterable, Sequence

import numpy as np

from fieldcast.data.population import Population
from fieldcast.errors import InputError, format_suggestion
from fieldcast.models.auto import Auto
from fieldcast.models.base import Model
from fieldcast.models.fitted_linear import TrainingMean
from fieldcast.models.gblup import BayesianGblup
from fieldcast.models.penalised import PenalisedRegression

MODELS: dict[str, Model] = {
    "Mean": TrainingMean(),
    "Ridge": PenalisedRegression(0.0),
    "Lasso": PenalisedRegression(1.0),
    "ENet": PenalisedRegression(0.5),
    "WRidge": PenalisedRegression(0.0, discriminator_l1_ratio=1.0),
    "WLasso": PenalisedRegression(1.0, discriminator_l1_ratio=1.0),
    "WENet": PenalisedRegression(0.5, discriminator_l1_ratio=1.0),
    "WRidge_authors": PenalisedRegression(0.0, discriminator_l1_ratio=0.0),
    "WLasso_authors": PenalisedRegression(0.0, discriminator_l1_ratio=1.0),
    "WENet_authors": PenalisedRegression(0.0, discriminator_l1_ratio=0.5),
    "GBLUP": BayesianGblup(),
    "GBLUP_Ad": BayesianGblup(is_enriched=True),
    "Auto": Auto(),
}


def resolve_model_name(name: str) -> str:
    """Return the key of `MODELS` that equals `name`, ignoring letter case."""
    for key in MODELS:
        if key.casefold() == name.casefold():
            return key
    raise InputError(
        f"There is no model {name!r}.{format_suggestion(name, MODELS)} The models are {', '.join(MODELS)}."
    )


def get_weighted_model(name: str) -> PenalisedRegression | None:
    """Return the model `name` if it has a discriminator."""
    model = MODELS.get(name)
    return model if isinstance(model, PenalisedRegression) and model.is_weighted else None


def get_unweighted_model_name(name: str) -> str | None:
    """Return the model that the mismatch paper compares the weighted model `name` with, or None for any other."""
    return name.removeprefix("W").removesuffix("_authors") if get_weighted_model(name) else None


def require_relationships(population: Population) -> None:
    """Raise an `InputError` if the kinship of `population` is zero."""
    if not population.kinship.diagonal.any():
        raise InputError("No marker passed QC. Lower qc.maf or raise qc.max_missing, or check the genotype file.")


def find_scored_lines(model_names: Iterable[str], population: Population) -> np.ndarray:
    """Return a mask of the lines of `population` that all of `model_names` can predict without their own records."""
    masks = [MODELS[name].get_usable_mask(population) for name in model_names]
    return np.logical_and.reduce([population.is_related, *masks])


def select_models(names: Sequence[str], default_names: Sequence[str], population: Population) -> list[str]:
    """Return `names`, or if it is empty, those of `default_names` whose inputs `population` has."""
    require_relationships(population)
    usable = [name for name in names or default_names if population.markers or not MODELS[name].needs_markers]
    for name in names:
        if name not in usable:
            raise InputError(
                f"{name} needs markers that pass QC. Give them with --genotypes FILE, or choose Auto or GBLUP."
            )
    return list(dict.fromkeys(usable))
