"""The conventions of programs and vendors whose exports are marker tables."""

import re
from dataclasses import dataclass

from fieldcast.data.genotypes import CountedAllele
from fieldcast.io.header import HeadedTable


@dataclass(frozen=True)
class Dialect:
    """What a table's origin implies about it.

    Attributes:
        signature: A regular expression that is searched, ignoring case, in the start of the preamble and header.
        orientation: The value of `reading.orientation`, if the origin fixes it.
        call_heading: If column names match it, only those columns hold calls, and group 1 is the line name.
        coding: The value of `reading.coding`, if the origin fixes it.
        missing_values: The numeric codes for a missing call.
        alleles: The uncounted and the counted allele of every numeric call.
        counted_allele: What determines the counted allele of numeric calls.
        has_plink_names: Whether line names are written as FID_IID.
        annotation_count: The number of leading columns that are annotations unless they hold calls.
    """

    signature: str = ""
    orientation: str | None = None
    call_heading: str = r"(.*)"
    coding: str | None = None
    missing_values: tuple[int, ...] = ()
    alleles: tuple[str, ...] = ()
    counted_allele: CountedAllele = CountedAllele.UNKNOWN
    has_plink_names: bool = False
    annotation_count: int = 0


DIALECTS = (
    # Axiom Analysis Suite and Analysis Power Tools: 0 is AA, 2 is BB, -1 no call and -2 an off-target variant.
    Dialect(
        r"(^#%|^#calls:).*probeset_id|probeset_id\t.*\.cel",
        "markers_in_rows",
        call_heading=r"(.+?)(?:\.CEL(?:_call_code)?|_call_code|\.AxiomGT1\.chp(?: Call Codes)?)",
        coding="dosage",
        missing_values=(-1, -2),
        alleles=("A", "B"),
        counted_allele=CountedAllele.NAMED,
    ),
    # GenomeStudio's Full Data Table, in A/B alleles or else in nucleotides, and its matrix report.
    Dialect(r"\.gtype\b", "markers_in_rows", call_heading=r"(.+)\.GType"),
    Dialect(r"\.top alleles\b", "markers_in_rows", call_heading=r"(.+)\.Top Alleles"),
    Dialect(r"^\[header\].*[bg]sgt version", "markers_in_rows"),
    # TASSEL's numeric export: the probability that an allele is the file's major allele.
    Dialect(r"^<marker>", "lines_in_rows", counted_allele=CountedAllele.MAJOR),
    # PLINK's .traw.
    Dialect(r"\(c\)m\tpos\tcounted\talt", "markers_in_rows", coding="dosage", has_plink_names=True),
    Dialect(),
)


def detect_dialect(table: HeadedTable) -> Dialect:
    """Return the first of `DIALECTS` whose signature occurs in `table`. The last has no conventions."""
    text = "\n".join("\t".join(cells[:200]).strip() for cells in [*table.preamble[:20], table.header])
    flags = re.IGNORECASE | re.MULTILINE | re.DOTALL
    return next(dialect for dialect in DIALECTS if re.search(dialect.signature, text, flags))
