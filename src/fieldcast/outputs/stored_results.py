"""The files of published results that may be logged to MLflow: never a file that a user added or edited."""

from pathlib import Path
from typing import NamedTuple

from fieldcast.errors import InputError
from fieldcast.io.manifest import MANIFEST_NAME, RUN_RECORD_NAME, Manifest, has_checksum, read_run_record
from fieldcast.io.model_storage import MANIFEST as MODEL_MANIFEST


class StoredResults(NamedTuple):
    """A result directory, the names of the files in it that fieldcast owns, and the directory of its model."""

    directory: Path
    files: list[str]
    model_directory: Path | None


def describe_results(directory: Path) -> StoredResults:
    """List the loggable results in `directory`."""
    checksums = Manifest.read(directory / MANIFEST_NAME).checksums
    if checksums:
        names = [name for name, value in checksums.items() if has_checksum(directory / name, value)]
    else:
        # Without a manifest, a table that a user edited cannot be told from one that the run wrote.
        candidates = ["report.html", RUN_RECORD_NAME]
        if "from_model" not in read_run_record(directory)["provenance"]["settings"]:
            candidates.append(f"model/{MODEL_MANIFEST}")
        names = [name for name in candidates if (directory / name).is_file()]
    models = [(directory / name).parent for name in names if Path(name).name == MODEL_MANIFEST]
    return StoredResults(directory, [name for name in names if "/" not in name], next(iter(models), None))


def find_results(output_directory: Path) -> list[StoredResults]:
    """List the loggable results of each pipeline but ingestion in `output_directory`."""
    directories = [path.parent for path in sorted(output_directory.glob(f"[!.]*/{RUN_RECORD_NAME}"))]
    results = [
        describe_results(directory)
        for directory in directories
        if directory.name != "ingestion" and "provenance" in read_run_record(directory)
    ]
    if not results:
        raise InputError(f"{output_directory} holds no results. Give the output directory of an earlier run.")
    return results
