"""Options that decide which field records count."""

from pydantic import Field

from fieldcast.config.base import Names, OptionsModel


class ExcludeOptions(OptionsModel):
    """Records that the user leaves out."""

    environments: Names = Field(default=(), description="Environments whose values are left out.")
    trials: Names = Field(
        default=(), description="Trials whose values are left out: `TRIAL` everywhere, or `ENVIRONMENT:TRIAL`."
    )
    plots: Names = Field(
        default=(),
        description="Plots whose values are left out: `PLOT` or `FILE:ROW`, "
        "if necessary after `ENVIRONMENT:` or `ENVIRONMENT:TRIAL:`.",
    )


class ScreeningOptions(OptionsModel):
    """Traits that the user exempts from the automatic checks."""

    keep_extremes: Names = Field(default=(), description="Traits whose values all count, however extreme.")
    accept_scales: Names = Field(
        default=(), description="Traits whose environments really differ as much as a change of units would."
    )
