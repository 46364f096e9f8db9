"""Expansion of glob patterns in the settings that list input files."""

import glob
from pathlib import Path

from fieldcast.config.columns import PhenotypeFile
from fieldcast.config.settings import INPUT_DATASETS, Settings


def expand_globs(settings: Settings) -> Settings:
    """Replace each pattern in the file lists of `settings` by its sorted matches. One without a match is retained."""
    lists = {key: value for key in INPUT_DATASETS if isinstance(value := getattr(settings, key), tuple)}
    expanded = {key: tuple(match for item in items for match in _expand_item(item)) for key, items in lists.items()}
    return settings.model_copy(update=expanded)


def _expand_item(item: Path | PhenotypeFile) -> list[Path] | list[PhenotypeFile]:
    if isinstance(item, PhenotypeFile):
        return [item.model_copy(update={"path": path}) for path in _expand_path(item.path)]
    return _expand_path(item)


def _expand_path(path: Path) -> list[Path]:
    # The part that exists is literal, so that a real name may contain `[` or `?`.
    root = next((each for each in (path, *path.parents) if each.exists()), path)
    if root == path:
        return [path]
    # Unlike `Path.glob`, and like a shell, `glob.glob` skips hidden files.
    matches = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return [root / match for match in sorted(matches)] or [path]
