"""A file that lists lines or families."""

from pathlib import Path

from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError
from fieldcast.io.cells import normalize_name
from fieldcast.io.phenotypes.column_names import ROLE_NAMES
from fieldcast.io.text import read_rows

# A title and a few notes may precede the header.
_HEADER_SEARCH_ROW_COUNT = 10


def read_name_list(path: Path) -> tuple[str, ...]:
    """Return the distinct names in the file at `path`.

    They are in the column with a usual header for lines or families. Without such a header, every cell is a name.
    """
    rows = [cells for _, cells in read_rows(path, ReaderOptions())]
    headers = (
        (row_index, column_index)
        for names in [*ROLE_NAMES["line"], *ROLE_NAMES["family"], {"candidate", "candidates"}]
        for row_index, cells in enumerate(rows[:_HEADER_SEARCH_ROW_COUNT])
        for column_index, cell in enumerate(cells)
        if normalize_name(cell) in names
    )
    if header := next(headers, None):
        rows = [cells[header[1] : header[1] + 1] for cells in rows[header[0] + 1 :]]
    if not (names := tuple(dict.fromkeys(cell for cells in rows for cell in cells if cell))):
        raise InputError(f"{path}: there are no names. Write one line or family on each row.")
    return names
