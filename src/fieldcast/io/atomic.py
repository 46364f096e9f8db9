"""Replacement of a directory such that a reader finds the old contents or the new, never a mixture."""

import shutil
from pathlib import Path


def replace_directory(new: Path, target: Path) -> None:
    """Rename `new` to `target`. If the process is killed between the two renames, call `recover_directory`.

    Args:
        new: A directory on the same file system as `target`.
        target: The directory to replace. A symbolic link is kept, and its destination is replaced.
    """
    target = target.resolve()
    recover_directory(target)
    if target.exists():
        target.rename(_get_previous_path(target))
    try:
        new.rename(target)
    finally:
        recover_directory(target)


def recover_directory(target: Path) -> None:
    """Restore the previous version of `target` if `target` is absent, and otherwise delete that version."""
    target = target.resolve()
    previous = _get_previous_path(target)
    if previous.exists() and not target.exists():
        previous.rename(target)
    shutil.rmtree(previous, ignore_errors=True)


def _get_previous_path(target: Path) -> Path:
    return target.with_name(f".{target.name}.previous")
