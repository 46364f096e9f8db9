"""A result directory is built in a staging directory, which replaces it only when the run has succeeded."""

import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fieldcast.errors import InputError
from fieldcast.io.atomic import recover_directory
from fieldcast.io.manifest import MANIFEST_NAME, Manifest, has_checksum, list_files
from fieldcast.locations import get_state_directory
from fieldcast.outputs.backups import back_up_files, link_or_copy


def get_staging_directory(directory: Path) -> Path:
    """Return a sibling of `directory`, or of its destination if it is a link, so that a rename can replace it."""
    target = directory.resolve()
    return target.with_name(f".{target.name}.staging")


def get_record_path(output_directory: Path, dataset_name: str, is_staged: bool) -> Path:
    """Return the file in which the process that saves a dataset records it."""
    return get_state_directory(output_directory) / ("staged" if is_staged else "records") / f"{dataset_name}.json"


@contextmanager
def lock_output(output_directory: Path, directories: Collection[Path]) -> Iterator[None]:
    """Lock `output_directory` for one run, and restore its result `directories` after a run that was killed."""
    state_directory = get_state_directory(output_directory)
    state_directory.mkdir(parents=True, exist_ok=True)

    def remove_staged_files() -> None:
        for path in (state_directory / "staged", *map(get_staging_directory, directories)):
            shutil.rmtree(path, ignore_errors=True)

    try:
        lock = FileLock(state_directory / "lock", blocking=False).acquire()
    except Timeout:
        raise InputError(
            f"Another run is writing to {output_directory}. Wait for it, or choose another output directory."
        ) from None
    with lock:
        for directory in directories:
            recover_directory(directory)
        remove_staged_files()
        try:
            yield
        finally:
            remove_staged_files()


def complete_staging_directory(
    directory: Path,
    staged: Manifest,
    fingerprints: Mapping[str, str],
    dataset_paths: Mapping[str, Path],
    input_paths: Iterable[Path],
) -> None:
    """Add the manifest, and the files of `directory` that remain, to its staging directory.

    A file remains if it is unrelated to any dataset, if its dataset is current, or if it is part of a model that the
    run reads. Any other file is backed up, unless fieldcast owns it and the run wrote a new version.

    Args:
        directory: The result directory, which may be absent.
        staged: The datasets that the run saved.
        fingerprints: The fingerprint that each dataset has when it is current.
        dataset_paths: The path of each dataset that any pipeline saves in `directory`.
        input_paths: The files and model directories that the run reads.
    """
    staging_directory = get_staging_directory(directory)
    previous = Manifest.read(directory / MANIFEST_NAME)
    inputs = {path.resolve() for path in input_paths}
    retained = {
        name
        for name, path in dataset_paths.items()
        if name not in staged.datasets
        and (
            (name in previous.datasets and previous.datasets[name].fingerprint == fingerprints.get(name))
            or (path.is_dir() and path.resolve() in inputs)
        )
    }
    records = {name: record for name, record in previous.datasets.items() if name in retained}
    old_checksums, new_checksums = previous.checksums, staged.checksums
    retained_paths = [dataset_paths[name] for name in retained]
    backup_names = []
    for child in sorted(directory.iterdir()) if directory.exists() else []:
        for path in list_files(child):
            name = path.relative_to(directory).as_posix()
            # A file, too, can have the name of a directory that the run wrote.
            is_result = name in old_checksums or (staging_directory / name).exists()
            is_result = is_result or any(map(path.is_relative_to, dataset_paths.values()))
            if name == MANIFEST_NAME:
                continue
            if not is_result or any(map(path.is_relative_to, retained_paths)):
                link_or_copy(path, staging_directory / name)
                continue
            is_owned = name in new_checksums and has_checksum(path, old_checksums.get(name))
            is_replaceable = is_owned and path.resolve() not in inputs
            if not is_replaceable and not has_checksum(path, new_checksums.get(name)):
                backup_names.append(name)
    if directory.exists():
        _copy_directory_tree(directory, staging_directory, set(dataset_paths.values()))
    Manifest(records | staged.datasets, staged.is_simulated).write(staging_directory / MANIFEST_NAME)
    back_up_files(directory, backup_names, directory.parent)


def _copy_directory_tree(source: Path, destination: Path, excluded: Collection[Path]) -> None:
    """Reproduce the directories, including empty ones, with their permissions."""
    destination.mkdir(exist_ok=True)
    for child in source.iterdir():
        if child.is_dir(follow_symlinks=False) and child not in excluded:
            _copy_directory_tree(child, destination / child.name, excluded)
    shutil.copymode(source, destination)
