"""The extension of a saved model to environments that it was not trained for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.errors import InputError
from fieldcast.models.artifact import ModelArtifact
from fieldcast.models.base import FittedModel
from fieldcast.models.fitted_kernel import FittedKernelModel
from fieldcast.models.fitted_multi_trait import FittedMultiTraitModel
from fieldcast.preprocessing.environments.future import append_new_environments


def add_new_environments(model: ModelArtifact, names: Sequence[str], descriptions: pd.DataFrame) -> ModelArtifact:
    """Return a `model` that also predicts the environments `names`, which `descriptions` may describe.

    Raises:
        InputError: One of `names` has data, or the model has no covariance between environments.
    """
    if not names:
        return model
    has_data = np.any([fit.response_has_data for fit in model.fits.values()], axis=0)
    is_named = model.environments.index.isin(names)
    if len(measured := model.environments.index[is_named & has_data]):
        raise InputError(f"predict.new_environments names {measured[0]!r}, which has data. Leave it out.")
    # A row that was new in training retains its description, unless `descriptions` replaces it.
    stored = model.environments[is_named & ~model.environments.index.isin(descriptions.index)]
    environments = append_new_environments(model.environments[~is_named], names, pd.concat([descriptions, stored]))
    fits: dict[str, FittedModel] = {}
    for trait, fit in model.fits.items():
        if not isinstance(fit, FittedKernelModel | FittedMultiTraitModel):
            raise InputError(
                f"A saved {model.name} model takes no new environments. Leave predict.new_environments out, or train "
                "again without --from-model."
            )
        fits[trait] = fit.extend_environments(environments)
    return replace(model, fits=fits, environments=environments)
