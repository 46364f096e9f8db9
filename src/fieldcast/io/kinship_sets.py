"""Kinships of PLINK and GCTA: a file of values, and an .id file that names the lines."""

from pathlib import Path

import numpy as np

from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError
from fieldcast.io.files import open_bytes
from fieldcast.io.genotypes.plink_files import create_line_names, read_columns, read_spaced_rows
from fieldcast.io.limits import check_limit


def find_id_file(path: Path) -> Path | None:
    """Return the .id file of the matrix at `path`, such as g.grm.id for g.grm.bin, or None."""
    id_file = path.parent / (path.name.removesuffix(".gz").removesuffix(".bin") + ".id")
    return id_file if id_file.is_file() else None


def read_kinship_set(path: Path, id_file: Path, reading: ReaderOptions) -> tuple[list[str], np.ndarray]:
    """Return the line names and the matrix, whose upper triangle is NaN if the file omits it.

    Args:
        path: A square or lower triangular matrix as text, float32 or float64, or GCTA's list of pairs.
        id_file: The FID and IID of each line, or only the IID.
        reading: Supplies `plink_names` and `encoding`.
    """
    _, id_columns = read_columns(id_file, reading, min_column_count=1)
    lines = create_line_names(id_columns[0], id_columns[:2][-1], reading)
    line_count = len(lines)
    check_limit(path, "lines in a kinship", line_count)
    square_size, triangle_size = line_count**2, line_count * (line_count + 1) // 2
    matrix = np.full((line_count, line_count), np.nan)
    try:
        if path.suffix == ".bin":
            with open_bytes(path) as stream:
                content = stream.read(8 * square_size + 1)
            values = np.frombuffer(content, "<f8" if len(content) in (8 * square_size, 8 * triangle_size) else "<f4")
        else:
            values = np.concatenate([np.array(row.split("\t"), float) for _, row in read_spaced_rows(path, reading)])
        if len(values) == 4 * triangle_size:  # Row, column, marker count and value.
            rows, columns, _, entries = values.reshape(-1, 4).T
            matrix[rows.astype(int) - 1, columns.astype(int) - 1] = entries
        elif len(values) == square_size:
            matrix[:] = values.reshape(matrix.shape)
        else:
            matrix[np.tri(line_count, dtype=bool)] = values
    except InputError:
        raise
    except ValueError, IndexError:
        raise InputError(
            f"{path}: this is not a square or triangular matrix of numbers for the {line_count:,} lines of "
            f"{id_file.name}. Check that both files are complete and from the same run."
        ) from None
    return lines, matrix
