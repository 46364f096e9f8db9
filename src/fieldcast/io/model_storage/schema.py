"""The current format of a saved model.

Every stored key is a string literal in this package, in a fitted model's `get_state` or in a kernel's `get_parameters`.
A change to one of them needs a new `FORMAT_VERSION` and an entry in `migrations.MIGRATIONS`.
"""

import pandas as pd

from fieldcast.data.observations import create_responses
from fieldcast.data.population import Population
from fieldcast.io.model_storage.reference import decode_reference, encode_reference
from fieldcast.io.model_storage.tables import decode_table, encode_table
from fieldcast.models import fitted_multi_trait, registry  # noqa: F401  These register the fitted types and kernels.
from fieldcast.models.artifact import ModelArtifact
from fieldcast.models.base import FitSummary, FittedModel, ModelState

FORMAT_VERSION = 2


def encode_artifact(model: ModelArtifact) -> ModelState:
    """Convert `model` to JSON values and plain arrays. The arrays of fit i have the prefix `fit{i}.`."""
    reference = encode_reference(model.reference)
    fits, arrays = [], dict(reference.arrays)
    for index, (trait, fit) in enumerate(model.fits.items()):
        state = _encode_fit(fit)
        fits.append({"trait": trait, "tested_lines": model.tested_lines[trait].tolist(), **state.metadata})
        arrays |= {f"fit{index}.{key}": array for key, array in state.arrays.items()}
    metadata = {
        "reference": reference.metadata,
        "lines": encode_table(model.lines),
        "environments": encode_table(model.environments),
        "accuracy": encode_table(model.accuracy),
        "trait_correlations": encode_table(model.trait_correlations),
        "directions": model.directions,
        "fits": fits,
    }
    return ModelState(metadata, arrays)


def decode_artifact(model_name: str, state: ModelState) -> ModelArtifact:
    """Restore the model `model_name` from the result of `encode_artifact`."""
    metadata = state.metadata
    reference = decode_reference(ModelState(metadata["reference"], state.arrays))
    environments, fits = decode_table(metadata["environments"]), {}
    for index, fit in enumerate(metadata["fits"]):
        prefix = f"fit{index}."
        arrays = {key.removeprefix(prefix): array for key, array in state.arrays.items() if key.startswith(prefix)}
        responses = create_responses([fit["trait"]], environments.index)
        fits[fit["trait"]] = _decode_fit(ModelState(fit, arrays), reference, responses)
    lines, accuracy = decode_table(metadata["lines"]), decode_table(metadata["accuracy"])
    tested_lines = {fit["trait"]: pd.Index(fit["tested_lines"], dtype="str") for fit in metadata["fits"]}
    directions, correlations = metadata["directions"], decode_table(metadata["trait_correlations"])
    return ModelArtifact(
        model_name, fits, reference, lines, environments, accuracy, directions, tested_lines, correlations
    )


def _encode_fit(fit: FittedModel) -> ModelState:
    state = fit.get_state()
    metadata = {
        "type": fit.type_name,
        "converged": fit.summary.converged,
        "parameters": fit.summary.parameters,
        "tables": {name: encode_table(table) for name, table in fit.summary.tables.items()},
    }
    arrays = {"response_has_data": fit.response_has_data, "means": fit.means}
    return ModelState(metadata | state.metadata, arrays | state.arrays)


def _decode_fit(state: ModelState, reference: Population, responses: pd.MultiIndex) -> FittedModel:
    metadata = state.metadata
    tables = {name: decode_table(table) for name, table in metadata["tables"].items()}
    return FittedModel.types[metadata["type"]].from_state(
        state,
        reference,
        responses=responses,
        response_has_data=state.arrays["response_has_data"],
        means=state.arrays["means"],
        summary=FitSummary(metadata["converged"], metadata["parameters"], tables),
    )
