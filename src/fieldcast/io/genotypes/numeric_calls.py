"""Detection of the coding of numeric calls, and their conversion to dosages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fieldcast.config.reading import ReaderOptions
from fieldcast.data.genotypes import MISSING, CountedAllele
from fieldcast.errors import InputError
from fieldcast.io.genotypes.allele_calls import MAX_PLOIDY
from fieldcast.io.genotypes.assembly import DecodedCalls
from fieldcast.io.grid import BLANK, TokenConverter, convert_to_floats
from fieldcast.io.numbers import is_number

# Maps a row index and a column index to their location in the input.
LocationFormatter = Callable[[int, int], str]

_CELLS_PER_CHUNK = 2**20
# Imputation software rounds to two decimals, and can exceed the range by this much.
_RANGE_TOLERANCE = 0.011
# Heuristic: a dosage above 2 indicates a polyploid only at this frequency and count. Rarer ones are errors.
_MIN_DOSAGE_FRACTION, _MIN_DOSAGE_COUNT = 0.002, 3
# A standardized marker is below the square root of the line count, which is at most 1,000.
_MAX_SCALED_VALUE = 1e4
_CODING_RANGES = {"0/1": (0, 1), "1/2": (1, 2), "-1/0/1": (-1, 1)}
# Indexed by code, and the last entry by MISSING. DArT's 2 is the heterozygote.
_DART_DOSAGES = np.array([0, 2, 1, MISSING], dtype=np.int8)
_ADVICE = (
    "Correct it, name it in reading.missing_call if it denotes a missing call, "
    "or list a column that holds no calls in reading.ignore_columns."
)


def create_number_converter(reading: ReaderOptions, missing_values: tuple[int, ...] = ()) -> TokenConverter:
    """Return a converter to the values of `compact_numbers`.

    Args:
        reading: Supplies `missing_call`.
        missing_values: The format's own codes for a missing call.
    """
    code = reading.missing_call or ""
    missing = [*missing_values, *(convert_to_floats(pa.array([code])) if is_number(code) else [])]

    def convert_tokens(tokens: pa.Array) -> np.ndarray:
        numbers = convert_to_floats(tokens, code, f"is not a dosage. {_ADVICE}")
        numbers[np.isin(numbers, missing)] = np.nan
        return compact_numbers(numbers)

    return convert_tokens


def compact_numbers(numbers: np.ndarray) -> np.ndarray:
    """Return the floats `numbers` as int8 with `BLANK` for NaN if all are small integers, and else as float32."""
    missing_mask = np.isnan(numbers)
    if (missing_mask | ((numbers == np.rint(numbers)) & (np.abs(numbers) < -BLANK))).all():
        return np.where(missing_mask, BLANK, numbers).astype(np.int8)
    return numbers.clip(-1e30, 1e30).astype(np.float32)


def decode_numbers(values: np.ndarray, reading: ReaderOptions, format_location: LocationFormatter) -> DecodedCalls:
    """Convert numbers to dosages, in place where the dtype allows it.

    Args:
        values: A matrix from `compact_numbers`, in either orientation, which the result keeps.
        reading: Supplies `coding` and `ploidy`, which are detected if unset.
        format_location: Locates a cell of `values`, for messages.
    """
    histogram = _compute_histogram(values)
    coding = reading.coding or _detect_coding(histogram, reading)
    unknown = CountedAllele.UNKNOWN
    if coding == "0/2/1":
        return DecodedCalls(_DART_DOSAGES[validate_codes(values, 2, format_location)], coding, counted_allele=unknown)
    if coding == "scaled":
        message = "is too large for a scaled marker. Correct it."
        _check_range(values, -_MAX_SCALED_VALUE, _MAX_SCALED_VALUE, format_location, message)
        return DecodedCalls(_convert_to_float32(values), "centred and scaled", reading.ploidy or 2, True, unknown)
    ploidy = reading.ploidy or (_detect_ploidy(histogram) if coding == "dosage" else 2)
    low, high = _CODING_RANGES.get(coding, (0, ploidy))
    if histogram.count_range(low, high) < histogram.call_count or histogram.fraction_count:
        message = (
            f"is out of range: the calls in this file range from {low} to {high}. {_ADVICE} "
            "If the entire file has another coding, set reading.ploidy or reading.coding."
        )
        _check_range(values, low - _RANGE_TOLERANCE, high + _RANGE_TOLERANCE, format_location, message)
    if coding == "dosage":
        coding = f"0 to {ploidy}".replace("0 to 2", "0/1/2")
    name = coding + ", fractional" * bool(histogram.fraction_count)
    return DecodedCalls(_rescale_values(values, low, high, ploidy), name, ploidy, counted_allele=unknown)


def validate_codes(values: np.ndarray, max_code: int, format_location: LocationFormatter) -> np.ndarray:
    """Return categorical codes as int8 with `MISSING`.

    Args:
        values: A matrix from `compact_numbers`.
        max_code: The highest valid code; the lowest is 0.
        format_location: Locates a cell of `values`, for messages.
    """
    message = f"is not one of this format's codes, which range from 0 to {max_code}. Read counts are not supported."
    _check_range(values, 0, max_code, format_location, message, integers_only=True)
    return np.fmax(values, MISSING).astype(np.int8, copy=False)


@dataclass(frozen=True)
class _Histogram:
    counts: np.ndarray  # By value, rounded away from zero and indexed as a byte.
    fraction_count: int
    negative_fraction_count: int
    unit_count: int  # The values of a float matrix that are exactly 1 or -1.

    def count_range(self, low: int, high: int) -> int:
        return int(self.counts[np.arange(low, high + 1)].sum())

    @property
    def call_count(self) -> int:
        return self.count_range(-127, 127)


def _compute_histogram(values: np.ndarray) -> _Histogram:
    counts = np.zeros(256, dtype=np.int64)
    fraction_count = negative_fraction_count = unit_count = 0
    for _, chunk in _generate_chunks(values):
        if chunk.dtype.kind == "f":
            called = chunk[~np.isnan(chunk)]
            fractions = called[called != np.rint(called)]
            fraction_count += len(fractions)
            negative_fraction_count += int((fractions < 0).sum())
            unit_count += int((np.abs(called) == 1).sum())
            chunk = np.copysign(np.ceil(np.abs(called) - _RANGE_TOLERANCE), called).clip(-127, 127).astype(np.int8)
        counts += np.bincount(chunk.view(np.uint8).ravel(), minlength=256)
    return _Histogram(counts, fraction_count, negative_fraction_count, unit_count)


def _detect_coding(histogram: _Histogram, reading: ReaderOptions) -> str:
    total = histogram.call_count
    # Centring leaves few integers and many negative values, which no missing-value code does.
    is_centred = histogram.fraction_count > total / 2 and histogram.negative_fraction_count > total / 10
    if is_centred and not (histogram.count_range(-1, 1) == total and histogram.unit_count):
        return "scaled"
    if histogram.count_range(-1, -1) > histogram.count_range(2, 127):
        return "-1/0/1"
    ones, twos = histogram.counts[1:3]
    if reading.ploidy or not ones:
        return "dosage"
    if not twos:
        return "0/1"
    return "1/2" if histogram.count_range(1, 2) == total and not histogram.fraction_count else "dosage"


def _detect_ploidy(histogram: _Histogram) -> int:
    """Odd ploidies are never inferred, because 3 is also a code for a missing call."""
    min_count = max(_MIN_DOSAGE_COUNT, _MIN_DOSAGE_FRACTION * histogram.call_count)
    ploidy = 2
    while ploidy < MAX_PLOIDY and histogram.counts[ploidy + 1 : ploidy + 3].min() >= min_count:
        ploidy += 2
    return ploidy


def _check_range(
    values: np.ndarray,
    low: float,
    high: float,
    format_location: LocationFormatter,
    message: str,
    integers_only: bool = False,
) -> None:
    for start, chunk in _generate_chunks(values):
        invalid_mask = (chunk < low) | (chunk > high)
        if values.dtype == np.int8:
            invalid_mask &= chunk != BLANK
        elif integers_only:
            invalid_mask |= chunk % 1 > 0
        if invalid_mask.any():
            row, column = np.argwhere(invalid_mask)[0] + [start, 0]
            raise InputError(f"{format_location(row, column)}: {values[row, column]:g} {message}")


def _convert_to_float32(values: np.ndarray) -> np.ndarray:
    return np.where(values == BLANK, np.float32("nan"), values) if values.dtype == np.int8 else values


def _rescale_values(values: np.ndarray, low: int, high: int, ploidy: int) -> np.ndarray:
    factor, remainder = divmod(ploidy, high - low)
    if remainder:
        values = _convert_to_float32(values)
    for _, chunk in _generate_chunks(values):
        if chunk.dtype.kind == "f":
            chunk[:] = (chunk.clip(low, high) - low) * (ploidy / (high - low))
        else:
            chunk[:] = np.maximum(np.maximum(chunk, low - 1) * factor - low * factor, MISSING)
    return values


def _generate_chunks(values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    height = max(1, _CELLS_PER_CHUNK // values.shape[1])
    for start in range(0, len(values), height):
        yield start, values[start : start + height]
