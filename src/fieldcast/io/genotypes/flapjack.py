"""Flapjack's genotype file: a marker table with lines in its rows, in which a row that starts with # is a comment."""

from dataclasses import replace

from fieldcast.data.genotypes import Genotypes
from fieldcast.errors import InputError
from fieldcast.io.cells import normalize_name
from fieldcast.io.genotypes.dialects import Dialect
from fieldcast.io.genotypes.source import GenotypeSource
from fieldcast.io.genotypes.table import read_table, split_table


def matches_format(source: GenotypeSource) -> bool:
    """Return whether `source` starts with Flapjack's file tag."""
    return _get_tag(source).startswith("fjfile")


def read_source(source: GenotypeSource) -> Genotypes:
    """Read `source` as a Flapjack genotype file."""
    if matches_format(source) and "genotype" not in _get_tag(source):
        raise InputError(f"{source.path}, line 1: the tag is not GENOTYPE. Pass the file with # fjFile = GENOTYPE.")
    table = split_table(source.path, (row for row in source.read_rows() if not row[1].lstrip(" ").startswith("#")))
    header, *body = (row for line_number, row in source.head if line_number >= table.line_number)
    # An empty cell is a missing call, so a tab at the end of every row adds a marker, which QC drops.
    if header.count("\t") == body[0].count("\t") == len(table.header):
        sample = [[*cells, ""] for cells in table.sample]
        table = replace(table, header=[*table.header, "unnamed last column"], sample=sample)
    return read_table(table, source.columns, source.reading, Dialect(orientation="lines_in_rows"))


def _get_tag(source: GenotypeSource) -> str:
    return normalize_name("".join(row[:50] for _, row in source.head[:1]))
