"""Reports of Diversity Arrays Technology: DArTseq and DArTag in one or two rows, DArTag doses, and SilicoDArT."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.config.reading import ReaderOptions
from fieldcast.data.genotypes import MISSING, CountedAllele, Genotypes, reverse_dosages
from fieldcast.errors import InputError
from fieldcast.io.cells import MISSING_TOKENS, normalize_name
from fieldcast.io.genotypes.assembly import Axis, DecodedCalls, assemble_genotypes, build_marker_columns
from fieldcast.io.genotypes.column_roles import find_ignored_columns
from fieldcast.io.genotypes.numeric_calls import create_number_converter, decode_numbers, validate_codes
from fieldcast.io.genotypes.source import GenotypeSource
from fieldcast.io.grid import WideTableParser
from fieldcast.io.header import HeadedTable

_ID_HEADINGS = ("alleleid", "cloneid", "markerid", "markername")
# Normalized column names that only DArT uses, and those that other tables use as well.
_DART_HEADING = re.compile(
    r"alleleid|cloneid|(allele|trimmed)sequence.*|avgcount(ref|snp|alt)|oneratio.*|freq(hom|het).*|repavg"
    r"|reproducibility|totalpicrep.*|avgpic|pic(ref|snp)|avgreaddepth|stdevreaddepth|qpmr|aln(cnt|evalue).*"
)
_COMMON_HEADING = re.compile(r"callrate|chrom.*|snp|snpposition|variant|alleletype|pic|strand.*")
# Patterns for each label column, in order of preference. Of several genomes, the first is used.
_LABEL_HEADINGS = {
    "name": _ID_HEADINGS,
    "variant": ("snp", "variant"),
    "allele_type": ("alleletype",),
    "chromosome": ("chrom(?!pos).*",),
    "position": ("chrompossnp.*", "chrompos.*"),
}
# The coding of a report with one row for each marker, from the first pattern that matches a column name.
_CODINGS = {
    r"oneratio": "0/1",
    r"alleleid|snp|variant|freq(hom|het).*|oneratio(ref|snp)|allelesequence(ref|snp|alt)": "0/2/1",
    r"cloneid": "0/1",
    r"markerid|avgcountref": "dosage",
}
_SUBSTITUTION = re.compile(r"([ACGT]+|-)>([ACGT]+|-)$")
# Indexed by the presence of the reference and of the SNP allele, and the last entries by MISSING.
_TWO_ROW_DOSAGES = np.array([[MISSING, 2, MISSING], [0, 1, MISSING], [MISSING] * 3], dtype=np.int8)


def matches_format(source: GenotypeSource) -> bool:
    """Return whether `source` has a DArT ID column, and DArT's rows of asterisks or other column names."""
    has_asterisks = any(row.lstrip().startswith("*\t") for _, row in source.head[:30])
    return source.has_header(lambda headings: _is_header(headings) and (has_asterisks or _has_dart_headings(headings)))


def read_source(source: GenotypeSource) -> Genotypes:
    """Read `source` as a DArT report. The dosages count the SNP allele, or the fragment in SilicoDArT."""
    table, reading = source.split_at_header(_is_header), source.reading
    first_call = _find_first_call_column(table)
    headings = list(map(normalize_name, table.header[:first_call]))
    columns = set(table.find_filled_columns()) - set(range(first_call)) - find_ignored_columns(table, reading)
    call_columns = table.require_names(sorted(columns))
    product = "DArTag" if {"alleleid", "cloneid"}.isdisjoint(headings) else "DArTseq"
    header = _get_dartag_header(table, call_columns) if product == "DArTag" else table.header
    parser = WideTableParser(table.path, header, _find_label_columns(headings), call_columns)
    parser.parse_rows(table.rows, create_number_converter(reading))

    rows = slice(None)
    if _is_two_row_report(parser):
        codes = validate_codes(parser.values, 1, parser.format_location)
        calls = DecodedCalls(_TWO_ROW_DOSAGES[codes[::2], codes[1::2]], f"{product} two-row")
        rows = slice(1, None, 2)  # The SNP's row has the name that the marker has in a one-row report.
    else:
        calls = _decode_single_rows(parser, headings, product, reading)

    labels = {role: cells[rows] for role, cells in parser.labels.items()}
    line_numbers = parser.row_numbers[rows]
    names = [name.removesuffix("|Alt") for name in labels["name"]]
    alleles = [(_SUBSTITUTION.findall(text) or [("", "")])[0] for text in labels.get("variant", names)]
    # The fragment of a SilicoDArT marker has no counterpart in a reference genome.
    counted_allele = CountedAllele.UNKNOWN if calls.coding.startswith("Silico") else CountedAllele.GENOME_ALT
    return assemble_genotypes(
        table.path,
        Axis.from_columns(parser),
        Axis(names, lambda row: f"line {line_numbers[row]}"),
        replace(calls, counted_allele=counted_allele),
        build_marker_columns(labels, alleles),
        orientation="markers_in_rows",
    )


def _is_header(headings: list[str]) -> bool:
    return not set(headings[:1]).isdisjoint(_ID_HEADINGS)


def _has_dart_headings(headings: list[str]) -> bool:
    """CloneID alone is no evidence: in other tables it names the lines of a clonal crop."""
    return {"cloneid", "callrate"} <= set(headings) or any(map(_DART_HEADING.fullmatch, set(headings) - {"cloneid"}))


def _get_sample_rows(table: HeadedTable) -> list[list[str]]:
    """Return the rows above the header that describe the samples. They have an asterisk in every other column."""
    return [cells for cells in table.preamble if next(filter(None, cells), "") == "*"]


def _find_first_call_column(table: HeadedTable) -> int:
    starts = [
        next((column for column, cell in enumerate(cells) if cell not in ("*", "")), len(cells))
        for cells in _get_sample_rows(table)
    ]
    headings = enumerate(map(normalize_name, table.header[:100]), start=1)
    ends = [end for end, heading in headings if _DART_HEADING.fullmatch(heading) or _COMMON_HEADING.fullmatch(heading)]
    start = min(starts, default=max(ends, default=0))
    if not table.find_filled_columns()[0] < start < len(table.header):
        raise InputError(
            f"{table.location}: the first column of calls cannot be identified. "
            "Use the report as DArT sent it, with its rows of asterisks."
        )
    return start


def _find_label_columns(headings: list[str]) -> dict[str, int]:
    matches = {
        role: [column for pattern in patterns for column, name in enumerate(headings) if re.fullmatch(pattern, name)]
        for role, patterns in _LABEL_HEADINGS.items()
    }
    return {role: columns[0] for role, columns in matches.items() if columns}


def _get_dartag_header(table: HeadedTable, call_columns: list[int]) -> list[str]:
    """A DArTag header can hold DArT's target numbers. The line names are then in the preceding row."""
    names = [[], *_get_sample_rows(table)][-1] + [""] * len(table.header)
    if all(re.fullmatch(r"[0-9]{6,}", table.header[column]) and names[column] for column in call_columns):
        return names[: len(table.header)]
    return table.header


def _is_two_row_report(parser: WideTableParser) -> bool:
    """Return whether about half of the rows are reference alleles, and validate that the rows are paired."""
    labels = pd.DataFrame(parser.labels, dtype="str")
    names = labels["name"]
    # Each report marks its reference rows in one of these ways; 123|F|0--12:A>G has an empty slot for the SNP.
    indicators = [
        labels.get("allele_type", names).str.casefold().str.match("ref"),
        labels.get("variant", names).str.casefold().isin(MISSING_TOKENS),
        names.str.contains(r"--|\|Ref$"),
        names == names.shift(-1),
    ]
    reference_mask = next((mask for mask in indicators if 0.25 < mask.mean() < 0.75), None)
    if reference_mask is None:
        return False
    clones = names.str.partition("|")[0]
    is_even = names.index % 2 == 0
    invalid_mask = (reference_mask != is_even) | (is_even & (clones != clones.shift(-1)))
    if invalid_mask.any():
        raise InputError(
            f"{parser.format_row_location(int(invalid_mask.argmax()))}: in a two-row report each reference row "
            "precedes its SNP's row, but not here. Use the report as DArT sent it, unsorted and complete."
        )
    return True


def _decode_single_rows(
    parser: WideTableParser, headings: list[str], product: str, reading: ReaderOptions
) -> DecodedCalls:
    codings = (coding for pattern, coding in _CODINGS.items() if any(map(re.compile(pattern).fullmatch, headings)))
    is_polyploid = product == "DArTag" and (parser.values > 2).any()
    detected = "dosage" if is_polyploid else next(codings, "")
    coding = reading.coding or detected
    if not coding:
        raise InputError(
            f"{parser.path}: the column names do not identify the type of DArT report. Set reading.coding to "
            "0/2/1 if 2 is the heterozygote, or to dosage if the calls count the reference allele."
        )
    calls = decode_numbers(parser.values, reading.model_copy(update={"coding": coding}), parser.format_location)
    if coding == "dosage":  # DArT's doses count the reference allele.
        reverse_dosages(calls.matrix, calls.ploidy)
    names = {"dosage": "DArTag dose", "0/1": "SilicoDArT 0/1", "0/2/1": f"{product} one-row"}
    return replace(calls, coding=names.get(coding, coding))
