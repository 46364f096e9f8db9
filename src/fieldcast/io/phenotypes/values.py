"""The names of traits, and their cells as numbers."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError, quote_names
from fieldcast.io.cells import MISSING_TOKENS
from fieldcast.io.numbers import is_number, parse_numbers
from fieldcast.io.phenotypes.table import Table

# Breedbase appends the time of the observation to the value.
_TIMESTAMP_PATTERN = re.compile(r", ?\d{4}-\d\d-\d\d[ T_]\d\d:\d\d.*")
_USUAL_MISSING_NUMBERS = [-999, -9999]
# A trait with other values below this, such as deviations in kg/ha, can reach `_USUAL_MISSING_NUMBERS`.
_NEGATIVE_TRAIT_THRESHOLD = -100


def match_traits(table: Table, requested_traits: Sequence[str], available_traits: Iterable[str]) -> dict[str, str]:
    """Map each of `requested_traits` that `table` has to its name among `available_traits`."""
    available_traits = list(available_traits)
    matched = {}
    for name in requested_traits:
        matches = [name] if name in available_traits else [t for t in available_traits if _matches_name(t, name)]
        if len(matches) > 1:
            raise InputError(f"{table.path}: the trait {name!r} could be {quote_names(matches)}. Name it in full.")
        if matches:
            matched[name] = matches[0]
    return matched


def remove_ontology_code(trait: str) -> str:
    """Return `trait` without the code in a name such as `dry yield|CO_334:0000014`."""
    return trait.partition("|")[0].strip()


def _matches_name(trait: str, name: str) -> bool:
    return name.casefold() in (trait.casefold(), remove_ontology_code(trait).casefold())


class ValueParser:
    """Converts the cells of one table to numbers.

    Args:
        table: The table, for its format and for locations in messages.
        reading: The decimal mark.
        missing_value: An additional code for a missing value.

    Attributes:
        missing_code_count: The number of values that were numeric codes for a missing value.
    """

    def __init__(self, table: Table, reading: ReaderOptions, missing_value: str | None) -> None:
        self._table = table
        self._reading = reading.model_copy(update={"decimal": None}) if table.format == "R" else reading
        self._missing_text = (missing_value or "").casefold()
        # Codes are also compared as numbers, since -9 may be written as -9.0.
        self._missing_numbers = [] if table.missing_number is None else [table.missing_number]
        if is_number(self._missing_text):
            options = ReaderOptions(decimal="comma" if "," in self._missing_text else "point")
            self._missing_numbers.extend(parse_numbers([self._missing_text], options, lambda _: "layout.missing_value"))
        self.missing_code_count = 0

    def is_numeric(self, cells: pd.Series) -> bool:
        """Return whether at least half of the `cells` that are not missing are numbers."""
        filled_count = number_count = 0
        counts = cells.value_counts(sort=False)
        for cell, count in zip(self._strip_annotations(counts.index), counts.tolist(), strict=True):
            if is_number(cell):
                number_count += count
            if cell.casefold() not in MISSING_TOKENS:
                filled_count += count
        return number_count > 0 and 2 * number_count >= filled_count

    def parse_columns(self, columns: Sequence[pd.Series]) -> list[pd.Series]:
        """Convert `columns` to floats, with one decimal mark for all of them and NaN for missing values."""
        factorized = [pd.factorize(column) for column in columns]
        offsets = np.cumsum([0, *(len(uniques) for _, uniques in factorized)])

        def format_location(unique_index: int) -> str:
            index = int(np.searchsorted(offsets, unique_index, side="right")) - 1
            label = columns[index].index[np.argmax(factorized[index][0] == unique_index - offsets[index])]
            return f"{self._table.format_location(label)}, column {columns[index].name!r}"

        texts = [cell for _, uniques in factorized for cell in self._strip_annotations(uniques)]
        numbers = parse_numbers(texts, self._reading, format_location)
        parsed = []
        for column, (codes, uniques), offset in zip(columns, factorized, offsets, strict=False):
            if _mixes_percentages_and_fractions(uniques.tolist(), numbers[offset : offset + len(uniques)]):
                raise InputError(
                    f"{format_location(offset + int(uniques.str.endswith('%').argmax()))}: a percentage, but other "
                    "values of this trait are fractions below 1. Write all of them in one way."
                )
            parsed.append(pd.Series(self._mask_missing_codes(numbers[offset + codes]), column.index, name=column.name))
        return parsed

    def _strip_annotations(self, cells: pd.Index) -> list[str]:
        """Remove timestamps and percent signs, and blank the configured code for a missing value."""
        texts = [_TIMESTAMP_PATTERN.sub("", cell) if ":" in cell else cell for cell in cells.tolist()]
        return ["" if text.casefold() == self._missing_text else text.removesuffix("%").rstrip() for text in texts]

    def _mask_missing_codes(self, values: np.ndarray) -> np.ndarray:
        declared_mask = np.isin(values, self._missing_numbers)
        mask = declared_mask | np.isin(values, _USUAL_MISSING_NUMBERS)
        if (values[~mask] < _NEGATIVE_TRAIT_THRESHOLD).any():
            mask = declared_mask
        self.missing_code_count += int(mask.sum())
        return np.where(mask, np.nan, values)


def _mixes_percentages_and_fractions(cells: list[str], numbers: np.ndarray) -> bool:
    """Detect the text `35%` beside 0.35, which is how a workbook stores a cell that displays 35%."""
    percentage_mask = np.array([cell.endswith("%") for cell in cells], dtype=bool)
    others = numbers[~percentage_mask]
    return bool((numbers[percentage_mask] > 1).any() and ((others > 0) & (others < 1)).any() and not (others > 1).any())
