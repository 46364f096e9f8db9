"""Options that resolve what the content of an input file leaves ambiguous."""

from typing import Literal

from pydantic import Field

from fieldcast.config.base import Names, OptionsModel


class ReaderOptions(OptionsModel):
    encoding: str | None = Field(
        default=None, description="The text encoding, if it is not UTF-8, UTF-16 or Windows-1252."
    )
    orientation: Literal["lines_in_rows", "markers_in_rows"] | None = Field(
        default=None, description="The layout of a marker table."
    )
    separator: Literal["tab", "semicolon", "comma", "pipe", "space"] | None = Field(
        default=None, description="The delimiter of a text table."
    )
    decimal: Literal["point", "comma"] | None = Field(
        default=None,
        description="The decimal mark. It decides whether 1,234 is about one or over a thousand.",
    )
    sheet: str | None = Field(default=None, description="The sheet to read, where a workbook has several tables.")
    coding: Literal["dosage", "-1/0/1", "0/1", "1/2", "0/2/1", "scaled"] | None = Field(
        default=None,
        description="The coding of a numeric marker table. A dosage ranges from 0 to the ploidy; 0/1 and 1/2 are "
        "the two homozygotes; 0/2/1 is DArT's one-row coding, in which 2 is the heterozygote.",
    )
    ploidy: int | None = Field(
        default=None, ge=1, le=12, description="The highest dosage: 2 for a diploid, 4 for a tetraploid."
    )
    missing_call: str | None = Field(
        default=None, description="An additional code for a missing call in a marker table, such as -9."
    )
    counted_allele: Literal["alt", "ref"] | None = Field(
        default=None,
        description="For a saved model and dosages whose allele is unknown: `alt` if they count the allele that the "
        "model counts, `ref` if they count the other.",
    )
    ignore_columns: Names = Field(default=(), description="Columns of a marker table that are not read.")
    r_object: str | None = Field(
        default=None, description="The marker matrix or kinship to read from an R file that holds several objects."
    )
    plink_names: Literal["IID", "FID_IID"] | None = Field(
        default=None, description="The line names of PLINK files. Unset: detected from the FID and IID columns."
    )
    vcf_field: Literal["GT", "DS"] | None = Field(
        default=None, description="The VCF field to read. Unset: GT, and DS in records that have no GT."
    )
    vcf_filter: Literal["ignore", "pass"] = Field(
        default="ignore", description="With `pass`, VCF records that failed a FILTER are excluded."
    )


DEFAULT_READER_OPTIONS = ReaderOptions()
