"""Pedigree files: a line and its two parents in each row."""

from pathlib import Path

import pandas as pd

from fieldcast.config.reading import DEFAULT_READER_OPTIONS, ReaderOptions
from fieldcast.errors import InputError, quote_names
from fieldcast.io.cells import MISSING_TOKENS, normalize_name
from fieldcast.io.phenotypes.column_names import ROLE_NAMES, expand_names
from fieldcast.io.phenotypes.r_table import read_r_table
from fieldcast.io.phenotypes.table import MAX_LISTED_COLUMNS, ROW_NAMES, Table
from fieldcast.io.phenotypes.text_table import read_text_table
from fieldcast.io.rdata_file import is_rdata

_PARENTS = ["female", "male"]
_SUFFIXES = "name id code gid accession line genotype"
_LINE_NAME_GROUPS = [
    expand_names("progeny offspring child individual indiv ind animal f1", _SUFFIXES),
    *ROLE_NAMES["line"],
]
_PARENT_NAMES = {
    "female": expand_names(
        "female femaleparent parentfemale mother mom mum dam mat maternal seedparent parent1 par1 p1 parenta gpid1",
        _SUFFIXES,
    ),
    "male": expand_names(
        "male maleparent parentmale father dad sire pat paternal pollenparent parent2 par2 p2 parentb gpid2", _SUFFIXES
    ),
}
UNKNOWN_CODES = ["", "0", "NA"]
# These mean an unknown parent unless the file has a line of that name.
_UNKNOWN_SPELLINGS = MISSING_TOKENS | {"unknown", "unk"}


def read_pedigree(path: Path, reading: ReaderOptions = DEFAULT_READER_OPTIONS) -> pd.DataFrame:
    """Read a pedigree from delimited text, a workbook or an R file.

    Args:
        path: A table with a column for the line and one for each parent, under usual names.
        reading: The encoding, separator and sheet.

    Returns:
        One row for each line, in the file's order, with the text columns `line`, `female`, `male`
        (empty for an unknown parent) and `source_row`. A parent need not have a row of its own.

    Raises:
        InputError: If a column is absent, a row has parents but no line, or a line has two sets of parents.
    """
    if is_rdata(path):
        table = read_r_table(path, None, "ped", "Save the pedigree in a file of its own.")
    else:
        table = read_text_table(path, reading, frozenset().union(*_LINE_NAME_GROUPS))
    pedigree = pd.DataFrame({role: _read_names(table, _find_parent_column(table, role)) for role in _PARENTS})
    pedigree.insert(0, "line", _find_line_names(table, pedigree))
    for role in _PARENTS:
        pedigree[role] = _resolve_parents(pedigree[role], pedigree["line"])

    has_parents = (pedigree[_PARENTS] != "").any(axis="columns")
    unnamed_mask = has_parents & (pedigree["line"] == "")
    if unnamed_mask.any():
        raise InputError(f"{table.format_location(unnamed_mask.idxmax())}: parents with no line. Name the line.")
    pedigree = pedigree[has_parents | ~pedigree["line"].isin(UNKNOWN_CODES)].drop_duplicates()
    _reject_conflicting_parents(table, pedigree)
    return pedigree.assign(source_row=table.row_numbers.astype("str")).reset_index(drop=True)


def read_parent_pairs(path: Path, reading: ReaderOptions = DEFAULT_READER_OPTIONS) -> pd.DataFrame:
    """Read a list of crosses from delimited text or a workbook.

    Args:
        path: A table with a column for each parent, under the names that a pedigree may use.
        reading: The encoding, separator and sheet.

    Returns:
        The text columns `female`, `male` and `location`, which names the file and the row for messages.
    """
    table = read_text_table(path, reading, frozenset(_PARENT_NAMES["female"]))
    pairs = pd.DataFrame({role: _read_names(table, _find_parent_column(table, role)) for role in _PARENTS})
    if (is_incomplete := (pairs == "").any(axis="columns")).any():
        raise InputError(f"{table.format_location(is_incomplete.idxmax())}: a cross needs two parents. Name both.")
    return pairs.assign(location=[table.format_location(label) for label in pairs.index]).reset_index(drop=True)


def _read_names(table: Table, column: str) -> pd.Series:
    """Return the cells of `column`. pandas writes the integers of a column with blanks as 13.0."""
    cells = table.cells[column]
    return cells.str.removesuffix(".0") if cells.str.fullmatch(r"\d+\.0|NA|").all() else cells


def _find_parent_column(table: Table, role: str) -> str:
    candidates = [name for name in table.cells if normalize_name(name) in _PARENT_NAMES[role]]
    # Exports give a parent's name beside its database ID.
    candidates = [name for name in candidates if not normalize_name(name).endswith("id")] or candidates
    if len(candidates) != 1:
        problem = f"{quote_names(candidates)} could each be" if candidates else "no column has a usual name for"
        raise InputError(
            f"{table.path}: {problem} the {role} parent. The columns are "
            f"{quote_names(table.cells, MAX_LISTED_COLUMNS)}. Use the header line, female, male."
        )
    return candidates[0]


def _find_line_names(table: Table, parents: pd.DataFrame) -> pd.Series:
    """Return the column of line names: of several candidates, the one that the parents refer to most often."""
    columns = [name for names in _LINE_NAME_GROUPS for name in table.cells if normalize_name(name) in names]
    if not columns and ROW_NAMES not in table.cells:
        raise InputError(
            f"{table.path}: no column has a usual name for the line. The columns are "
            f"{quote_names(table.cells, MAX_LISTED_COLUMNS)}. Use the header line, female, male."
        )
    parent_names = pd.concat([parents[role] for role in _PARENTS])
    parent_names = parent_names[~parent_names.isin(UNKNOWN_CODES)].astype(object)
    candidates = [_read_names(table, name) for name in columns or [ROW_NAMES]]
    return max(candidates, key=lambda names: parent_names.isin(names.astype(object)).sum())


def _resolve_parents(parents: pd.Series, lines: pd.Series) -> pd.Series:
    """Blank the unknown `parents`, and give one that differs from a line only in letter case that line's name."""
    line_names = set(lines.tolist())
    names_by_folded: dict[str, str | None] = {}
    for name in line_names:
        names_by_folded[name.casefold()] = None if name.casefold() in names_by_folded else name

    def resolve_name(name: str) -> str:
        if name in UNKNOWN_CODES or (name not in line_names and name.casefold() in _UNKNOWN_SPELLINGS):
            return ""
        return names_by_folded.get(name.casefold()) or name

    return pd.Series(map(resolve_name, parents.tolist()), parents.index, dtype="str")


def _reject_conflicting_parents(table: Table, pedigree: pd.DataFrame) -> None:
    repeated_lines = pedigree.loc[pedigree.duplicated("line"), "line"]
    if len(repeated_lines):
        line = repeated_lines.iloc[0]
        first, second = pedigree.index[pedigree["line"] == line][:2]

        def format_parents(label: int) -> str:
            return " and ".join(repr(name) if name else "unknown" for name in pedigree.loc[label, _PARENTS])

        raise InputError(
            f"{table.format_location(second)}: {line!r} has the parents {format_parents(second)} here, but "
            f"{format_parents(first)} in {table.format_location(first)}. Keep one of these rows."
        )
