"""Classification of a marker table's columns by their names and content."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from fieldcast.config.columns import ColumnOptions
from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError, format_suggestion, quote_names
from fieldcast.io.cells import match_column, normalize_name
from fieldcast.io.genotypes.dialects import Dialect
from fieldcast.io.genotypes.letter_calls import is_letter_call, parse_letters
from fieldcast.io.header import HeadedTable
from fieldcast.io.numbers import is_number

LINE_HEADING = (
    r"(line|taxa|taxon|gid|sample|geno|genotype|accession|germplasm|entry|individual|ind|iid|variety"
    r"|cultivar|hybrid|clone|strain|subject|dna|designation)s?(id|name)?"
)
MARKER_HEADING = r"(marker|snp|rs|locus|loci|probeset|variant|assay)s?(id|name)?"
# Patterns of normalized column names, by role.
_HEADINGS = {
    "line": LINE_HEADING,
    "marker": MARKER_HEADING,
    "family": r"(family|fam|fid)(id|name)?",
    "chromosome": r"(chr|chrom|chromosome)(id|name)?",
    "position": r"pos|position|bp|posbp|positionbp|chrompos|(physical|chromosomal)pos(ition)?",
    "other": r"(note|comment|remark)s?|allele[abxy12]|callrate|(ref|alt)allele.+|strand|assembly|center|qccode"
    r"|(prot|assay|panel)lsid",
    "alleles": r"(snp)?alleles?",
}
# These can also name a line or a marker, so they apply only before the first column of calls.
_LEADING_HEADINGS = _HEADINGS | {
    "name": r"id|name",
    "ref": r"ref|reference|refallele",
    "alt": r"alt|alternate|altallele",
    "counted": r"counted",
    "ignored": r"cm|poscm|lg|maf|qual|filter|info|format|index|row|no|unnamed0|sex|pedigree|cross|pop|population"
    r"|group|(master|daughter)?(plate|well)(id|name|no)?|batch|rep|replicate|year|status|generation|address"
    r"|panel|gentrainscore",
}
_ROLE_PATTERN, _LEADING_ROLE_PATTERN = (
    re.compile("|".join(f"(?P<{role}>{pattern})" for role, pattern in headings.items()))
    for headings in (_HEADINGS, _LEADING_HEADINGS)
)
_LABEL_ROLES = ("family", "chromosome", "position", "ref", "alt", "counted", "alleles")
# Annotations are at either end of a table, so only this many columns at each end are classified by content.
_EDGE_COLUMN_COUNT = 100
_ALLELE_PAIR = re.compile(r"\[\w+/\w+\]")


@dataclass(frozen=True)
class ColumnRoles:
    """The classification of a table's columns.

    Attributes:
        labels: The indices of the label columns, by role. The role "name" identifies the rows.
        calls: The indices of the columns of calls.
        ignored: The names of all other columns.
        orientation: The orientation that the column names imply, if any.
        has_letters: Whether the calls are written as alleles rather than numbers.
    """

    labels: dict[str, int]
    calls: list[int]
    ignored: list[str]
    orientation: str | None
    has_letters: bool


def is_call(cell: str) -> bool:
    """Return whether `cell` is a number, a call written as alleles, or a missing call."""
    return is_number(cell) or parse_letters(cell) is not None


def is_typical_call(cell: str) -> bool:
    """Return `is_call(cell)`, but False for most numbers that could be a line name or a row number."""
    return bool(re.fullmatch(r"-?[0-6]([.,][0-9]+)?", cell)) or parse_letters(cell) is not None


def get_role(heading: str, is_leading: bool = True) -> str | None:
    """Return the role that `heading` implies, or None. `is_leading` is whether it precedes the calls."""
    match = (_LEADING_ROLE_PATTERN if is_leading else _ROLE_PATTERN).fullmatch(normalize_name(heading))
    return match and match.lastgroup


def find_ignored_columns(table: HeadedTable, reading: ReaderOptions) -> set[int]:
    """Return the indices of the columns of `table` that `reading.ignore_columns` lists."""
    headings = {match_column(table.header, name): name for name in reading.ignore_columns}
    if None in headings:
        raise InputError(
            f"{table.location}: reading.ignore_columns lists {headings[None]!r}, which is not a column."
            + format_suggestion(headings[None], table.header[:_EDGE_COLUMN_COUNT])
        )
    return {column for column, heading in enumerate(table.header) if heading in headings}


def classify_columns(
    table: HeadedTable, columns: ColumnOptions, reading: ReaderOptions, dialect: Dialect
) -> ColumnRoles:
    """Assign each column a role: by the options, then by its name, then by its sampled content.

    Args:
        table: The table to classify.
        columns: Supplies `sample` and `family`.
        reading: Supplies `ignore_columns` and `missing_call`.
        dialect: The conventions of the table's origin.
    """
    filled = table.find_filled_columns()
    candidates = sorted(set(filled) - find_ignored_columns(table, reading))
    family = match_column(table.header, columns.family)
    configured = {family: "family", match_column(table.header, columns.sample): "sample"}
    matching = set(filter(re.compile(dialect.call_heading, re.IGNORECASE).fullmatch, table.header))
    call_headings = matching or set(table.header)
    has_letters = _has_letters(table, [column for column in candidates if table.header[column] in call_headings])
    is_valid = _create_cell_validator(has_letters, reading)
    edge_columns = set(candidates[:_EDGE_COLUMN_COUNT] + candidates[-_EDGE_COLUMN_COUNT:])

    by_role: dict[str, list[int]] = {}
    calls: list[int] = []
    is_leading = True
    for rank, column in enumerate(candidates):
        heading = table.header[column]
        role = configured.get(heading) or get_role(heading, is_leading)
        if rank == 0:
            # A corner cell such as "Accession/Marker" names the rows first.
            role = role or get_role(re.split(r"[/\\]", heading)[0], is_leading=False)
            role = "first" if role in (None, "ignored", "other") else role
        elif role == "marker" and _has_majority(table, column, _ALLELE_PAIR.fullmatch):
            role = "alleles"
        elif not role and heading not in call_headings:
            role = "ignored"
        elif not role and column in edge_columns:
            has_calls = any(map(is_letter_call if has_letters else is_number, table.get_sample(column)))
            is_text = _has_majority(table, column, lambda cell: not is_valid(cell))
            # N and NN are missing calls, whereas an empty annotation is NA.
            is_annotation = is_leading and rank < dialect.annotation_count
            is_annotation = is_annotation and {"N", "NN"}.isdisjoint(table.get_sample(column))
            if is_text and is_leading:
                role = "text"
            elif not has_calls and (is_text or is_annotation):
                role = "ignored"
        (by_role.setdefault(role, []) if role else calls).append(column)
        is_leading = not calls
    if not calls:
        raise InputError(
            f"{table.location}: no column holds marker calls; the header has {quote_names(table.header)}. "
            "Check that this is the genotype file, or set reading.separator."
        )
    name_column, orientation = _select_name_column(table, by_role, columns)
    by_role.get("family", []).sort(key=lambda column: table.header[column] != family)
    labels = {"name": name_column} | {role: by_role[role][0] for role in _LABEL_ROLES if role in by_role}
    if "first" in by_role and name_column != candidates[0] and _holds_calls(table, candidates[0], is_valid):
        calls.insert(0, candidates[0])
    ignored = [table.header[column] for column in sorted(set(filled).difference(calls, labels.values()))]
    return ColumnRoles(labels, table.require_names(calls), ignored, orientation, has_letters)


def _has_letters(table: HeadedTable, columns: list[int]) -> bool:
    """Compare the cells that are letter calls with those that can be dosages, in evenly spaced unlabelled columns."""
    unlabelled = [column for column in columns[1 :: len(columns) // 200 + 1] if not get_role(table.header[column])]
    cells = [cell for column in unlabelled for cell in table.get_sample(column)]
    numbers = [cell for cell in filter(is_number, cells) if is_typical_call(cell)]
    return sum(map(is_letter_call, cells)) > len(numbers)


def _create_cell_validator(has_letters: bool, reading: ReaderOptions) -> Callable[[str], bool]:
    def is_valid(cell: str) -> bool:
        if cell.casefold() == (reading.missing_call or "").casefold():
            return True
        return parse_letters(cell) is not None if has_letters else is_call(cell) and not is_letter_call(cell)

    return is_valid


def _has_majority(table: HeadedTable, column: int, predicate: Callable[[str], object]) -> bool:
    """One matching cell among several rows is not a majority: it is an invalid token, which is reported."""
    cells = table.get_sample(column)
    return len(list(filter(predicate, cells))) > max(len(cells) / 2, len(table.sample) > 1)


def _holds_calls(table: HeadedTable, column: int, is_valid: Callable[[str], bool]) -> bool:
    heading, cells = table.header[column], table.get_sample(column)
    is_label = normalize_name(heading) in ("", "x", "1") or get_role(heading)
    return not is_label and all(map(is_typical_call, cells)) and all(map(is_valid, cells))


def _select_name_column(
    table: HeadedTable, by_role: dict[str, list[int]], columns: ColumnOptions
) -> tuple[int, str | None]:
    """Return the index of the column that names the rows, and the orientation that it implies."""
    if "sample" in by_role:
        return by_role["sample"][0], "lines_in_rows"
    if columns.sample:
        raise InputError(
            f"{table.location}: columns.sample is {columns.sample!r}, but the header has {quote_names(table.header)}."
            + (format_suggestion(columns.sample, table.header[:100]) or " Name the column of line names.")
        )
    has_map = not by_role.keys().isdisjoint({"chromosome", "position"})
    if "marker" in by_role and (has_map or by_role["marker"] < by_role.get("line", [len(table.header)])):
        return by_role["marker"][0], "markers_in_rows"
    unlabelled = by_role.get("first", []) + by_role.get("text", [])
    # Row numbers written by R or pandas yield to the names next to them.
    has_row_numbers = len(unlabelled) > 1 and all(map(str.isdigit, table.get_sample(unlabelled[0])))
    candidates = by_role.get("line") or by_role.get("name") or unlabelled[has_row_numbers:][:1]
    if not candidates:
        raise InputError(f"{table.location}: no column names the rows. Add one, or name it in columns.sample.")
    if has_map:
        return candidates[0], "markers_in_rows"
    if len(candidates) > 1:
        raise InputError(
            f"{table.location}: {quote_names(table.header[column] for column in candidates)} could each name the "
            "lines. Choose one with columns.sample."
        )
    return candidates[0], None if by_role.keys().isdisjoint({"line", "family"}) else "lines_in_rows"
