"""One self-contained HTML page: a summary, sections, and the provenance."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from fieldcast.reporting.tables import format_heading, format_table, shorten_trait_names

# Layout: the rows that fit on one screen with a heading.
_INITIAL_ROW_COUNT = 16
# Size limits for one table. A report has at most one long table, so it stays under 10 MB.
_MAX_TABLE_BYTES = 250_000
_MAX_LONG_TABLE_BYTES = 6_000_000
# One character, two quotes and a comma.
_MIN_BYTES_PER_CELL = 4


@dataclass(frozen=True, eq=False)
class Section:
    """A part of a report. It is omitted if it has an empty table and no figure.

    Attributes:
        title: The heading.
        text: A note below the heading.
        figure: An image as a data URI.
        table: Truncated if it exceeds the size limit, at the highest `rank` if it has that column.
        is_long: Whether the larger size limit applies.
    """

    title: str
    text: str = ""
    figure: str = ""
    table: pd.DataFrame | None = None
    is_long: bool = False


@dataclass(frozen=True, eq=False)
class Report:
    """The content of a page.

    Attributes:
        title: The heading.
        summary_lines: The conclusions, which are also printed on the terminal.
        sections: The figures and tables.
        summary_table: Printed on the terminal only.
        notices: What was dropped from the data or looks wrong, which is shown above the conclusions.
    """

    title: str
    summary_lines: list[str]
    sections: list[Section]
    summary_table: pd.DataFrame = field(default_factory=pd.DataFrame)
    notices: Sequence[str] = ()


def render_report(report: Report, provenance: dict[str, Any]) -> str:
    """Return the HTML of `report`, with the inputs, settings and versions of `provenance` in its footer."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    # Sections with equal content are shown once, under the first of their titles.
    unique: dict[tuple[str, str, str], tuple[Section, dict[str, Any] | None]] = {}
    for section in filter(_has_content, report.sections):
        table = _serialize_table(section)
        unique.setdefault((section.text, section.figure, repr(table)), (section, table))
    sections = list(unique.values())
    return template.render(
        report=report, sections=sections, provenance=provenance, initial_row_count=_INITIAL_ROW_COUNT
    )


def _has_content(section: Section) -> bool:
    return bool(section.figure or section.table is None or len(section.table))


def _serialize_table(section: Section) -> dict[str, Any] | None:
    if section.table is None or section.table.empty:
        return None
    table, max_bytes = (
        section.table.reset_index(drop=True),
        _MAX_LONG_TABLE_BYTES if section.is_long else _MAX_TABLE_BYTES,
    )
    by_rank = table.sort_values("rank", kind="stable") if "rank" in table else table
    by_rank = by_rank.head(max_bytes // (_MIN_BYTES_PER_CELL * table.shape[1]))
    text = format_table(by_rank).set_axis(by_rank.index)
    sizes = np.cumsum([_count_row_bytes(row) for row in text.to_numpy().tolist()])
    included = text[sizes <= max_bytes].sort_index()
    numeric = table.select_dtypes("number").columns
    return {
        "columns": [
            {"name": name, "heading": format_heading(name), "numeric": name in numeric} for name in included.columns
        ],
        "rows": included.to_numpy().tolist(),
        "omitted_row_count": len(table) - len(included),
    }


def _count_row_bytes(row: list[str]) -> int:
    """Include the quotes and commas of JSON, and six bytes for each escaped character."""
    text = '","'.join(row)
    return len(text.encode()) + 5 + 5 * sum(map(text.count, "<>&'"))


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, in the plural unless `count` is 1."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_direction_settings(trait: str) -> str:
    """Return the two command-line options that give `trait` a direction."""
    name = shlex.quote(shorten_trait_names(trait))
    return f"--set higher_is_better={name} or --set lower_is_better={name}"


def format_names(names: Sequence[str], max_count: int = 6) -> str:
    """Join the first `max_count` of `names`, and state how many are omitted."""
    suffix = f" and {len(names) - max_count} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix
