"""Genotype readers.

A format is a module of this package that is listed in `FORMATS`. It defines
`matches_format(source) -> bool` and `read_source(source) -> Genotypes`, and
`list_files(path) -> list[Path]` if it reads companion files.
"""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from fieldcast.config.columns import DEFAULT_COLUMN_OPTIONS, ColumnOptions
from fieldcast.config.reading import DEFAULT_READER_OPTIONS, ReaderOptions
from fieldcast.data.genotypes import Genotypes
from fieldcast.errors import InputError, quote_names
from fieldcast.io.genotypes.source import GenotypeSource

# The first format that matches a file reads it, so binary formats precede text and `table` is last.
FORMATS = (
    "rdata",
    "plink_bed",
    "vcf",
    "plink_tped",
    "plink_ped",
    "flapjack",
    "hapmap",
    "plink_raw",
    "dart",
    "call_list",
    "table",
)


def read_genotypes(
    path: Path,
    columns: ColumnOptions = DEFAULT_COLUMN_OPTIONS,
    reading: ReaderOptions = DEFAULT_READER_OPTIONS,
    format: str | None = None,
) -> Genotypes:
    """Read a genotype file.

    Args:
        path: The file, or any file of a PLINK set.
        columns: Names the columns of line names and families in a table.
        reading: Options that resolve ambiguous content.
        format: One of `FORMATS`, or None to detect it.

    Raises:
        InputError: The file is invalid or ambiguous.
    """
    source = GenotypeSource(path, columns, reading)
    format = format or _detect_format(source)
    if format not in FORMATS:
        raise InputError(f"{path}: {format!r} is not a genotype format. Use {quote_names(FORMATS, len(FORMATS))}.")
    genotypes = _import_format(format).read_source(source)
    return replace(genotypes, notes={"format": format, **genotypes.notes, "counted_allele": reading.counted_allele})


def list_genotype_files(path: Path, reading: ReaderOptions = DEFAULT_READER_OPTIONS) -> list[Path]:
    """Return `path` and the companion files that `read_genotypes` reads with it, given the options `reading`."""
    module = _import_format(_detect_format(GenotypeSource(path, DEFAULT_COLUMN_OPTIONS, reading)))
    return list(dict.fromkeys([path, *getattr(module, "list_files", lambda path: [])(path)]))


def _detect_format(source: GenotypeSource) -> str:
    return next(format for format in FORMATS if _import_format(format).matches_format(source))


def _import_format(format: str) -> ModuleType:
    return import_module(f"{__name__}.{format}")
