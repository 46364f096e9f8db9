"""A marker matrix or data frame in an R file."""

from dataclasses import replace

import pandas as pd

from fieldcast.data.genotypes import Genotypes
from fieldcast.errors import InputError
from fieldcast.io import r_matrices
from fieldcast.io.genotypes.allele_calls import MAX_PLOIDY
from fieldcast.io.genotypes.column_roles import is_call
from fieldcast.io.genotypes.source import GenotypeSource
from fieldcast.io.genotypes.table import create_genotypes
from fieldcast.io.rdata_file import is_rdata

# Heuristic: a marker table has calls in over this fraction of its columns, and trial data does not.
_MIN_CALL_COLUMN_FRACTION = 0.7


def matches_format(source: GenotypeSource) -> bool:
    """Return whether `source` is an R file."""
    return is_rdata(source.path)


def read_source(source: GenotypeSource) -> Genotypes:
    """Read the table of `source` that `reading.r_object` names, or else `Markers`, or else the one that has calls."""
    path, requested = source.path, source.reading.r_object
    tables = r_matrices.read_tables(path)
    kinships = [name for name, table in tables.items() if r_matrices.is_kinship(table)]
    candidates = [name for name, table in tables.items() if name not in (*kinships, "Pheno") and _holds_calls(table)]
    # Standardized traits resemble scaled markers, so a wider table of discrete calls takes precedence.
    width = max((tables[name].shape[1] for name in candidates if _is_discrete(tables[name])), default=0)
    candidates = [name for name in candidates if _is_discrete(tables[name]) or tables[name].shape[1] > width]
    if "Markers" in tables:
        candidates = ["Markers"]
    if kinships and not (candidates or requested):
        raise InputError(f"{path}: it contains a kinship ({kinships[0]}) but no markers. Pass it with --kinship.")
    name = r_matrices.select_table(path, tables, requested, candidates, "marker matrix")
    table = tables[name]
    if not r_matrices.has_names(table.columns):
        table = table.set_axis([f"marker_{column + 1}" for column in range(table.shape[1])], axis="columns")
    index_name = "" if r_matrices.has_names(table.index) else None
    if index_name is None and _holds_calls(table.iloc[:, :1]) and table.iloc[:, 0].duplicated().any():
        raise InputError(f"{path}: {name} has no line names. In R, set its rownames() and save it again.")
    genotypes = create_genotypes(table, f"{path}, object {name}", source.columns, source.reading, index_name)
    return replace(genotypes, source=str(path), notes=genotypes.notes | {"object": name})


def _holds_calls(table: pd.DataFrame) -> bool:
    def is_valid(cell: object) -> bool:
        return is_call(cell) if isinstance(cell, str) else isinstance(cell, int | float) and abs(cell) <= MAX_PLOIDY

    sample = table.iloc[:50, :200].astype(object)
    call_column_count = sum(all(map(is_valid, cells.dropna())) for _, cells in sample.items())
    return call_column_count > _MIN_CALL_COLUMN_FRACTION * sample.shape[1]


def _is_discrete(table: pd.DataFrame) -> bool:
    return not (table.iloc[:50, :200].select_dtypes("float") % 1 > 0).any(axis=None)
