"""Prediction from a saved model in plain Python, without Kedro or MLflow."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from fieldcast.config.columns import DEFAULT_COLUMN_OPTIONS
from fieldcast.config.reading import ReaderOptions
from fieldcast.covariance.populations import get_genotyped_relationship
from fieldcast.data.genotypes import Genotypes
from fieldcast.data.kinship import Kinship
from fieldcast.errors import InputError
from fieldcast.io.genotypes import read_genotypes
from fieldcast.io.genotypes.table import create_genotypes
from fieldcast.io.kinship import create_kinship, read_kinship
from fieldcast.io.model_storage import load_model
from fieldcast.models.artifact import ModelArtifact

_FRAME_SOURCE = "DataFrame"


def predict(model: ModelArtifact | Path | str, lines: pd.DataFrame | Path | str, **reading: Any) -> pd.DataFrame:
    """Predict every line in every environment.

    Args:
        model: A loaded model, or the directory of a saved one.
        lines: A genotype file, or a table with a column for each marker and the line names as its index
            or in a column. For a model that was trained from a kinship, a kinship file or table.
        **reading: The `reading` settings, such as `ploidy=4`.

    Returns:
        The table of `predictions.csv`.

    Raises:
        InputError: `lines` is invalid, or does not match the model.
    """
    model = model if isinstance(model, ModelArtifact) else load_model(model)
    if get_genotyped_relationship(model.reference) is None:
        raise InputError(
            'This model was trained from a pedigree alone. Call fieldcast.run("predict", from_model=..., pedigree=...).'
        )
    if model.reference.markers:
        return model.predict(_load_genotypes(lines, reading))
    try:
        return model.predict(_load_kinship(lines, ReaderOptions(**reading)))
    except InputError as error:
        raise InputError(
            f"{error} This model was trained from a kinship, so new lines need a kinship that includes them."
        ) from None


def _load_genotypes(lines: pd.DataFrame | Path | str, reading: dict[str, Any]) -> Genotypes:
    if not isinstance(lines, pd.DataFrame):
        return read_genotypes(Path(lines), reading=ReaderOptions(**reading))
    options = ReaderOptions.model_validate({"orientation": "lines_in_rows"} | reading)
    index_name = "line" if _has_names_in_index(lines) else None
    genotypes = create_genotypes(lines, _FRAME_SOURCE, DEFAULT_COLUMN_OPTIONS, options, index_name)
    return replace(genotypes, notes=genotypes.notes | {"counted_allele": options.counted_allele})


def _load_kinship(lines: pd.DataFrame | Path | str, reading: ReaderOptions) -> Kinship:
    if not isinstance(lines, pd.DataFrame):
        return read_kinship(Path(lines), reading)
    has_name_column = not _has_names_in_index(lines) and lines.shape[1] > len(lines)
    return create_kinship(lines.set_index(lines.columns[0]) if has_name_column else lines, _FRAME_SOURCE)


def _has_names_in_index(lines: pd.DataFrame) -> bool:
    """An unnamed integer index next to a column of text holds row numbers, such as those that filtering leaves."""
    if lines.index.name is not None or not pd.api.types.is_integer_dtype(lines.index):
        return True
    return not isinstance(lines.index, pd.RangeIndex) and lines.select_dtypes(exclude="number").empty
