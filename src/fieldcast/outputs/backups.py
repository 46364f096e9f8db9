"""Backups of the files that a run would otherwise destroy."""

import logging
import os
import shutil
import tempfile
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from fieldcast.errors import quote_names, sanitize_text

logger = logging.getLogger(__name__)


def back_up_files(directory: Path, names: Sequence[str], output_directory: Path) -> None:
    """Link or copy files into a new directory in `<output_directory>/backups`, and log its path.

    Args:
        directory: The directory from which the caller is about to remove the files.
        names: Their paths, relative to `directory`.
        output_directory: The run's output directory.
    """
    if not names:
        return
    parent = output_directory / "backups"
    parent.mkdir(exist_ok=True)
    prefix = f"{directory.name}_{datetime.now():%Y-%m-%d_%H%M%S}_"
    backup_directory = parent / Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).name
    shutil.copymode(parent, backup_directory)
    for name in names:
        link_or_copy(directory / name, backup_directory / name)
    message = (
        f"Moved {quote_names(names, 20)} from {directory} to {backup_directory}: "
        "edited, of unknown origin, an input of this run, or left from a different run."
    )
    logger.warning("%s", sanitize_text(message))


def link_or_copy(source: Path, destination: Path) -> None:
    """Create `destination` as a hard link to `source`, or as a copy where the file system cannot link them."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, destination, follow_symlinks=False)
    except OSError, NotImplementedError:
        shutil.copy2(source, destination, follow_symlinks=False)
