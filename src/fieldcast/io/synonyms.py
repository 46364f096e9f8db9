"""A table of two columns, in which each row gives two names of one line."""

from pathlib import Path

from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError
from fieldcast.io.text import read_rows


def read_synonyms(path: Path, reading: ReaderOptions) -> dict[str, str]:
    """Map each name in the phenotypes to the same line's name in the genotypes.

    A header or a title is read like any row, and has no effect because it matches no line.

    Args:
        path: A table with the phenotype name in the first column and the genotype name in the second.
        reading: The encoding, separator and sheet.
    """
    synonyms: dict[str, str] = {}
    for row_number, cells in read_rows(path, reading):
        names = [cell for cell in cells if cell]
        if len(names) > 2:
            raise InputError(f"{path}, line {row_number}: there are {len(names)} names. Give two on each row.")
        if len(names) == 2 and synonyms.setdefault(*names) != names[1]:
            raise InputError(f"{path}, line {row_number}: {names[0]!r} is already {synonyms[names[0]]!r}. Keep one.")
    if not synonyms:
        raise InputError(f"{path}: there is no row with two names. Give the phenotype name, then the genotype name.")
    return synonyms
