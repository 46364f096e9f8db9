"""Records of the files that fieldcast wrote. It owns a file only while the file has its recorded checksum."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile, ZipFile

from fieldcast.io.files import compute_checksum
from fieldcast.locations import EXAMPLE, EXAMPLE_INPUTS

MANIFEST_NAME = ".manifest.json"
RUN_RECORD_NAME = "run.json"


@dataclass(frozen=True)
class DatasetRecord:
    """One saved dataset.

    Attributes:
        fingerprint: The hash of the code, parameters and input files that produced it.
        checksums: The checksum of each of its files, by POSIX path relative to the directory that the record describes.
        dtypes: The column types of a table, which CSV does not store.
    """

    fingerprint: str
    checksums: dict[str, str]
    dtypes: dict[str, Any] | None = None

    def is_intact(self, directory: Path) -> bool:
        """Return whether all of the files exist unmodified in `directory`."""
        return all(has_checksum(directory / name, checksum) for name, checksum in self.checksums.items())


@dataclass(frozen=True)
class Manifest:
    """The datasets in one directory, by name, and whether they derive from the simulated example."""

    datasets: dict[str, DatasetRecord] = field(default_factory=dict)
    is_simulated: bool = False

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the manifest at `path`. If it is absent or invalid, return an empty one, which owns no file."""
        try:
            content = json.loads(path.read_bytes())
            datasets = {name: DatasetRecord(**record) for name, record in content["datasets"].items()}
            return cls(datasets, content["is_simulated"])
        except FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError:
            return cls()

    def write(self, path: Path) -> None:
        """Write the manifest to `path`."""
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), sort_keys=True), encoding="utf-8")

    @property
    def checksums(self) -> dict[str, str]:
        return {name: checksum for record in self.datasets.values() for name, checksum in record.checksums.items()}


def has_checksum(path: Path, checksum: str | None) -> bool:
    """Return whether `path` is a regular file, not a symbolic link, with this `checksum`."""
    return checksum is not None and path.is_file(follow_symlinks=False) and _compute_file_checksum(path) == checksum


def list_files(path: Path) -> list[Path]:
    """Return the files and symbolic links at or below `path`, without following links."""
    if path.is_dir(follow_symlinks=False):
        return [file for child in sorted(path.iterdir()) for file in list_files(child)]
    return [path] if path.exists(follow_symlinks=False) else []


def compute_checksums(path: Path, directory: Path) -> dict[str, str]:
    """Return the checksum of each file at or below `path`, by its path relative to `directory`."""
    return {file.relative_to(directory).as_posix(): _compute_file_checksum(file) for file in list_files(path)}


def is_example(checksums: dict[str, str]) -> bool:
    """Return whether the input files with these `checksums` include the example's phenotypes, or are all its files."""
    values, example = set(checksums.values()), set(map(compute_checksum, EXAMPLE.glob("simulated_*")))
    return bool(values) and (values <= example or compute_checksum(EXAMPLE_INPUTS["phenotypes"]) in values)


def read_run_record(directory: Path) -> dict[str, Any]:
    """Return the content of `run.json` in `directory`, or an empty dictionary if it is absent or invalid."""
    try:
        record = json.loads((directory / RUN_RECORD_NAME).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return {}
    return record if isinstance(record, dict) else {}


def holds_real_results(directory: Path) -> bool:
    """Return whether `directory` holds results of inputs other than the simulated example."""
    manifest = Manifest.read(directory / MANIFEST_NAME)
    if manifest.datasets:
        return not manifest.is_simulated
    record = read_run_record(directory)
    return "provenance" in record and not is_example(record["provenance"]["inputs"])


def _compute_file_checksum(path: Path) -> str:
    """Return the file's SHA-256. For a ZIP file, hash only the stored CRCs, which each read of a member verifies."""
    if path.suffix == ".zip":
        with suppress(BadZipFile), ZipFile(path) as archive:
            members = [(member.filename, member.file_size, member.CRC) for member in archive.infolist()]
            return hashlib.sha256(json.dumps(members).encode()).hexdigest()
    return compute_checksum(path)
