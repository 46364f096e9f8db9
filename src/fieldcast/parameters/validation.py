"""Validation of all settings, before any node runs."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import AliasChoices, ValidationError

from fieldcast.config.settings import Settings
from fieldcast.errors import InputError, format_suggestion, quote_names
from fieldcast.models.registry import resolve_model_name
from fieldcast.parameters.documentation import describe_settings

SETTING_KEYS = frozenset(
    str(key)
    for name, field in Settings.model_fields.items()
    for key in (field.validation_alias.choices if isinstance(field.validation_alias, AliasChoices) else [name])
)
# The similarity of "sede" to "seed": one transposition in the shortest keys.
_MIN_TYPO_SIMILARITY = 0.75


def read_settings(values: Mapping[str, Any]) -> Settings:
    """Validate the nested dictionary `values`, and raise an `InputError` that lists each invalid key."""
    try:
        settings = Settings.model_validate(_drop_nulls(values))
    except ValidationError as error:
        messages = {".".join(map(str, each["loc"][:2])): _format_error(each) for each in error.errors()[::-1]}
        raise InputError("\n".join(reversed(messages.values()))) from None
    return settings.model_copy(update={"models": tuple(map(resolve_model_name, settings.models))})


def resembles_setting(key: str) -> bool:
    """Return whether the top-level `key` is probably a misspelled setting."""
    return bool(get_close_matches(key.casefold(), SETTING_KEYS, cutoff=_MIN_TYPO_SIMILARITY))


def format_unknown_key(key: str, value: Any) -> str:
    """Return the message for an unknown `key`. If `value` is a section, the message names its first key."""
    key += f".{next(iter(value))}" if isinstance(value, dict) and value else ""
    return f"There is no setting {key!r}.{format_suggestion(key, [name for name, _, _ in describe_settings()])}"


def _drop_nulls(values: Mapping[str, Any]) -> dict[str, Any]:
    """Drop null values, so that their defaults apply, and convert keys that YAML parsed as numbers to text."""
    return {
        str(key): _drop_nulls(value) if isinstance(value, Mapping) else value
        for key, value in values.items()
        if value is not None
    }


def _format_error(error: Any) -> str:
    key = ".".join(
        str(part) for part in error["loc"] if isinstance(part, str) and "[" not in part and "constrained" not in part
    )
    if error["type"] == "extra_forbidden":
        return format_unknown_key(key, error["input"])
    if error["type"] == "model_type":
        keys = [name for name, _, _ in describe_settings() if name.startswith(f"{key}.")]
        return f"{key} is a group of settings, and cannot be {error['input']!r}. Set one of {quote_names(keys)}."
    if error["type"] == "missing":
        return f"The setting {key} is missing from {error['input']!r}."
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    return f"The setting {key} cannot be {error['input']!r}: {error['msg'].replace('Input', 'it', 1)}."
