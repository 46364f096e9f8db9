"""What PLINK's formats share: file sets, whitespace-separated columns, and lines identified by FID and IID."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fieldcast.config.reading import ReaderOptions
from fieldcast.data.genotypes import CountedAllele, Genotypes
from fieldcast.errors import InputError
from fieldcast.io.files import read_lines
from fieldcast.io.genotypes.assembly import Axis, DecodedCalls, assemble_genotypes
from fieldcast.io.text import NumberedRow

SAMPLE_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]


@dataclass(frozen=True)
class Samples:
    """The FID of each line, and the axis of their IIDs."""

    family_ids: list[str]
    individual_ids: Axis


def get_suffix(path: Path) -> str:
    """Return the lower-case suffix of `path`, ignoring a final .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def find_companion(path: Path, suffix: str) -> Path:
    """Return the file with `suffix`, plain or gzipped, in the same set as `path`."""
    stem = Path(path.name.removesuffix(".gz")).stem
    candidates = [path.with_name(stem + ending) for ending in (suffix, suffix.upper(), suffix + ".gz")]
    if companion := next(filter(Path.is_file, candidates), None):
        return companion
    raise InputError(f"{path}: PLINK's {candidates[0].name} is missing. Put that file in the same directory.")


def read_spaced_rows(path: Path, reading: ReaderOptions) -> Iterator[NumberedRow]:
    """Yield the rows of `path`, decoded with the options `reading`, with each run of whitespace as one tab."""
    for line_number, line in read_lines(path, reading):
        row = line.strip().replace(" ", "\t")
        while "\t\t" in row:
            row = row.replace("\t\t", "\t")
        if row and not row.startswith("#"):
            yield line_number, row


def read_columns(path: Path, reading: ReaderOptions, min_column_count: int) -> tuple[list[int], list[list[str]]]:
    """Return the line numbers and the columns of a headerless PLINK file.

    Args:
        path: A .fam, .bim, .map or .id file.
        reading: Supplies `encoding`.
        min_column_count: The fewest columns that the format allows. All rows must have the same number.
    """
    rows = {line_number: row.split("\t") for line_number, row in read_spaced_rows(path, reading)}
    if not rows:
        raise InputError(f"{path}: the file is empty. Copy it again.")
    column_count = max(min_column_count, len(next(iter(rows.values()))))
    for line_number, cells in rows.items():
        if len(cells) != column_count:
            raise InputError(
                f"{path}, line {line_number}: the row has {len(cells)} cells where {column_count} are expected. "
                "Names must not contain spaces. If the file is truncated, copy it again."
            )
    return list(rows), list(map(list, zip(*rows.values(), strict=True)))


def read_samples(path: Path, reading: ReaderOptions) -> Samples:
    """Read the .fam or .tfam file `path` with the options `reading`. Columns after the IID are not used."""
    line_numbers, (family_ids, names, *_) = read_columns(path, reading, min_column_count=2)
    return Samples(family_ids, Axis(names, lambda row: f"line {line_numbers[row]} of {path.name}"))


def normalize_code(code: str) -> str:
    """Return the allele or FID `code`, or an empty string if it is PLINK's code for an unknown value."""
    return "" if code in ("0", ".") else code


def create_line_names(family_ids: Sequence[str], individual_ids: Sequence[str], reading: ReaderOptions) -> list[str]:
    """Return each line's IID, or FID_IID where the IID alone does not identify it.

    Args:
        family_ids: The FID column.
        individual_ids: The IID column.
        reading: Supplies `plink_names`, which overrides the detection.
    """
    pairs = list(zip(family_ids, individual_ids, strict=True))
    # PLINK's key is the pair, so IIDs can restart in each family.
    has_repeated_iids = len(set(pairs)) > len(set(individual_ids))
    # PLINK 1.9 splits a VCF name at its underscore, and uses a name without one as both FID and IID.
    is_split = any(fid == iid for fid, iid in pairs) and not any("_" in fid + iid for fid, iid in pairs)
    if reading.plink_names == "IID" or not (reading.plink_names or has_repeated_iids or is_split):
        return list(individual_ids)
    names = list(map("_".join, pairs))
    # Where families and lines are both numbered, line 1 of family 1 stays 1_1.
    return names if has_repeated_iids and all(map(str.isdigit, family_ids)) else list(map(simplify_joined_name, names))


def simplify_joined_name(name: str) -> str:
    """Return PLINK's FID_IID `name` without an FID that is 0 or that repeats the IID."""
    half = name[: len(name) // 2]
    return half if name == f"{half}_{half}" else name.removeprefix("0_")


def assemble_plink(
    path: Path, samples: Samples, markers: Axis, calls: DecodedCalls, reading: ReaderOptions, **columns: list[str]
) -> Genotypes:
    """Call `assemble_genotypes` with PLINK's conventions for names, families and positions.

    Args:
        path: The input, for messages.
        samples: The FIDs and IIDs.
        markers: The marker names.
        calls: The dosages.
        reading: Supplies `plink_names`.
        **columns: The columns of the marker table that the files provide.
    """
    family_ids, axis = samples.family_ids, samples.individual_ids
    names = create_line_names(family_ids, axis.names, reading)
    # The FID is often a constant or a second name, and neither is a family.
    has_families = 1 < len(set(family_ids)) <= len(family_ids) / 2
    families = list(map(normalize_code, family_ids)) if has_families else None
    marker_columns = {"excluded": [""] * len(markers.names), **columns, **calls.marker_columns}
    # PLINK ignores a variant with a negative position.
    positions = columns.get("position", [""] * len(markers.names))
    marker_columns["excluded"] = [
        "negative position" if position.startswith("-") else reason
        for position, reason in zip(positions, marker_columns["excluded"], strict=True)
    ]
    # --recode 12 names the file's minor allele 1 and its major allele 2.
    is_recoded = {*marker_columns["ref"], *marker_columns["alt"]} <= {"", "1", "2"}
    counted_allele = CountedAllele.MAJOR if is_recoded else CountedAllele.NAMED
    calls = replace(calls, counted_allele=counted_allele, marker_columns=marker_columns)
    notes = {"orientation": "lines_in_rows", "line_names": "IID" if names == list(axis.names) else "FID_IID"}
    return assemble_genotypes(path, replace(axis, names=names), markers, calls, None, families, **notes)
