"""Variant Call Format, version 4."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, groupby, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldcast.config.reading import ReaderOptions
from fieldcast.data.genotypes import CountedAllele, Genotypes, is_missing
from fieldcast.errors import InputError
from fieldcast.io.files import read_first_bytes, read_lines
from fieldcast.io.genotypes.allele_calls import MAX_PLOIDY, Call, CallEncoder, count_alleles
from fieldcast.io.genotypes.assembly import Axis, DecodedCalls, assemble_genotypes
from fieldcast.io.genotypes.numeric_calls import compact_numbers, decode_numbers
from fieldcast.io.genotypes.plink_files import simplify_joined_name
from fieldcast.io.genotypes.source import GenotypeSource
from fieldcast.io.grid import TokenConverter, WideTableParser, convert_to_floats, convert_unique
from fieldcast.io.limits import check_limit
from fieldcast.io.text import NumberedRow

_FIXED_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
_LABELS = {"chromosome": 0, "position": 1, "name": 2, "ref": 3, "alt": 4, "filter": 6}
_GT_PATTERN = re.compile(r"[/|]?([0-9]{1,4}|\.)([/|]([0-9]{1,4}|\.))*")
_BCF_MAGIC = b"BCF\x02"
# The fields to read, in order of preference, by the value of `reading.vcf_field`.
_FIELD_PREFERENCES = {None: ("GT", "DS"), "GT": ("GT",), "DS": ("DS", "GT")}


def matches_format(source: GenotypeSource) -> bool:
    """Return whether `source` is VCF or BCF."""
    is_bcf = read_first_bytes(source.path).startswith(_BCF_MAGIC)
    return is_bcf or source.first_line.startswith(("##fileformat=VCF", "#CHROM\tPOS"))


def read_source(source: GenotypeSource) -> Genotypes:
    """Read `source` as VCF. The dosages count ALT."""
    path, reading = source.path, source.reading
    if read_first_bytes(path).startswith(_BCF_MAGIC):
        raise InputError(f"{path}: BCF is not supported. Convert it with: bcftools view -Oz -o calls.vcf.gz FILE")
    records = (record for record in read_lines(path, reading) if record[1] and not record[1].isspace())
    header = _read_header(path, records)
    head = list(islice(records, 1))
    gt_ploidy = reading.ploidy or _detect_gt_ploidy(head)
    call_columns = range(len(_FIXED_COLUMNS), len(header))
    gt_parser, ds_parser = (WideTableParser(path, header, _LABELS, call_columns) for _ in range(2))
    encoder = CallEncoder(_parse_gt, "0/1, 1|1 or ./.", reading)
    uncalled_count = 0
    for (field, index, has_gt), group in groupby(chain(head, records), partial(_select_field, reading=reading)):
        previous_count = len(gt_parser.row_numbers)
        if field == "DS":
            convert = partial(_convert_ds, index=index, has_gt=has_gt, ploidy=gt_ploidy or 2, reading=reading)
            ds_parser.parse_rows(group, convert)
        elif field == "GT":
            gt_parser.parse_rows(group, partial(_convert_gt, index=index, convert=encoder))
        else:
            gt_parser.parse_rows(group, lambda cells: np.zeros(len(cells), np.uint8))
            uncalled_count += len(gt_parser.row_numbers) - previous_count
    if not ds_parser.row_numbers and (reading.vcf_field == "DS" or len(gt_parser.row_numbers) == uncalled_count):
        raise InputError(
            f"{path}: no record has {reading.vcf_field or 'GT or DS'} in its FORMAT. "
            "Check reading.vcf_field, or export the file again with its genotypes."
        )

    parts = [(gt_parser, _decode_gt(gt_parser, encoder, reading))] if gt_parser.row_numbers else []
    if ds_parser.row_numbers:
        ploidy = parts[0][1].ploidy if len(encoder.codes) > 1 else gt_ploidy
        options = reading.model_copy(update={"coding": "dosage", "ploidy": ploidy})
        parts.append((ds_parser, _decode_ds(ds_parser, options)))
    return _merge_parts(parts, reading, uncalled_count)


def _read_header(path: Path, lines: Iterator[NumberedRow]) -> list[str]:
    line_number, line, is_plink_export = 0, "", False
    for line_number, line in lines:  # noqa: B007
        is_plink_export |= line.startswith("##source=PLINK")
        if not line.startswith("##"):
            break
    header = list(map(str.strip, line.rstrip().split("\t")))
    fixed, names = header[: len(_FIXED_COLUMNS)], header[len(_FIXED_COLUMNS) :]
    if fixed != _FIXED_COLUMNS or not names:
        raise InputError(
            f"{path}, line {line_number}: the header must be {' '.join(_FIXED_COLUMNS)} and then the line names, "
            "separated by tabs. Export the file again with its genotypes. For Breedbase's transposed VCF, "
            "download a plain VCF or a dosage matrix instead."
        )
    check_limit(path, "lines", len(names))
    return fixed + list(map(simplify_joined_name, names)) if is_plink_export else header


def _select_field(record: NumberedRow, reading: ReaderOptions) -> tuple[str | None, int, bool]:
    """Return the field to read, its index in FORMAT, and whether FORMAT starts with GT."""
    cells = record[1].split("\t", len(_FIXED_COLUMNS))
    return _parse_format("".join(cells[len(_FIXED_COLUMNS) - 1 : len(_FIXED_COLUMNS)]), reading.vcf_field)


@lru_cache(maxsize=256)
def _parse_format(format_keys: str, requested: str | None) -> tuple[str | None, int, bool]:
    keys = format_keys.strip().split(":")
    fields = ((field, keys.index(field)) for field in _FIELD_PREFERENCES[requested] if field in keys)
    field, index = next(fields, (None, 0))
    return field, index, keys[0] == "GT"


def _get_subfield(cells: pa.Array, index: int, separator: str = ":") -> pa.Array:
    """The specification allows trailing subfields to be dropped. They are returned as empty strings."""
    if index:
        padding = (pa.scalar(text, cells.type) for text in (separator * index, ""))
        cells = pc.binary_join_element_wise(cells, *padding)
    return pc.list_element(pc.split_pattern(cells, separator, max_splits=index + 1), index)


def _convert_gt(cells: pa.Array, index: int, convert: TokenConverter) -> np.ndarray:
    return convert_unique(_get_subfield(cells, index), convert)


def _convert_ds(cells: pa.Array, index: int, has_gt: bool, ploidy: int, reading: ReaderOptions) -> np.ndarray:
    """Return DS on the scale of `ploidy`. Where DS is absent, as PLINK 2 writes hard calls, GT is used."""
    # Of one dosage for each ALT allele the first is read, and the record is excluded.
    tokens = _get_subfield(_get_subfield(cells, index), 0, ",")
    dosages = convert_unique(tokens, partial(convert_to_floats, missing_code=reading.missing_call))
    if has_gt:
        encoded = _get_subfield(cells, 0).dictionary_encode()
        calls = [_parse_gt(token) or () for token in encoded.dictionary.to_pylist()]
        counts = np.array([(len(call), call.count("1")) for call in calls])[encoded.indices.to_numpy()]
        allele_counts, alt_counts = counts.T
        dosages = np.where(np.isnan(dosages) & (allele_counts > 0), alt_counts, dosages)
        dosages *= ploidy / np.where(allele_counts, allele_counts, ploidy)
    return compact_numbers(dosages)


def _parse_gt(token: str) -> Call | None:
    if not _GT_PATTERN.fullmatch(token):
        return None
    return () if "." in token else tuple(str(int(number)) for number in re.findall("[0-9]+", token))


def _detect_gt_ploidy(records: list[NumberedRow]) -> int | None:
    """DS does not state the ploidy, but GT does, even where it is missing. Haploid calls are doubled."""
    keys, *cells = "".join(record for _, record in records).split("\t")[len(_FIXED_COLUMNS) - 1 :] or [""]
    size = max((len(re.findall(r"[0-9.]+", cell.partition(":")[0])) for cell in cells), default=0)
    return min(max(size, 2), MAX_PLOIDY) if keys.startswith("GT") else None


def _decode_gt(parser: WideTableParser, encoder: CallEncoder, reading: ReaderOptions) -> DecodedCalls:
    counts = count_alleles(parser.values, encoder, [("0", "1")] * len(parser.row_numbers), reading.ploidy)
    named_alleles = []
    for row, (numbers, ref, alts) in enumerate(
        zip(counts.alleles, parser.labels["ref"], parser.labels["alt"], strict=True)
    ):
        alleles = _split_alleles(ref, alts)
        try:
            named_alleles.append(tuple(alleles[int(number)] for number in numbers))
        except IndexError:
            raise InputError(
                f"{parser.format_row_location(row)}: a call uses allele {max(map(int, numbers))}, "
                f"but ALT is {alts!r}. Correct the record, or remove it."
            ) from None
    return replace(counts, alleles=named_alleles).to_decoded_calls("GT")


def _decode_ds(parser: WideTableParser, reading: ReaderOptions) -> DecodedCalls:
    alleles = list(map(_split_alleles, parser.labels["ref"], parser.labels["alt"], strict=True))
    columns = {
        "ref": [names[0] for names in alleles],
        "alt": [names[1] for names in alleles],
        "excluded": ["DS for several ALT alleles" * (len(names) > 2) for names in alleles],
    }
    return replace(decode_numbers(parser.values, reading, parser.format_location), coding="DS", marker_columns=columns)


@lru_cache(maxsize=4096)
def _split_alleles(ref: str, alts: str) -> Call:
    """Bases can be in either case; symbolic alleles keep theirs. The specification allows GT 1 with ALT "."."""
    alleles = [ref, *alts.split(",")] if alts != "." else [ref, ""]
    return tuple(allele.upper() if allele.isalpha() else allele for allele in alleles)


def _merge_parts(
    parts: list[tuple[WideTableParser, DecodedCalls]], reading: ReaderOptions, uncalled_count: int
) -> Genotypes:
    """Restore the file's order of the records that were read from GT and from DS."""
    parser, calls = parts[-1]
    line_numbers = np.concatenate([part.row_numbers for part, _ in parts])
    order = line_numbers.argsort()
    tables = [{**part.labels, **decoded.marker_columns} for part, decoded in parts]
    merged = {role: list(chain.from_iterable(table[role] for table in tables)) for role in tables[0]}
    columns = {role: list(map(cells.__getitem__, order)) for role, cells in merged.items()}
    markers = Axis(columns.pop("name"), lambda row: f"line {line_numbers[order[row]]}")
    if len(parts) > 1:
        floats = [np.where(is_missing(part.matrix), np.float32("nan"), part.matrix) for _, part in parts]
        ranks = order.argsort()
        extra = {(ranks[marker], allele): row for (marker, allele), row in parts[0][1].extra_alleles.items()}
        calls = replace(calls, matrix=np.concatenate(floats)[order], coding="GT and DS", extra_alleles=extra)

    for row, position in enumerate(columns["position"]):
        if not position.isdecimal():
            raise InputError(f"{parser.path}, {markers.format_location(row)}: POS is {position!r}. Give an integer.")
    failures = {row: text for row, text in enumerate(columns.pop("filter")) if text not in ("PASS", ".")}
    if reading.vcf_filter == "pass":
        for row, text in failures.items():
            columns["excluded"][row] = f"FILTER is {text}"
    return assemble_genotypes(
        parser.path,
        Axis.from_columns(parser),
        markers,
        replace(calls, counted_allele=CountedAllele.GENOME_ALT, marker_columns=columns),
        orientation="markers_in_rows",
        records_failing_filter=len(failures),
        records_without_calls=uncalled_count,
    )
