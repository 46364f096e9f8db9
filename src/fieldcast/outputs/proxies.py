"""Proxies that replace the catalog's datasets for the duration of a run.

They are not `AbstractDataset`s, which wrap each error in a `DatasetError` whose cause `ParallelRunner` discards.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from kedro.io import AbstractDataset, DatasetError

from fieldcast.command_errors import find_correctable_cause
from fieldcast.datasets.results import TableDataset, describe_dtypes, read_table
from fieldcast.io.bundles import UnsupportedTypeError
from fieldcast.io.manifest import (
    MANIFEST_NAME,
    DatasetRecord,
    Manifest,
    compute_checksums,
    has_checksum,
    list_files,
)
from fieldcast.outputs.backups import back_up_files
from fieldcast.outputs.staging import get_record_path, get_staging_directory

_INCOMPLETE = "incomplete"


@dataclass(eq=False, kw_only=True)
class CachingProxy:
    """Keeps the data in memory until its last load, so that a process reads no file twice, nor one that it saved.

    Attributes:
        dataset: The catalog's dataset.
        remaining_load_count: The number of loads that the run has yet to make.
    """

    dataset: AbstractDataset
    remaining_load_count: int = 0
    _cache: Any = None
    # Kedro reads this attribute of every catalog entry.
    _EPHEMERAL = False

    def load(self) -> Any:
        data = self._cache
        if data is None:
            with _unwrap_errors():
                data = self._read()
        self.remaining_load_count -= 1
        self._cache = data if self.remaining_load_count > 0 else None
        # Under copy-on-write, a shallow copy isolates the other nodes from one that modifies its input.
        return data.copy(deep=False) if isinstance(data, pd.DataFrame) else data

    def save(self, data: Any) -> None:
        with _unwrap_errors():
            self._write(data)
        # What a user's dataset loads can differ from what it saved, through its `load_args`.
        is_lossless = not getattr(self.dataset, "_load_args", None)
        self._cache = data if is_lossless and self.remaining_load_count > 0 else None

    def exists(self) -> bool:
        return self.dataset.exists()

    def release(self) -> None:
        self._cache = None

    def _read(self) -> Any:
        return self.dataset.load()

    def _write(self, data: Any) -> None:
        self.dataset.save(data)


@dataclass(eq=False, kw_only=True)
class RecordingProxy(CachingProxy):
    """A dataset in a local file, such as an intermediate result, which is saved in place and recorded.

    Attributes:
        name: Its name in the catalog.
        filepath: Its file or directory.
        fingerprint: The fingerprint that it has when it is current.
        output_directory: The run's output directory.
    """

    name: str
    filepath: Path
    fingerprint: str
    output_directory: Path

    def exists(self) -> bool:
        """Return whether the stored dataset is current and unmodified."""
        record, directory = self._find_record()
        return record is not None and record.fingerprint == self.fingerprint and record.is_intact(directory)

    def _find_record(self) -> tuple[DatasetRecord | None, Path]:
        path = get_record_path(self.output_directory, self.name, is_staged=False)
        return Manifest.read(path).datasets.get(self.name), self.filepath.parent

    def _write(self, data: Any) -> None:
        record, directory = self._find_record()
        if record is None or record.fingerprint != _INCOMPLETE:
            checksums = record.checksums if record else {}
            names = [path.relative_to(directory).as_posix() for path in list_files(self.filepath)]
            unowned = [name for name in names if not has_checksum(directory / name, checksums.get(name))]
            back_up_files(directory, unowned, self.output_directory)
            # A backup may be a hard link, which writing in place would modify.
            for name in unowned:
                (directory / name).unlink()
        path = get_record_path(self.output_directory, self.name, is_staged=False)
        Manifest({self.name: DatasetRecord(_INCOMPLETE, {})}).write(path)
        try:
            self.dataset.save(data)
        except DatasetError as error:
            if not isinstance(error.__cause__, UnsupportedTypeError):
                raise
            # The cache serves this run's loads, as Kedro's default MemoryDataset would.
            self.filepath.unlink()
            return
        Manifest({self.name: DatasetRecord(self.fingerprint, compute_checksums(self.filepath, directory))}).write(path)


@dataclass(eq=False, kw_only=True)
class StagingProxy(RecordingProxy):
    """A dataset in a result directory. It is saved to the staging directory, and loaded from there once it is saved.

    Attributes:
        directory: The result directory.
        staged_dataset: The same dataset with its path in the staging directory.
    """

    directory: Path
    staged_dataset: AbstractDataset

    def read_staged_record(self) -> DatasetRecord | None:
        """Return the record of the dataset if any process of this run has saved it."""
        path = get_record_path(self.output_directory, self.name, is_staged=True)
        return Manifest.read(path).datasets.get(self.name)

    def _find_record(self) -> tuple[DatasetRecord | None, Path]:
        if record := self.read_staged_record():
            return record, get_staging_directory(self.directory)
        return Manifest.read(self.directory / MANIFEST_NAME).datasets.get(self.name), self.directory

    def _read(self) -> Any:
        record, directory = self._find_record()
        if record and record.dtypes is not None:
            return read_table(directory / self.filepath.relative_to(self.directory), record.dtypes)
        return (self.dataset if directory == self.directory else self.staged_dataset).load()

    def _write(self, data: Any) -> None:
        self.staged_dataset.save(data)
        directory = get_staging_directory(self.directory)
        checksums = compute_checksums(directory / self.filepath.relative_to(self.directory), directory)
        dtypes = describe_dtypes(data) if isinstance(self.dataset, TableDataset) else None
        path = get_record_path(self.output_directory, self.name, is_staged=True)
        Manifest({self.name: DatasetRecord(self.fingerprint, checksums, dtypes)}).write(path)


@contextmanager
def _unwrap_errors() -> Iterator[None]:
    try:
        yield
    except DatasetError as error:
        if cause := find_correctable_cause(error):
            raise cause from None
        raise
