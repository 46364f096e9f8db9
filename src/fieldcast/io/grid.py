"""Block-wise parsing of the body of a wide table into one matrix.

A block of a million cells contains few unique tokens. Arrow dictionary-encodes the block, so
Python converts each unique token once and never iterates over cells.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fieldcast.errors import InputError
from fieldcast.io.cells import MISSING_TOKENS, format_cell
from fieldcast.io.limits import check_limit
from fieldcast.io.text import NumberedRow

# The sentinel for an empty cell in an int8 matrix, where -1 can be a value.
BLANK = -128

# Maps unique tokens to their values, or raises `InvalidTokenError`.
TokenConverter = Callable[[pa.Array], np.ndarray]

_CHARACTERS_PER_BLOCK = 2**20
_CELLS_PER_FRAME_BLOCK = 2**17
_PLAIN_NUMBER = r"^[-+]?([0-9]{1,9}\.?[0-9]*|\.[0-9]+)([eE](-[0-9]{1,3}|\+?0*[0-9]))?$"


class InvalidTokenError(Exception):
    """Raised by a `TokenConverter` for the token at `index`. The parser prefixes `message` with the location."""

    def __init__(self, index: int, message: str) -> None:
        self.index = index
        self.message = message


class WideTableParser:
    """Accumulates a matrix of values and the text labels of its rows.

    Args:
        path: The input, for messages.
        header: The column names.
        labels: The indices of the columns to keep as text, by role. The role "name" is quoted in messages.
        value_columns: The indices of the columns that form the matrix, in ascending order.
        cells_per_value: 2 if each allele of a call has its own cell.
    """

    def __init__(
        self,
        path: Path | str,
        header: Sequence[str],
        labels: Mapping[str, int],
        value_columns: Sequence[int],
        cells_per_value: int = 1,
    ) -> None:
        self.path = path
        self.columns = [header[column] for column in value_columns[::cells_per_value]]
        self.value_columns = value_columns[::cells_per_value]
        self.row_numbers: list[int] = []
        self.row_unit = "line"
        self.labels: dict[str, list[str]] = {role: [] for role in labels}
        self._width = len(header)
        self._label_columns = labels
        self._cells_per_value = cells_per_value
        # Python splits a row only as far as its last column that is not a value.
        self._max_split = max(set(range(len(header))).difference(value_columns), default=-1) + 1
        self._value_fields = [column for column in value_columns if column <= self._max_split]
        self._buffer = bytearray()  # Grows in place, so the matrix is never held twice.
        self._dtype = np.dtype(np.int8)

    @property
    def values(self) -> np.ndarray:
        """The rows × columns matrix."""
        return np.frombuffer(self._buffer, self._dtype).reshape(-1, len(self.columns))

    def format_location(self, row: int, column: int) -> str:
        """Return the location of `values[row, column]` in the input."""
        return f"{self.format_row_location(row)}, column {self.columns[column]!r}"

    def format_row_location(self, row: int) -> str:
        """Return the location of `values[row]` in the input."""
        return f"{self.path}, {self.row_unit} {self.row_numbers[row]} ({self.labels['name'][row]!r})"

    def parse_rows(self, rows: Iterable[NumberedRow], convert: TokenConverter) -> None:
        """Append the tab-separated `rows`, whose unique tokens `convert` maps to values."""
        for block in self._generate_blocks(rows):
            check_limit(self.path, "calls", len(self.row_numbers) * len(self.columns))
            self._append_tokens(*_encode_cells(block, len(self.columns), self._cells_per_value), convert)

    def parse_frame(self, frame: pd.DataFrame, convert: TokenConverter) -> None:
        """Read the rows of `frame`, whose columns follow the header, as `parse_rows` reads text with `convert`."""
        self.row_unit = "row"
        self.labels = {role: format_cells(frame.iloc[:, column]) for role, column in self._label_columns.items()}
        values = frame.iloc[:, list(self.value_columns)]
        is_numeric = all(map(pd.api.types.is_numeric_dtype, set(values.dtypes)))
        cells = values.to_numpy(float if is_numeric else object, na_value=np.nan)
        for block in np.array_split(cells, min(len(cells), cells.size // _CELLS_PER_FRAME_BLOCK + 1)):
            self.row_numbers += range(len(self.row_numbers) + 1, len(self.row_numbers) + len(block) + 1)
            if is_numeric:
                self._append_tokens(pa.array(block.ravel()), np.arange(block.size), convert)
            else:
                codes, unique = pd.factorize(block.ravel(), use_na_sentinel=False)
                self._append_tokens(pa.array(format_cells(pd.Series(unique, dtype=object))), codes, convert)

    def _generate_blocks(self, rows: Iterable[NumberedRow]) -> Iterator[list[str]]:
        block: list[str] = []
        character_count = 0
        for line_number, row in rows:
            cells = self._fit_to_header(line_number, row).split("\t", self._max_split)
            self.row_numbers.append(line_number)
            for role, column in self._label_columns.items():
                self.labels[role].append(sys.intern(cells[column].strip()))
            block.append("\t".join([cells[column] for column in self._value_fields]))
            character_count += len(row)
            if character_count > _CHARACTERS_PER_BLOCK:
                yield block
                block, character_count = [], 0
        if block:
            yield block

    def _fit_to_header(self, line_number: int, row: str) -> str:
        """Return `row` without the empty cells past the header's width."""
        excess_count = row.count("\t") + 1 - self._width
        if excess_count == 0:
            return row
        if excess_count > 0:
            fitted, *excess = row.rsplit("\t", excess_count)
            if not "".join(excess).strip():
                return fitted
            advice = (
                f"It extends past the last column, {self.columns[-1]!r}. "
                "Remove the extra cells, or put quotes around a name that contains the separator."
            )
        else:
            absent = self.columns[excess_count // self._cells_per_value :]
            advice = (
                f"It ends before column {absent[0]!r}. "
                "If the file is truncated, copy it again; otherwise give the row a cell for each column."
            )
        first_cell = row[:40].partition("\t")[0]
        raise InputError(
            f"{self.path}, line {line_number} ({first_cell!r}): the row has {self._width + excess_count} cells "
            f"where {self._width} are expected. {advice}"
        )

    def _append_tokens(self, tokens: pa.Array, codes: np.ndarray, convert: TokenConverter) -> None:
        try:
            values = convert(tokens).take(codes)
        except InvalidTokenError as error:
            row, column = divmod(int(np.argmax(codes == error.index)), len(self.columns))
            location = self.format_location(len(self.row_numbers) - len(codes) // len(self.columns) + row, column)
            token = tokens[error.index].as_py().replace("\t", " ")
            raise InputError(f"{location}: {token[:40]!r} {error.message}") from None
        if values.itemsize > self._dtype.itemsize or not self._buffer:
            self._buffer = bytearray(_cast_values(self.values, values.dtype).data)
            self._dtype = values.dtype
        self._buffer += _cast_values(values, self._dtype).data


def format_cells(values: pd.Series | pd.Index) -> list[str]:
    """Return `values` as stripped text, with missing values as empty strings."""
    return [format_cell(value).strip() for value in values.to_numpy(object, na_value="")]


def convert_unique(tokens: pa.Array, convert: TokenConverter) -> np.ndarray:
    """Apply `convert` to `tokens` that contain duplicates, such as the subfields of unique cells."""
    encoded = tokens.dictionary_encode()
    codes = encoded.indices.to_numpy()
    try:
        return convert(encoded.dictionary).take(codes)
    except InvalidTokenError as error:
        raise InvalidTokenError(int(np.argmax(codes == error.index)), error.message) from None


def convert_to_floats(
    tokens: pa.Array,
    missing_code: str | None = None,
    message: str = "is not a number. Correct it, or leave the cell empty if it is missing.",
) -> np.ndarray:
    """Return `tokens` as floats. No dosage or kinship reaches 1,000, so a comma is a decimal mark.

    Args:
        tokens: The text of the cells, or the numbers of a data frame.
        missing_code: A token that becomes NaN, as do `MISSING_SPELLINGS`.
        message: The text of the `InvalidTokenError` for any other token that is not a number.
    """
    if pa.types.is_floating(tokens.type):
        return tokens.to_numpy().copy()
    text = pc.replace_substring(pc.replace_substring(tokens, ",", "."), "−", "-")
    is_number = pc.match_substring_regex(text, _PLAIN_NUMBER)
    numbers = pc.if_else(is_number, text, "nan").cast(pa.float64()).to_numpy().copy()
    missing_tokens = MISSING_TOKENS | {(missing_code or "").casefold()}
    for index in np.flatnonzero(np.isnan(numbers)):
        if tokens[index].as_py().casefold() not in missing_tokens:
            raise InvalidTokenError(int(index), message)
    return numbers


def _encode_cells(rows: list[str], column_count: int, cells_per_value: int) -> tuple[pa.Array, np.ndarray]:
    """Return the unique tokens in order of first occurrence, and each cell's index among them."""
    text = "\t".join(["", *rows, ""]).encode()
    width, remainder = divmod(len(text) - 1, len(rows) * column_count)
    if cells_per_value == 1 and width in (2, 4) and not remainder:
        # A cell such as 2 or 0/1 is one machine word with its tab, and words hash several times faster.
        words = np.frombuffer(text, f"<u{width}", len(rows) * column_count)
        encoded = pa.array(words).dictionary_encode()
        unique = [word.to_bytes(width, "little") for word in encoded.dictionary.to_pylist()]
        if all(word.startswith(b"\t") for word in unique):
            return pa.array([word.decode().strip() for word in unique]), encoded.indices.to_numpy()
    tabs = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\t"))
    offsets = np.ascontiguousarray(tabs[::cells_per_value], dtype=np.int64)
    # Each cell keeps its preceding tab, so that Arrow can use the text without a copy.
    cells = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))
    encoded = cells.dictionary_encode()
    return pc.utf8_trim_whitespace(encoded.dictionary), encoded.indices.to_numpy()


def _cast_values(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    result = values.astype(dtype, copy=False).reshape(-1)
    if values.dtype == np.int8 and dtype.kind == "f":
        result[result == BLANK] = np.nan
    return result
