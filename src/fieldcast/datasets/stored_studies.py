"""The published results of the two studies, as the input of the evaluation pipeline."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DatasetError

from fieldcast.datasets.results import read_table
from fieldcast.errors import InputError
from fieldcast.io.manifest import read_run_record


class _ResultDirectory(dict[str, Any]):
    """Reads a table, or `run.json` for the key "run", on first access."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def __missing__(self, name: str) -> Any:
        path = self._directory / ("run.json" if name == "run" else f"{name}.csv")
        content = read_run_record(self._directory) if name == "run" else read_table(path) if path.is_file() else {}
        if isinstance(content, dict) and not content:
            raise InputError(f"{path} is missing or damaged. Run {self._directory.name} again.")
        return self.setdefault(name, content)


class StoredStudiesDataset(AbstractDataset):
    """Loads the results of those `studies` that have predictions in the directory `path`, by study and table name."""

    def __init__(self, path: str, studies: list[str], metadata: dict[str, Any] | None = None) -> None:
        self._path, self._studies, self.metadata = Path(path), studies, metadata

    def load(self) -> Mapping[str, Mapping[str, Any]]:
        names = [name for name in self._studies if (self._path / name / "predictions.csv").is_file()]
        if not names:
            raise InputError(
                f"{self._path} has no stored predictions. Run {' or '.join(self._studies)} with this output first."
            )
        return {name: _ResultDirectory(self._path / name) for name in names}

    def save(self, data: Any) -> None:
        raise DatasetError("StoredStudiesDataset is read-only.")

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self._path)}
