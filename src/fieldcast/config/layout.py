"""Options that describe the shape and the design columns of phenotype tables."""

from typing import Literal

from pydantic import Field

from fieldcast.config.base import Names, OptionsModel

Shape = Literal["traits", "observations", "environments"]


class LayoutOptions(OptionsModel):
    """The layout of phenotype tables, where it is not detected."""

    shape: Shape | None = Field(
        default=None,
        description="One column for each of the `traits`, one row for each of the `observations`, "
        "or one column for each of the `environments`.",
    )
    trait: str | None = Field(
        default=None,
        description="The trait in a file with one column for each environment. "
        "With it, files that have no environment column are read in that shape.",
    )
    trait_column: str | None = Field(default=None, description="The column that names each row's trait.")
    value_column: str | None = Field(default=None, description="The column of values beside the trait column.")
    trial: str | None = Field(default=None, description="The column that names trials within an environment.")
    replicate: str | None = Field(default=None, description="The column of replicates within a trial.")
    block: str | None = Field(default=None, description="The column of blocks within a replicate.")
    row: str | None = Field(default=None, description="The column that gives a plot's row in the field.")
    column: str | None = Field(default=None, description="The column that gives a plot's column in the field.")
    plot: str | None = Field(default=None, description="The column that identifies a plot.")
    conditions: Names = Field(
        default=(),
        description="Columns whose levels are separate environments, such as a treatment with an unusual name.",
    )
    ignore: list[str] | str = Field(
        default=[],
        description="Columns to leave out, which would otherwise be taken for keys, design or traits.",
    )
    missing_value: str | None = Field(default=None, description="One more code for a missing value, such as -9.")
    environment_per_file: bool | None = Field(
        default=None,
        description="Whether each file with no environment column is an environment, named after it.",
    )
    r_object: str | None = Field(default=None, description="The table to read from an R file that holds several.")
