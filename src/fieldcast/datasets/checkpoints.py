"""The dataset that gives a node the directory for its checkpoints."""

from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DatasetError


class CheckpointsDataset(AbstractDataset):
    """Loads the directory `path`, and creates it if it is absent. It is deleted when its results are published."""

    def __init__(self, path: str, metadata: dict[str, Any] | None = None) -> None:
        self.path, self.metadata = Path(path), metadata

    def load(self) -> Path:
        self.path.mkdir(parents=True, exist_ok=True)
        return self.path

    def save(self, data: Any) -> None:
        raise DatasetError("CheckpointsDataset is read-only. Write to the directory that it loads.")

    def _exists(self) -> bool:
        return self.path.is_dir()

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path)}
