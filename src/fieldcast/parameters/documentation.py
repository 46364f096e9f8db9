"""The settings table and the parameter files, both generated from the options models.

`python -m fieldcast.parameters.documentation` rewrites the parameter files in `conf/base`.
"""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import yaml
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from fieldcast.config.settings import Settings
from fieldcast.locations import CONF, PACKAGE

_INGESTION_SECTIONS = ("columns", "reading", "layout", "qc")
_HEADER = """\
# The defaults, which `make docs` generates from the options models in src/fieldcast/config.
# Override them in conf/local/parameters.yml, or with --params.
"""


def describe_settings(model: type[BaseModel] = Settings, prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    """Yield the dotted key, default and description of each field of `model`, with `prefix` before the key."""
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from describe_settings(type(field.default), f"{name}.")
        else:
            types = (field.annotation, *get_args(field.annotation))
            choices = [f"`{choice}`" for each in types if get_origin(each) is Literal for choice in get_args(each)]
            suffix = f" One of {', '.join(choices)}." if choices else ""
            yield prefix + name, field.default, f"{field.description}{suffix}"


def format_settings_table() -> str:
    """Return the Markdown table that `fieldcast settings` prints."""
    rows = ["| Key | Default | Meaning |", "|---|---|---|"]
    for key, default, description in describe_settings():
        value = _serialize_default(default)
        text = ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
        rows.append(f"| `{key}` | {text and f'`{text}`'} | {description} |")
    return "\n".join(rows)


def format_parameter_files() -> dict[str, str]:
    """Return the text of each parameter file by file name. A section that is named after a pipeline has its own."""
    files: dict[str, str] = {}
    for key, default, description in describe_settings():
        section, _, name = key.rpartition(".")
        pipeline = "ingestion" if section in _INGESTION_SECTIONS else section
        has_own_file = pipeline and (PACKAGE / "pipelines" / pipeline).is_dir()
        file_name = f"parameters_{pipeline}.yml" if has_own_file else "parameters.yml"
        text = files.get(file_name, _HEADER)
        if not section:
            text += "\n"
        elif f"\n{section}:\n" not in text:
            text += f"\n{section}:\n"
        value = _serialize_default(default)
        entry = yaml.safe_dump({name: value}, default_flow_style=None if isinstance(value, list) else False)
        comment = textwrap.fill(description, 118, initial_indent="# ", subsequent_indent="# ")
        files[file_name] = text + textwrap.indent(f"{comment}\n{entry}", "  " if section else "")
    return files


def _serialize_default(default: Any) -> Any:
    if isinstance(default, Path):
        return default.as_posix()
    return None if default in ((), [], {}) else to_jsonable_python(default)


if __name__ == "__main__":
    for _name, _text in format_parameter_files().items():
        (CONF / "base" / _name).write_text(_text, encoding="utf-8", newline="\n")
