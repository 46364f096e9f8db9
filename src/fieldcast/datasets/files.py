"""Datasets for the local file types that kedro-datasets lacks."""

from pathlib import Path
from typing import Any

from fieldcast.datasets.base import BaseDataset
from fieldcast.io.bundles import load_bundle, save_bundle
from fieldcast.io.model_storage import load_model, save_model
from fieldcast.models.artifact import ModelArtifact


class _LocalDataset(BaseDataset):
    def __init__(self, filepath: str, metadata: dict[str, Any] | None = None) -> None:
        self._filepath, self.metadata = Path(filepath), metadata

    def _exists(self) -> bool:
        return self._filepath.exists()

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self._filepath)}


class BundleDataset(_LocalDataset):
    """One of fieldcast's dataclasses, or any other value that `fieldcast.io.bundles` stores."""

    def load(self) -> Any:
        return load_bundle(self._filepath)

    def save(self, data: Any) -> None:
        self._filepath.parent.mkdir(parents=True, exist_ok=True)
        save_bundle(data, self._filepath)


class BytesDataset(_LocalDataset):
    """The content of a binary file, such as a workbook."""

    def load(self) -> bytes:
        return self._filepath.read_bytes()

    def save(self, data: bytes) -> None:
        self._filepath.parent.mkdir(parents=True, exist_ok=True)
        self._filepath.write_bytes(data)


class ModelDataset(_LocalDataset):
    """The directory of a saved model."""

    def load(self) -> ModelArtifact:
        return load_model(self._filepath)

    def save(self, data: ModelArtifact) -> None:
        save_model(data, self._filepath)
