"""The top-level options model, which holds every setting with its default and description."""

from typing import Annotated

from pydantic import (
    AliasChoices,
    BeforeValidator,
    Field,
    PositiveInt,
    WrapSerializer,
)

from fieldcast.config.base import File, Names, OptionsModel
from fieldcast.config.columns import ColumnOptions, PhenotypeFile
from fieldcast.config.cross import CrossOptions
from fieldcast.config.design import DesignOptions
from fieldcast.config.exclude import ExcludeOptions, ScreeningOptions
from fieldcast.config.execution import DaskOptions
from fieldcast.config.layout import LayoutOptions
from fieldcast.config.mismatch import MismatchOptions
from fieldcast.config.predict import PredictOptions
from fieldcast.config.qc import QcOptions
from fieldcast.config.reading import ReaderOptions
from fieldcast.config.sparse_testing import SparseTestingOptions
from fieldcast.locations import DEFAULT_OUTPUT

# Unlike a list of names, a list of files is never split at commas.
_ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
_AS_RECORD = BeforeValidator(lambda value: value if isinstance(value, dict | PhenotypeFile) else {"path": str(value)})
_SINGLE_AS_SCALAR = WrapSerializer(
    lambda value, serialize: serialize(value)[0] if len(value) == 1 else serialize(value)
)


# Each setting that names input files, and the catalog dataset that reads them.
INPUT_DATASETS = {
    "genotypes": "genotypes",
    "kinship": "kinships",
    "phenotypes": "phenotypes",
    "pedigree": "pedigree",
    "hybrids": "hybrids",
    "environments": "environments",
    "weather": "weather",
    "synonyms": "synonyms",
    "map": "genetic_map",
    "from_model": "saved_model",
}
# These settings determine where and how fast a run executes, and do not affect its results.
EXECUTION_KEYS = ("output", "jobs", "dask")


class Settings(OptionsModel):
    genotypes: Annotated[tuple[File, ...], _ONE_OR_MORE, _SINGLE_AS_SCALAR] = Field(
        default=(), description="Marker files. Several are merged."
    )
    kinship: Annotated[tuple[File, ...], _ONE_OR_MORE] = Field(
        default=(), description="Kinship files. They replace the markers' kinship."
    )
    phenotypes: Annotated[tuple[Annotated[PhenotypeFile, _AS_RECORD], ...], _ONE_OR_MORE] = Field(
        default=(), description="Phenotype files, each a path, a glob or `{path, year, region}`."
    )
    pedigree: File | None = Field(default=None, description="A table of `line`, `female` and `male`.")
    pedigree_inbred: bool | None = Field(
        default=None,
        description="Whether lines were made homozygous after the cross. Unset: as the markers show, or else false.",
    )
    hybrids: File | None = Field(default=None, description="`line`, `female` and `male` of F1 hybrids, tested or not.")
    all_hybrids: bool = Field(default=False, description="Add every combination of the hybrids' females and males.")
    environments: File | None = Field(
        default=None, description="Each environment's location, year, coordinates, planting date and covariates."
    )
    weather: File | None = Field(default=None, description="Daily weather: `environment`, `date` and the variables.")
    weather_days: int = Field(
        default=120, ge=30, le=720, description="Weather is summarised over this many days from planting."
    )
    synonyms: File | None = Field(default=None, description="A table with two names of a line on each row.")
    map: File | None = Field(default=None, description="A linkage map: `marker`, `chromosome`, `position_cm`.")
    from_model: File | None = Field(default=None, description="A saved model for `predict` or `cross` to use.")
    output: File = Field(default=DEFAULT_OUTPUT, description="Each pipeline writes a directory in it.")
    traits: Names = Field(
        default=(), validation_alias=AliasChoices("traits", "trait"), description="Unset: every trait found."
    )
    secondary_traits: Names = Field(default=(), description="Traits that inform the others, and are not ranked.")
    models: Names = Field(
        default=(),
        validation_alias=AliasChoices("models", "model"),
        description="Unset: the pipeline's defaults.",
    )
    lower_is_better: Names = Field(default=(), description="Traits whose best lines have the lowest values.")
    higher_is_better: Names = Field(default=(), description="Traits whose best lines have the highest values.")
    seed: int = Field(default=2024, ge=0, description="Fixes every random choice.")
    jobs: PositiveInt | None = Field(default=None, description="Worker processes. Unset: all cores.")
    columns: ColumnOptions = ColumnOptions()
    reading: ReaderOptions = ReaderOptions()
    layout: LayoutOptions = LayoutOptions()
    qc: QcOptions = QcOptions()
    exclude: ExcludeOptions = ExcludeOptions()
    screening: ScreeningOptions = ScreeningOptions()
    mismatch: MismatchOptions = MismatchOptions()
    sparse_testing: SparseTestingOptions = SparseTestingOptions()
    predict: PredictOptions = PredictOptions()
    design: DesignOptions = DesignOptions()
    cross: CrossOptions = CrossOptions()
    dask: DaskOptions = DaskOptions()
