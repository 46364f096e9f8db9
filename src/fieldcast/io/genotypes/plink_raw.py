"""PLINK's additive export (--recode A, --export A): dosages under column names such as snp1_G."""

import re
from dataclasses import replace

from fieldcast.data.genotypes import Genotypes
from fieldcast.errors import InputError
from fieldcast.io.cells import normalize_name
from fieldcast.io.genotypes.assembly import Axis
from fieldcast.io.genotypes.column_roles import find_ignored_columns
from fieldcast.io.genotypes.numeric_calls import create_number_converter, decode_numbers
from fieldcast.io.genotypes.plink_files import Samples, assemble_plink, normalize_code
from fieldcast.io.genotypes.source import GenotypeSource
from fieldcast.io.grid import WideTableParser

# With include-alt, the uncounted allele follows in parentheses.
_HEADING = re.compile(r"(?P<marker>.+?)(?:_(?P<alt>[^_(]+)(?:\(/(?P<ref>.+)\))?)?")


def matches_format(source: GenotypeSource) -> bool:
    """Return whether `source` has the sample columns of a .raw file."""
    return source.has_header(_is_header)


def read_source(source: GenotypeSource) -> Genotypes:
    """Read `source` as a .raw file. The dosages count the allele in each column name."""
    table, reading = source.split_at_header(_is_header), source.reading
    headings = list(map(normalize_name, table.header))
    columns = set(table.find_filled_columns()) - find_ignored_columns(table, reading)
    # --recode AD adds a column of heterozygosity for each marker.
    start = headings.index("phenotype") + 1
    calls = [column for column in sorted(columns) if column >= start and not table.header[column].endswith("_HET")]
    if not calls:
        raise InputError(f"{table.location}: no markers follow PHENOTYPE. Export the file again.")
    labels = {"family": table.find_filled_columns()[0], "name": headings.index("iid")}
    parser = WideTableParser(table.path, table.header, labels, table.require_names(calls))
    parser.parse_rows(table.rows, create_number_converter(reading))
    diploid = reading.model_copy(update={"coding": "dosage", "ploidy": 2})
    decoded = decode_numbers(parser.values, diploid, parser.format_location)
    parts = [match.groupdict("") for match in filter(None, map(_HEADING.fullmatch, parser.columns))]
    return assemble_plink(
        source.path,
        Samples(parser.labels["family"], Axis.from_rows(parser)),
        replace(Axis.from_columns(parser), names=[part["marker"] for part in parts]),
        replace(decoded, matrix=decoded.matrix.T),
        reading,
        ref=[normalize_code(part["ref"]) for part in parts],
        alt=[normalize_code(part["alt"]) for part in parts],
    )


def _is_header(headings: list[str]) -> bool:
    """PLINK 2 can omit FID and add SID."""
    return bool(re.match(r"(fid )?iid (sid )?pat mat sex phenotype\b", " ".join(headings[:8])))
