"""Conversion of calls that are written as alleles to dosages of one allele of each marker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fieldcast.config.reading import ReaderOptions
from fieldcast.data.genotypes import MISSING, MULTIALLELIC_REASON
from fieldcast.io.genotypes.assembly import DecodedCalls
from fieldcast.io.grid import InvalidTokenError

# The alleles of a call. A missing call has none.
Call = tuple[str, ...]

DELETION = "-"
# Placeholders that `_resolve_deletions` replaces: a dash that may denote a missing allele, and an indel's other allele.
AMBIGUOUS_DASH, INSERTION = "~", "^"

MAX_PLOIDY = 12
_MAX_UNIQUE_CALLS = 5_000
# Up to this many unique calls, one comparison pass for each is faster than a histogram.
_MAX_CALLS_FOR_COMPARISON = 8
_CELLS_PER_CHUNK = 2**19


class CallEncoder:
    """A `TokenConverter` that assigns an integer code to each unique call. Code 0 is the missing call.

    Args:
        parse_call: Returns a token's alleles, or None if the token is not a call.
        examples: Valid tokens, for messages.
        reading: Supplies `missing_call`.
    """

    def __init__(self, parse_call: Callable[[str], Call | None], examples: str, reading: ReaderOptions) -> None:
        self.codes: dict[Call, int] = {(): 0}
        self._parse_call = parse_call
        self._examples = examples
        self._missing_token = reading.missing_call and reading.missing_call.casefold()
        self._token_codes: dict[str, int] = {}

    def __call__(self, tokens: pa.Array) -> np.ndarray:
        codes = [self._encode_token(index, token) for index, token in enumerate(tokens.to_pylist())]
        return np.array(codes, dtype=np.min_scalar_type(len(self.codes)))

    def _encode_token(self, index: int, token: str) -> int:
        if token not in self._token_codes:
            call = () if token.casefold() == self._missing_token else self._parse_call(token)
            if call is None or len(call) > MAX_PLOIDY:
                raise InvalidTokenError(
                    index,
                    f"is not a call such as {self._examples}. Correct it, name it in reading.missing_call if it "
                    "denotes a missing call, or list a column that holds no calls in reading.ignore_columns.",
                )
            if len(self.codes) > _MAX_UNIQUE_CALLS:
                raise InvalidTokenError(index, f"follows {_MAX_UNIQUE_CALLS:,} other unique calls. Keep only the SNPs.")
            self._token_codes[token] = self.codes.setdefault(tuple(sorted(call)), len(self.codes))
        return self._token_codes[token]


@dataclass(frozen=True)
class AlleleCounts:
    """The result of `count_alleles`.

    Attributes:
        matrix: markers × lines, the dosages of each marker's second allele.
        ploidy: The maximum dosage.
        alleles: For each marker: `ref`, `alt`, then any further observed alleles. An unknown allele is empty.
        extra_alleles: The dosages of the further alleles, by marker index and index in `alleles`.
    """

    matrix: np.ndarray
    ploidy: int
    alleles: list[Call]
    extra_alleles: dict[tuple[int, int], np.ndarray]

    def to_decoded_calls(self, coding: str) -> DecodedCalls:
        """Return the counts under the name `coding`, with multiallelic markers excluded."""
        columns = {
            "ref": [alleles[0] for alleles in self.alleles],
            "alt": [alleles[1] for alleles in self.alleles],
            "excluded": [
                f"{len(alleles)} {MULTIALLELIC_REASON} ({', '.join(sorted(alleles))})" if alleles[2:] else ""
                for alleles in self.alleles
            ],
        }
        extra = {(marker, self.alleles[marker][index]): row for (marker, index), row in self.extra_alleles.items()}
        return DecodedCalls(self.matrix, coding, self.ploidy, marker_columns=columns, extra_alleles=extra)


def is_called(call: Call | None) -> bool:
    """Return whether `call` is a genotype at any marker, rather than invalid or possibly missing."""
    return bool(call and AMBIGUOUS_DASH not in call)


def count_alleles(
    codes: np.ndarray, encoder: CallEncoder, declared: Sequence[Call] | None, ploidy: int | None
) -> AlleleCounts:
    """Choose each marker's `ref` and `alt`, and count `alt`.

    Args:
        codes: markers × lines, from `encoder`. It is overwritten if the dosages fit its item size.
        encoder: The encoder that produced `codes`.
        declared: The alleles that the file lists for each marker, the reference first.
        ploidy: The maximum dosage, or None for the most frequent number of alleles in a call.
    """
    calls = list(encoder.codes)
    height = max(1, _CELLS_PER_CHUNK // max(codes.shape[1], len(calls)))
    chunks = [slice(start, start + height) for start in range(0, len(codes), height)]
    bitsets: list[bytes] = []
    totals = np.zeros(len(calls), dtype=np.int64)
    for chunk in chunks:
        counts = _count_codes(codes[chunk], len(calls))
        totals += counts.sum(axis=0)
        bitsets.extend(map(bytes, np.packbits(counts > 0, axis=1)))
    ploidy = ploidy or _find_modal_ploidy(calls, totals)

    # Markers with the same set of calls and declared alleles form a group, which shares one lookup table.
    groups: dict[tuple[bytes, Call], int] = {}
    keys = zip(bitsets, declared or [()] * len(bitsets), strict=True)
    group_indices = np.array([groups.setdefault(key, len(groups)) for key in keys])
    alleles, lookups = [], []  # A lookup maps a code to the dosage of each allele.
    for bitset, listed in groups:
        present = np.flatnonzero(np.unpackbits(np.frombuffer(bitset, np.uint8))).tolist()
        resolved = _resolve_deletions({code: calls[code] for code in present}, listed)
        alleles.append(order := _order_alleles(sorted(set().union(*resolved.values())), listed))
        lookups.append({code: [call.count(a) * ploidy / len(call) for a in order] for code, call in resolved.items()})

    is_integer = all(dosage.is_integer() for lookup in lookups for row in lookup.values() for dosage in row)
    dtype, missing = (np.int8, MISSING) if is_integer else (np.float32, np.nan)

    def build_lookup(group: int, allele_index: int) -> np.ndarray:
        table = np.full(len(calls), missing, dtype)
        table[list(lookups[group])] = [dosages[allele_index] for dosages in lookups[group].values()]
        return table

    extra_alleles = {
        (marker, index): build_lookup(group, index).take(codes[marker])
        for marker, group in enumerate(group_indices.tolist())
        for index in range(2, len(alleles[group]))
    }
    matrix = codes.view(dtype) if is_integer and codes.itemsize == 1 else np.empty(codes.shape, dtype)
    for chunk in chunks:
        chunk_groups, rows = np.unique(group_indices[chunk], return_inverse=True)
        tables = np.array([build_lookup(group, 1) for group in chunk_groups])
        matrix[chunk] = tables.take(codes[chunk] + rows[:, None] * len(calls))
    return AlleleCounts(matrix, ploidy, [alleles[group] for group in group_indices], extra_alleles)


def _count_codes(codes: np.ndarray, code_count: int) -> np.ndarray:
    """Return the frequency of each code in each row."""
    if code_count <= _MAX_CALLS_FOR_COMPARISON:
        bitsets = (np.packbits(codes == code, axis=1) for code in range(code_count))
        return np.column_stack([np.bitwise_count(bits).sum(axis=1, dtype=np.int64) for bits in bitsets])
    cells = codes + np.arange(len(codes))[:, None] * code_count
    return np.bincount(cells.ravel("K"), minlength=len(codes) * code_count).reshape(-1, code_count)


def _find_modal_ploidy(calls: list[Call], totals: np.ndarray) -> int:
    """Return at least 2, so that haploid calls are doubled and comparable with diploid ones."""
    by_size = np.bincount([len(call) * is_called(call) for call in calls], weights=totals, minlength=3)[2:]
    return 2 + int(np.flatnonzero(by_size == by_size.max())[-1])


def _resolve_deletions(calls: dict[int, Call], declared: Call) -> dict[int, Call]:
    """Return one marker's non-missing calls, by code, without placeholders.

    A dash is an allele if the file declares it, or if a call has an explicit deletion and the marker
    has at most one other allele. Otherwise a call that contains a dash is missing.
    """
    observed = set().union(*calls.values())
    dashes = {DELETION, AMBIGUOUS_DASH, INSERTION}
    others = [allele for allele in dict.fromkeys([*declared, *sorted(observed)]) if allele not in {*dashes, ""}]
    is_indel = DELETION in declared or (DELETION in observed and len(others) < 2)
    replacements = {AMBIGUOUS_DASH: DELETION, INSERTION: next(iter(others), "+")}
    return {
        code: tuple(map(replacements.get, call, call, strict=True))
        for code, call in calls.items()
        if call and (is_indel or dashes.isdisjoint(call))
    }


def _order_alleles(observed: list[str], declared: Call) -> Call:
    """Observed alleles take precedence. The declared order, then the alphabet, determines which is `ref`."""
    ranked = list(filter(None, dict.fromkeys([*declared, *observed])))
    selected = sorted(ranked, key=lambda allele: allele not in observed)[: max(2, len(observed))]
    return (*sorted(selected, key=ranked.index), *[""] * (2 - len(selected)))
