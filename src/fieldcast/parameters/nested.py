"""Operations on nested dictionaries of settings."""

from collections.abc import Callable, Mapping
from typing import Any


def merge_settings(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` updated recursively with `overrides`, whose top-level keys may be dotted."""
    result = dict(base)
    for dotted_key, value in overrides.items():
        for key in reversed(_split_key(dotted_key)):
            value = {key: value}
        result = _merge(result, value)
    return result


def map_strings(function: Callable[[str], Any], value: Any, include_keys: bool = False) -> Any:
    """Apply `function` to each string in the nested dictionaries and lists of `value`, and optionally to the keys."""
    if isinstance(value, dict):
        return {
            map_strings(function, key) if include_keys else key: map_strings(function, item, include_keys)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [map_strings(function, item, include_keys) for item in value]
    return function(value) if isinstance(value, str) else value


def _merge(base: Any, override: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(override, Mapping)):
        return override
    return {**base, **{key: _merge(base.get(key), value) for key, value in override.items()}}


def _split_key(dotted_key: str) -> list[str]:
    """Split no deeper than the settings are nested, because trait and environment names may contain dots."""
    *sections, name = dotted_key.split(".", 2)
    is_bound = sections == ["predict", "thresholds"] and name.endswith((".min", ".max"))
    return [*sections, *(name.rsplit(".", 1) if is_bound else [name])]
