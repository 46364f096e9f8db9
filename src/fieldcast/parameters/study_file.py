"""Parsing of the settings in a study file and after `--set`."""

from pathlib import Path
from typing import Any

import yaml

from fieldcast.config.settings import INPUT_DATASETS
from fieldcast.errors import InputError
from fieldcast.locations import expand_user
from fieldcast.parameters.name_lists import resolve_name_list_paths
from fieldcast.parameters.nested import map_strings, merge_settings

_PATH_KEYS = (*INPUT_DATASETS, "output")
_NULL_TOKENS = ("", "~", "null")
_BaseLoader: Any = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader


class _TextLoader(_BaseLoader):
    """Loads every scalar as text, so that 007 and NO remain names, and rejects duplicate keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping, keys = super().construct_mapping(node, deep), set()
        for key, _ in node.value:
            if key.value in keys:
                raise yaml.MarkedYAMLError(problem=f"found duplicate key {key.value}", problem_mark=key.start_mark)
            keys.add(key.value)
        return mapping


def read_study_file(path: Path) -> dict[str, Any]:
    """Return the settings in the YAML file at `path`. Relative paths in it are resolved against its directory."""
    try:
        values = parse_yaml(path.read_bytes(), str(path)) or {}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path after --config.") from None
    if not isinstance(values, dict):
        raise InputError(f"{path}: this is not a study file. Write one setting on each line, as `key: value`.")
    values |= {key: _resolve_paths(path.parent, values[key]) for key in _PATH_KEYS if key in values}
    settings = merge_settings({}, values)
    # `qc.maf: 0.1` beside `qc: {maf: 0.2}` repeats a key too, and the result then depends on their order.
    reversed_settings = merge_settings({}, dict(reversed(values.items())))
    for key, value in settings.items():
        if value != reversed_settings[key]:
            raise InputError(f"{path}: found duplicate key in {key}, once dotted and once nested. Keep one of them.")
    resolve_name_list_paths(settings, path.parent)
    if isinstance(cross := settings.get("cross"), dict) and "pairs" in cross:
        cross["pairs"] = _resolve_paths(path.parent, cross["pairs"])
    return settings


def parse_assignment(text: str) -> dict[str, Any]:
    """Parse the `KEY=VALUE` after `--set` into a dictionary with one dotted key."""
    key, separator, value = (part.strip() for part in text.partition("="))
    if not separator or not key:
        raise InputError(f"--set takes KEY=VALUE, as in --set qc.maf=0.01, and got {text!r}.")
    return {key: parse_yaml(value, f"--set {key}") if value.startswith(("[", "{")) else _parse_null(value)}


def _format_yaml_error(error: yaml.YAMLError, source: str) -> str:
    mark, problem = getattr(error, "problem_mark", None), str(getattr(error, "problem", error))
    location = f", line {mark.line + 1}" if mark else ""
    is_duplicate = "duplicate key" in problem
    fix = "Give each key once, with a list for several values" if is_duplicate else "Check indents, colons and quotes"
    return f"{source}{location}: {problem}. {fix}."


def parse_yaml(text: str | bytes, source: str) -> Any:
    """Parse `text`, with every scalar as text or None. An `InputError` names `source` and the line."""
    try:
        return map_strings(_parse_null, yaml.load(text, Loader=_TextLoader))
    except yaml.YAMLError as error:
        raise InputError(_format_yaml_error(error, source)) from None


def _parse_null(text: str) -> str | None:
    return None if text in _NULL_TOKENS else text


def _resolve_paths(directory: Path, value: Any) -> Any:
    if isinstance(value, list):
        return [_resolve_paths(directory, item) for item in value]
    if isinstance(value, dict):
        return {key: _resolve_paths(directory, item) if key == "path" else item for key, item in value.items()}
    return value and str(directory / expand_user(value))
