"""Options of the mismatch study."""

from pydantic import Field

from fieldcast.config.base import OptionsModel


class MismatchOptions(OptionsModel):
    min_family_size: int = Field(
        default=5, ge=2, description="Lines that a family needs in an environment to be scored there."
    )
    one_environment: bool = Field(
        default=False, description="Let `Auto` see one environment at a time, as the paper's models do."
    )
