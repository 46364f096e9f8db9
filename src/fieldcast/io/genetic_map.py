"""Linkage maps: a marker, its chromosome and its position in centimorgans in each row."""

from pathlib import Path

import pandas as pd

from fieldcast.config.reading import DEFAULT_READER_OPTIONS, ReaderOptions
from fieldcast.data.genetic_map import GeneticMap
from fieldcast.errors import InputError, quote_names
from fieldcast.io.cells import MISSING_TOKENS, normalize_name
from fieldcast.io.numbers import parse_numbers
from fieldcast.io.phenotypes.column_names import expand_names
from fieldcast.io.phenotypes.table import MAX_LISTED_COLUMNS, ROW_NAMES, Table
from fieldcast.io.phenotypes.text_table import read_text_table

_MARKER_NAMES = frozenset({*expand_names("marker snp locus mkr rs", "name id"), "id", "name"})
_CHROMOSOME_NAMES = frozenset(expand_names("chromosome chrom chr linkagegroup lg", "name id"))
_CENTIMORGAN_NAMES = frozenset(
    {"cm", "centimorgans", "geneticposition", *(f"{name}cm" for name in ("position", "pos"))}
)
_POSITION_NAMES = frozenset({"position", "pos", "mapposition", "positionbp", "posbp", "bp"})
# Published chromosomes reach a few hundred cM, and inflated maps about a thousand. Base pairs run to millions.
MAX_CHROMOSOME_CM = 2000
# The names that PLINK and genome assemblies give to markers without a chromosome.
UNPLACED_CHROMOSOMES = MISSING_TOKENS | {"0", "u", "un", "chrun", "chr0", "chr00", "unknown", "unmapped"}


def read_genetic_map(path: Path, reading: ReaderOptions = DEFAULT_READER_OPTIONS) -> GeneticMap:
    """Read a linkage map from delimited text or a workbook. A row without a chromosome or position is omitted.

    Args:
        path: A table with the columns marker, chromosome and position_cm, under these or other usual names.
        reading: The encoding, separator, decimal mark and sheet.

    Raises:
        InputError: A column is absent, a marker has two positions, or the positions are in base pairs.
    """
    table = read_text_table(path, reading, _MARKER_NAMES)
    marker = _find_column(table, "marker", _MARKER_NAMES, frozenset({normalize_name(ROW_NAMES)}))
    chromosome = _find_column(table, "chromosome", _CHROMOSOME_NAMES)
    position = _find_column(table, "position", _CENTIMORGAN_NAMES, _POSITION_NAMES)
    cells = table.cells
    values = parse_numbers(
        cells[position].tolist(), reading, lambda row: f"{table.format_location(cells.index[row])}, column {position!r}"
    )
    positions = pd.DataFrame({"marker": cells[marker], "chromosome": cells[chromosome], "position_cm": values})
    is_placed = positions["position_cm"].notna() & ~positions["chromosome"].str.casefold().isin(UNPLACED_CHROMOSOMES)
    positions = positions[is_placed].drop_duplicates()
    if positions["position_cm"].max() > MAX_CHROMOSOME_CM:
        row = positions["position_cm"].idxmax()
        raise InputError(
            f"{table.format_location(row)}: the position {cells[position][row]} is in base pairs, or exceeds "
            f"{MAX_CHROMOSOME_CM} cM. Give a linkage map in centimorgans, in a column position_cm."
        )
    if (is_repeated := positions.duplicated("marker")).any():
        row = is_repeated.idxmax()
        raise InputError(
            f"{table.format_location(row)}: {positions['marker'][row]!r} has a second position. Remove one."
        )
    return GeneticMap(positions.set_index("marker"), str(path))


def _find_column(table: Table, role: str, *name_groups: frozenset[str]) -> str:
    for names in name_groups:
        for column in table.cells:
            if normalize_name(column) in names:
                return column
    raise InputError(
        f"{table.path}: no column has a usual name for the {role}. The columns are "
        f"{quote_names(table.cells, MAX_LISTED_COLUMNS)}. Use the header marker, chromosome, position_cm."
    )
