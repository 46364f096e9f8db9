"""HapMap, as TASSEL and GAPIT write it: a marker table with up to eleven annotation columns, in any order."""

import re

from fieldcast.data.genotypes import Genotypes
from fieldcast.io.genotypes.dialects import Dialect
from fieldcast.io.genotypes.source import GenotypeSource
from fieldcast.io.genotypes.table import read_table

_DIALECT = Dialect(orientation="markers_in_rows", annotation_count=11)


def matches_format(source: GenotypeSource) -> bool:
    """Return whether `source` has a HapMap header."""
    return source.has_header(_is_header)


def read_source(source: GenotypeSource) -> Genotypes:
    """Read `source` as a HapMap file."""
    table = source.split_at_header(_is_header)
    # HapMap has no column of line names, so `columns.sample` does not apply.
    return read_table(table, source.columns.model_copy(update={"sample": None}), source.reading, _DIALECT)


def _is_header(headings: list[str]) -> bool:
    names = " ".join(headings[: _DIALECT.annotation_count + 1])
    return bool(re.search(r"\balleles?\b", names) and re.search(r"^rs\b|\b(assembly|protlsid|qccode)\b", names))
