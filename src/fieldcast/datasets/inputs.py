"""Read-only datasets for the user's input files. A dataset without a `filepath` loads an empty value."""

from operator import attrgetter
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from kedro.io import DatasetError

from fieldcast.data.environments import EnvironmentFile
from fieldcast.data.genetic_map import GeneticMap
from fieldcast.data.genotypes import Genotypes
from fieldcast.data.kinship import Kinship
from fieldcast.data.parent_table import ParentTable
from fieldcast.data.phenotypes import Phenotypes
from fieldcast.datasets.base import BaseDataset
from fieldcast.io.environments import read_environments
from fieldcast.io.files import compute_checksum, read_first_bytes
from fieldcast.io.genetic_map import read_genetic_map
from fieldcast.io.genotypes import list_genotype_files, read_genotypes
from fieldcast.io.kinship import list_kinship_files, read_kinship
from fieldcast.io.model_storage import MANIFEST, load_model
from fieldcast.io.pedigree import read_parent_pairs, read_pedigree
from fieldcast.io.phenotypes import read_phenotypes
from fieldcast.io.synonyms import read_synonyms
from fieldcast.io.weather import read_weather
from fieldcast.models.artifact import ModelArtifact
from fieldcast.parameters.nested import merge_settings
from fieldcast.parameters.validation import read_settings

LOAD_ARG_KEYS = ("columns", "reading", "layout", "traits", "secondary_traits")


class InputDataset(BaseDataset):
    """The base class of the input datasets.

    Args:
        filepath: A path or a list of paths, in any form that the setting `setting_key` accepts.
        load_args: The settings in `LOAD_ARG_KEYS`.
        format: For genotypes, a key of `fieldcast.io.genotypes.FORMATS`, which disables format detection.
        metadata: Ignored by Kedro, and read by Kedro-Viz.
    """

    setting_key: ClassVar[str]
    format: str | None = None

    def __init__(
        self,
        filepath: Any = None,
        load_args: dict[str, Any] | None = None,
        format: str | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        files = filepath[0] if isinstance(filepath, list) and len(filepath) == 1 else filepath or None
        self.settings = read_settings(merge_settings(load_args or {}, {self.setting_key: files}))
        self.format, self.metadata = format or self.format, metadata
        value = attrgetter(self.setting_key)(self.settings) or ()
        items: Any = value if isinstance(value, tuple) else [value]
        self.paths: list[Path] = list(dict.fromkeys(getattr(item, "path", item) for item in items))

    def list_files(self) -> list[Path]:
        """Return every file that determines the loaded value."""
        return self.paths

    def compute_checksums(self) -> dict[str, str]:
        """Return the SHA-256 of each file in `list_files`, by path."""
        files = self.list_files()
        for path in files:
            read_first_bytes(path)  # Raises an InputError if the file is absent or unreadable.
        return {str(path): compute_checksum(path) for path in files}

    def save(self, data: Any) -> None:
        raise DatasetError(f"{type(self).__name__} is read-only.")

    def _exists(self) -> bool:
        return bool(self.paths) and all(path.exists() for path in self.paths)

    def _describe(self) -> dict[str, Any]:
        return {"filepath": ", ".join(map(str, self.paths))}


class GenotypesDataset(InputDataset):
    """Loads a list for several files. It detects their formats, and each subclass reads one without detection."""

    setting_key = "genotypes"

    def load(self) -> Genotypes | list[Genotypes] | None:
        files = [read_genotypes(path, self.settings.columns, self.settings.reading, self.format) for path in self.paths]
        return files if len(files) > 1 else next(iter(files), None)

    def list_files(self) -> list[Path]:
        return [file for path in self.paths for file in list_genotype_files(path, self.settings.reading)]


class VcfDataset(GenotypesDataset):
    format = "vcf"


class PlinkBedDataset(GenotypesDataset):
    format = "plink_bed"


class PlinkPedDataset(GenotypesDataset):
    format = "plink_ped"


class PlinkRawDataset(GenotypesDataset):
    format = "plink_raw"


class HapMapDataset(GenotypesDataset):
    format = "hapmap"


class DartDataset(GenotypesDataset):
    format = "dart"


class FlapjackDataset(GenotypesDataset):
    format = "flapjack"


class CallListDataset(GenotypesDataset):
    format = "call_list"


class MarkerTableDataset(GenotypesDataset):
    format = "table"


class RDataMarkersDataset(GenotypesDataset):
    format = "rdata"


class KinshipsDataset(InputDataset):
    setting_key = "kinship"

    def load(self) -> list[Kinship]:
        return [read_kinship(path, self.settings.reading) for path in self.paths]

    def list_files(self) -> list[Path]:
        return [file for path in self.paths for file in list_kinship_files(path)]


class PhenotypesDataset(InputDataset):
    setting_key = "phenotypes"

    def load(self) -> Phenotypes | None:
        settings = self.settings
        if not self.paths:
            return None
        traits = settings.traits and (*settings.traits, *settings.secondary_traits)
        return read_phenotypes(settings.phenotypes, settings.columns, settings.reading, settings.layout, traits)


class PedigreeDataset(InputDataset):
    setting_key = "pedigree"

    def load(self) -> ParentTable | None:
        if not self.paths:
            return None
        return ParentTable(read_pedigree(self.paths[0], self.settings.reading), str(self.paths[0]))


class HybridsDataset(PedigreeDataset):
    setting_key = "hybrids"


class SynonymsDataset(InputDataset):
    setting_key = "synonyms"

    def load(self) -> dict[str, str]:
        return read_synonyms(self.paths[0], self.settings.reading) if self.paths else {}


class EnvironmentsDataset(InputDataset):
    setting_key = "environments"
    read_file = staticmethod(read_environments)

    def load(self) -> EnvironmentFile | None:
        settings = self.settings
        if not self.paths:
            return None
        return self.read_file(self.paths[0], settings.columns, settings.reading, settings.layout.missing_value)


class WeatherDataset(EnvironmentsDataset):
    setting_key = "weather"
    read_file = staticmethod(read_weather)


class GeneticMapDataset(InputDataset):
    setting_key = "map"

    def load(self) -> GeneticMap | None:
        return read_genetic_map(self.paths[0], self.settings.reading) if self.paths else None


class ParentPairsDataset(InputDataset):
    setting_key = "cross.pairs"

    def load(self) -> pd.DataFrame | None:
        return read_parent_pairs(self.paths[0], self.settings.reading) if self.paths else None


class SavedModelDataset(InputDataset):
    setting_key = "from_model"

    def load(self) -> ModelArtifact | None:
        return load_model(self.paths[0]) if self.paths else None

    def list_files(self) -> list[Path]:
        """Return the model's manifest, which holds the checksums of its other files."""
        return [path / MANIFEST for path in self.paths if (path / MANIFEST).is_file()]
