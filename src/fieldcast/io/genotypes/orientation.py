"""Detection of whether a marker table has lines or markers in its rows."""

import re
from collections.abc import Sequence

from fieldcast.errors import InputError
from fieldcast.io.grid import WideTableParser

# Naming conventions in descending order of reliability, each with the orientation of a table whose rows follow it.
_NAME_PATTERNS = {
    re.compile(r"snp|marker|rs\d|ax-\d|(s|chr|gm)\w{1,3}[_:]\d{4}|pz[abe][-\d]|wpt", re.I): "markers_in_rows",
    re.compile(r".*snp|(m|mk|mrk|loc|locus)[-_.]?\d+$|id\d{6}|\w+[_:]\d{5}|chr\d", re.I): "markers_in_rows",
    re.compile(r"(l|g|line|geno|gid|ind|sample|acc|entry|taxa|ril|dh|fam|f)[-_. ]?\d", re.I): "lines_in_rows",
}
_TRANSPOSED = {"markers_in_rows": "lines_in_rows", "lines_in_rows": "markers_in_rows"}
# Heuristics: the sizes above which the longer axis holds the markers.
_MIN_MARKER_COLUMNS, _MIN_MARKER_ROWS, _MIN_ROWS_PER_COLUMN = 500, 5_000, 10


def detect_orientation(parser: WideTableParser, heading_orientation: str | None, default: str | None) -> str:
    """Return "lines_in_rows" or "markers_in_rows".

    Args:
        parser: The parsed table.
        heading_orientation: The orientation that the column names imply, if any.
        default: The format's convention, which only unambiguous marker names override.

    Raises:
        InputError: The evidence is absent or contradictory.
    """
    rows, columns = parser.labels["name"], parser.columns
    by_names = [_match_names(rows, columns, pattern) for pattern in _NAME_PATTERNS]
    if heading_orientation:
        # Transposing in a spreadsheet leaves the corner cell unchanged, so alone it does not outweigh the names.
        if len(parser.labels) > 1 or by_names[0] in (None, heading_orientation):
            return heading_orientation
    elif orientation := next(filter(None, [by_names[0], default, *by_names[1:]]), None):
        return orientation
    elif len(columns) > max(len(rows), _MIN_MARKER_COLUMNS):
        return "lines_in_rows"
    elif len(rows) > max(_MIN_ROWS_PER_COLUMN * len(columns), _MIN_MARKER_ROWS):
        return "markers_in_rows"
    raise InputError(
        f"{parser.path}: either the rows ({rows[0]!r}, ...) or the columns ({columns[0]!r}, ...) could be "
        "the lines. Set reading.orientation to lines_in_rows or markers_in_rows."
    )


def _match_names(rows: Sequence[str], columns: Sequence[str], pattern: re.Pattern[str]) -> str | None:
    """Return the orientation that is implied if `pattern` matches most names on exactly one axis."""
    samples = [names[:: len(names) // 200 + 1] for names in (rows, columns)]
    matches = tuple(2 * len(list(filter(pattern.match, sample))) > len(sample) for sample in samples)
    orientation = _NAME_PATTERNS[pattern]
    return {(True, False): orientation, (False, True): _TRANSPOSED[orientation]}.get((matches[0], matches[1]))
