"""Settings that list lines, either directly or as the path of a file."""

from pathlib import Path
from typing import Any

from fieldcast.config.settings import Settings
from fieldcast.locations import expand_user

_NAME_LIST_KEYS = (("predict", "candidates"), ("design", "candidates"), ("cross", "parents"))


def expand_name_lists(settings: Settings) -> Settings:
    """Replace each file in the name lists of `settings` by its names, so that results follow the file's content."""
    for section, key in _NAME_LIST_KEYS:
        options = getattr(settings, section)
        if len(names := getattr(options, key)) == 1 and (path := expand_user(Path(names[0]))).is_file():
            from fieldcast.io.name_list import read_name_list

            settings = settings.model_copy(update={section: options.model_copy(update={key: read_name_list(path)})})
    return settings


def resolve_name_list_paths(values: dict[str, Any], directory: Path) -> None:
    """Make each name list in the nested `values` that names a file in `directory` a path to it, in place."""
    for section, key in _NAME_LIST_KEYS:
        value = values[section].get(key) if isinstance(values.get(section), dict) else None
        name = value[0] if isinstance(value, list) and len(value) == 1 else value
        if isinstance(name, str) and (path := directory / expand_user(Path(name))).is_file():
            values[section][key] = [str(path)]
