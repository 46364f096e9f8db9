"""PLINK 1's binary file set: .bed, .bim and .fam."""

from io import BufferedReader
from pathlib import Path

import numpy as np

from fieldcast.data.genotypes import MISSING, Genotypes
from fieldcast.errors import InputError
from fieldcast.io.files import open_bytes, read_first_bytes
from fieldcast.io.genotypes.assembly import Axis, DecodedCalls
from fieldcast.io.genotypes.plink_files import (
    assemble_plink,
    find_companion,
    normalize_code,
    read_columns,
    read_samples,
)
from fieldcast.io.genotypes.source import GenotypeSource
from fieldcast.io.limits import check_size

_MAGIC = b"\x6c\x1b"
_MARKER_MAJOR_MAGIC = _MAGIC + b"\x01"
_SUFFIXES = (".bed", ".bim", ".fam", ".pgen", ".pvar", ".psam")


def matches_format(source: GenotypeSource) -> bool:
    """Return whether `source` belongs to a binary file set of PLINK 1 or 2."""
    return read_first_bytes(source.path).startswith(_MAGIC) or source.path.suffix.lower() in _SUFFIXES


def list_files(path: Path) -> list[Path]:
    """Return the .bed, .bim and .fam files of the set that contains `path`."""
    bed_path = find_companion(path, ".bed") if path.suffix.lower() in (".bim", ".fam") else path
    with open_bytes(bed_path) as stream:
        if stream.read(3) != _MARKER_MAJOR_MAGIC or not isinstance(stream, BufferedReader):
            raise InputError(
                f"{bed_path}: this is not an uncompressed PLINK 1 .bed file in marker order. Decompress it if it "
                "is gzipped. Convert a PLINK 2 set with: plink2 --pfile NAME --make-bed --out NAME"
            )
    return [bed_path, find_companion(bed_path, ".bim"), find_companion(bed_path, ".fam")]


def read_source(source: GenotypeSource) -> Genotypes:
    """Read the file set of `source`. The dosages count A1."""
    from bed_reader import open_bed

    bed_path, bim_path, fam_path = list_files(source.path)
    samples = read_samples(fam_path, source.reading)
    line_numbers, (chromosomes, markers, *columns) = read_columns(bim_path, source.reading, min_column_count=5)
    # The column of centimorgans is optional, and columns after the sixth are not used.
    positions, first_alleles, second_alleles = columns[:4][-3:]
    line_count = len(samples.family_ids)
    check_size(bed_path, line_count, len(markers))
    expected_size = len(_MARKER_MAJOR_MAGIC) + len(markers) * ((line_count + 3) // 4)
    if bed_path.stat().st_size != expected_size:
        raise InputError(
            f"{bed_path}: it has {bed_path.stat().st_size:,} bytes, but the {line_count:,} lines of {fam_path.name} "
            f"and the {len(markers):,} markers of {bim_path.name} need {expected_size:,}. One of the three files is "
            "truncated or from another set: copy them again."
        )
    with open_bed(bed_path, iid_count=line_count, sid_count=len(markers), count_A1=True) as reader:
        dosages = reader.read(dtype="int8", order="F")
    np.maximum(dosages, MISSING, out=dosages)  # The library's missing value is -127.
    return assemble_plink(
        bed_path,
        samples,
        Axis(markers, lambda row: f"line {line_numbers[row]} of {bim_path.name}"),
        DecodedCalls(dosages.T, "0/1/2"),
        source.reading,
        chromosome=chromosomes,
        position=positions,
        ref=list(map(normalize_code, second_alleles)),
        alt=list(map(normalize_code, first_alleles)),
    )
