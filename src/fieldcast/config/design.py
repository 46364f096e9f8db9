"""Options of trial design."""

from typing import Literal

from pydantic import Field, PositiveInt

from fieldcast.config.base import Names, OptionsModel


class DesignOptions(OptionsModel):
    """The settings under `design`."""

    plots: PositiveInt | dict[str, PositiveInt] | None = Field(
        default=None,
        description="Plots in each environment: one number, or one for each. Unset: a third of the candidates.",
    )
    environments: Names = Field(
        default=(),
        description="The sites, known or new. Unset: those in `design.plots`, or each site with phenotypes, once.",
    )
    candidates: Names = Field(
        default=(), description="Lines or families to choose from, as a list or a file. Unset: `predict.candidates`."
    )
    checks: Names = Field(default=(), description="Lines that are planted at every site.")
    check_plots: PositiveInt = Field(default=2, description="Plots of each check at each site.")
    replicates: PositiveInt = Field(default=1, description="Plots of a candidate at each of its sites.")
    replicated_fraction: float = Field(
        default=0,
        ge=0,
        lt=1,
        description="Partial replication: the fraction of a site's candidates with a further plot.",
    )
    block_size: int = Field(default=20, ge=2, description="About this many plots form a block.")
    min_per_line: int = Field(default=0, ge=0, description="The fewest sites for a candidate.")
    max_per_line: PositiveInt | None = Field(default=None, description="The most sites that its seed allows.")
    method: Literal["optimised", "incomplete_block", "random"] = Field(
        default="optimised", description="The plan in `plan.csv` and the field book."
    )
    objective: Literal["selection", "mean"] = Field(
        default="selection",
        description="Maximise the merit of the lines selected afterwards, or the reliability of all candidates' means. "
        "Without phenotypes or a direction, `mean` applies.",
    )
    year: int | None = Field(
        default=None, ge=1900, le=2099, description="Unset: the year after the latest, or else the current one."
    )
    field_width: PositiveInt | None = Field(
        default=None, description="Plots in a row of the field. Unset: about square."
    )

    @property
    def mean_replicates(self) -> float:
        """The mean number of plots of a candidate at one of its sites."""
        return self.replicates + self.replicated_fraction
