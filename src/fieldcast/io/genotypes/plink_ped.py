"""PLINK's text file set: a .ped file with two alleles for each marker of the .map file."""

import re
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

from fieldcast.config.reading import ReaderOptions
from fieldcast.data.genotypes import Genotypes
from fieldcast.errors import InputError
from fieldcast.io.genotypes.allele_calls import Call, CallEncoder, count_alleles
from fieldcast.io.genotypes.assembly import Axis
from fieldcast.io.genotypes.plink_files import (
    SAMPLE_COLUMNS,
    Samples,
    assemble_plink,
    find_companion,
    get_suffix,
    read_columns,
    read_spaced_rows,
)
from fieldcast.io.genotypes.source import GenotypeSource
from fieldcast.io.grid import WideTableParser

_ALLELE = re.compile(r"[ACGTN]+|[BDI0-4+*.-]|<.+>")
# Six sample columns, of which the fifth is the sex code, and then a call.
_FIRST_ROW = re.compile(r"(\S+\s+){4}[012]\s+\S+\s+[ACGT0]\s+[ACGT]\b")


def matches_format(source: GenotypeSource) -> bool:
    """Return whether `source` has the suffix of a .ped or .map file, or has a .map file and a .ped row."""
    has_map = source.path.with_suffix(".map").is_file()
    return get_suffix(source.path) in (".ped", ".map") or (has_map and bool(_FIRST_ROW.match(source.first_line)))


def list_files(path: Path) -> list[Path]:
    """Return the .ped and .map files of the set that contains `path`."""
    return [find_companion(path, ".ped") if get_suffix(path) == ".map" else path, find_companion(path, ".map")]


def read_source(source: GenotypeSource) -> Genotypes:
    """Read the file set of `source`. The dosages count the allele that is later in the alphabet."""
    ped_path, map_path = list_files(source.path)
    line_numbers, (chromosomes, markers, *columns) = read_columns(map_path, source.reading, min_column_count=3)
    parser, encoder = parse_allele_rows(ped_path, source.reading, SAMPLE_COLUMNS, {"family": 0, "name": 1}, markers)
    return assemble_plink(
        ped_path,
        Samples(parser.labels["family"], Axis.from_rows(parser)),
        Axis(markers, lambda row: f"line {line_numbers[row]} of {map_path.name}"),
        count_alleles(parser.values.T, encoder, None, source.reading.ploidy).to_decoded_calls("alleles"),
        source.reading,
        chromosome=chromosomes,
        position=columns[:2][-1],  # The column of centimorgans is optional.
    )


def parse_allele_rows(
    path: Path, reading: ReaderOptions, leading_columns: list[str], labels: dict[str, int], names: Sequence[str]
) -> tuple[WideTableParser, CallEncoder]:
    """Parse a .ped or .tped file, in which a call is two cells or one cell of two letters.

    Args:
        path: The file.
        reading: Supplies `encoding` and `missing_call`.
        leading_columns: The names of the columns before the calls.
        labels: The indices of the leading columns to keep, by role.
        names: A name for each call of a row.
    """
    rows = read_spaced_rows(path, reading)
    head = list(islice(rows, 1))
    if not head:
        raise InputError(f"{path}: the file is empty. Copy it again.")
    first_calls = head[0][1].split("\t")[len(leading_columns) :]
    cells_per_call = 1 if len(first_calls) == len(names) and set(map(len, first_calls)) == {2} else 2
    header = leading_columns + [name for name in names for _ in range(cells_per_call)]
    parser = WideTableParser(path, header, labels, range(len(leading_columns), len(header)), cells_per_call)
    encoder = CallEncoder(_parse_call, "A G, or 0 0 if missing", reading)
    parser.parse_rows(chain(head, rows), encoder)
    return parser, encoder


def _parse_call(token: str) -> Call | None:
    alleles = token.upper().split() if "\t" in token else list(token.upper())
    if len(alleles) != 2 or not all(map(_ALLELE.fullmatch, alleles)):
        return None
    return tuple(alleles) if {"0", "N", "."}.isdisjoint(alleles) else ()
