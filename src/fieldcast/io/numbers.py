"""Parsing of numbers with a decimal point or a decimal comma."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError
from fieldcast.io.cells import MISSING_TOKENS


def _compile_number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    integer = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} \u00a0\u202f'’][0-9]{{3}})+)"
    return re.compile(rf"[-+−]?(?:{integer}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?")


_NUMBER = {"point": _compile_number_pattern(".", ","), "comma": _compile_number_pattern(",", ".")}
_SIGNS_AND_SPACES = str.maketrans("−", "-", " \u00a0\u202f'’")
_TO_PYTHON = {
    "point": _SIGNS_AND_SPACES | str.maketrans("", "", ","),
    "comma": _SIGNS_AND_SPACES | str.maketrans(",", ".", "."),
}


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number with either decimal mark."""
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


def parse_numbers(cells: Sequence[str], reading: ReaderOptions, format_location: Callable[[int], str]) -> np.ndarray:
    """Return `cells` as floats, with NaN for `MISSING_SPELLINGS`.

    Args:
        cells: The text of one column.
        reading: Supplies `decimal`, which is detected if unset.
        format_location: Maps an index of `cells` to a location, such as "trial.csv, line 7, column 'yield'".
    """
    distinct = [cell for cell in dict.fromkeys(cells) if cell.casefold() not in MISSING_TOKENS]

    def create_error(cell: str, problem: str) -> InputError:
        return InputError(f"{format_location(list(cells).index(cell))}: {cell!r} {problem}")

    mark = reading.decimal or _detect_decimal_mark(distinct, create_error)
    values = {}
    for cell in distinct:
        if not _NUMBER[mark].fullmatch(cell):
            problem = f"is not a number with a decimal {mark}" if is_number(cell) else "is not a number"
            raise create_error(cell, f"{problem}. Correct it, or leave the cell empty if the value is missing.")
        values[cell] = float(cell.translate(_TO_PYTHON[mark]))
        if abs(values[cell]) > 1e30:
            raise create_error(cell, "is too large to be a measurement. Correct it.")
    return np.array([values.get(cell, np.nan) for cell in cells], dtype=float)


def _detect_decimal_mark(cells: list[str], create_error: Callable[[str, str], InputError]) -> str:
    with_comma = [cell for cell in cells if "," in cell and is_number(cell)]
    if not with_comma:
        return "point"
    with_point = [cell for cell in cells if "." in cell and is_number(cell)]
    marks = [mark for mark, pattern in _NUMBER.items() if all(map(pattern.fullmatch, with_comma + with_point))]
    # 1.234 beside 5,6 may be a typing error; only 1.234,5 shows that thousands are grouped.
    if len(marks) == 1 and (not with_point or any("," in cell for cell in with_point)):
        return marks[0]
    if with_point:
        raise create_error(
            with_comma[0],
            f"has a comma, but {with_point[0]!r} has a point. Use one decimal mark, "
            "or set reading.decimal to point or comma if the other one groups thousands.",
        )
    raise create_error(
        with_comma[0], "may have a decimal comma or a thousands separator. Set reading.decimal to comma or point."
    )
