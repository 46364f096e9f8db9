"""Options of task execution."""

from pydantic import Field

from fieldcast.config.base import OptionsModel


class DaskOptions(OptionsModel):
    scheduler: str | None = Field(default=None, description="The address of a Dask scheduler to run folds on.")
