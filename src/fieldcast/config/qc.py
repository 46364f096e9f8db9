"""Options of genotype quality control."""

from pydantic import Field

from fieldcast.config.base import OptionsModel


class QcOptions(OptionsModel):
    maf: float = Field(default=0.05, ge=0, le=0.5, description="Markers with a rarer minor allele are dropped.")
    max_missing: float = Field(
        default=0.5, ge=0, le=1, description="Markers, and then lines, with more missing calls are dropped."
    )
