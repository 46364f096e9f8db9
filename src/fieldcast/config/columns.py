"""Options that assign roles to the columns of input tables."""

from pathlib import Path

from pydantic import Field

from fieldcast.config.base import OptionsModel


class ColumnOptions(OptionsModel):
    """The names of key columns, where they are not usual ones."""

    line: str | None = Field(default=None, description="The phenotype column that names the line.")
    environment: str | None = Field(default=None, description="The column that names the environment.")
    family: str | None = Field(default=None, description="The column that names the family.")
    location: str | None = Field(default=None, description="The column that names the site, which recurs over years.")
    year: str | None = Field(default=None, description="The column that gives the year.")
    region: str | None = Field(default=None, description="The column that names a group of environments.")
    sample: str | None = Field(default=None, description="The column of line names in a marker table.")


DEFAULT_COLUMN_OPTIONS = ColumnOptions()


class PhenotypeFile(OptionsModel):
    """A file, with the year or region that its columns lack."""

    path: Path
    year: str | None = None
    region: str | None = None
