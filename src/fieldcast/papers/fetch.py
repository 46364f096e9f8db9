"""The authors' data, from their repositories at fixed commits, a mirror or a directory."""

import shutil
from pathlib import Path

import pooch

from fieldcast.errors import InputError
from fieldcast.papers import published


def fetch_data_sets(directory: Path, source: str | None = None) -> list[str]:
    """Copy the papers' files into `directory`, and return one message for each. Absent files are skipped.

    Args:
        directory: The destination.
        source: The URL of a mirror, or a directory. Unset: the authors' repositories.
    """
    base_urls = dict.fromkeys(published.MISMATCH, published.MISMATCH_DATA)
    base_urls |= dict.fromkeys(published.SPARSE_TESTING, published.SPARSE_TESTING_DATA)
    pooch.get_logger().setLevel("WARNING")
    messages, found_count = [], 0
    for data_set, base_url in base_urls.items():
        name = published.get_file_name(data_set)
        checksum = published.CHECKSUMS.get(name)
        is_local = source is not None and "://" not in source
        origin = (
            str(find_file(Path(source or ""), name) or "") if is_local else f"{(source or base_url).rstrip('/')}/{name}"
        )
        if origin and _retrieve_file(origin, checksum, directory / name, is_local):
            found_count += 1
            messages.append(f"{directory / name}: {'checksum verified' if checksum else 'no checksum is known'}")
        else:
            messages.append(f"{name}: not there")
    if not found_count:
        raise InputError(f"{source or 'The repositories'}: none of the papers' files is there. Check --from.")
    return messages


def find_file(directory: Path, name: str) -> Path | None:
    """Return the first file called `name` below `directory`."""
    return min(directory.rglob(name), default=None)


def _retrieve_file(origin: str, checksum: str | None, target: Path, is_local: bool) -> bool:
    copy = (lambda source, destination, _: shutil.copyfile(source, destination)) if is_local else None
    try:
        pooch.retrieve(origin, checksum, target.name, target.parent, downloader=copy)
    except ValueError as error:
        raise InputError(f"{origin} does not match the authors' file by its checksum. Get it again.") from error
    except OSError as error:
        if getattr(getattr(error, "response", None), "status_code", None) == 404:
            return False
        raise InputError(
            f"{origin} cannot be fetched ({type(error).__name__}). Check the connection, or use --from DIR."
        ) from error
    return True
