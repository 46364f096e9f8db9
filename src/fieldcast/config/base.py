"""The base class and field types of all options models."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from fieldcast.locations import expand_user


def _convert_to_list(value: object) -> object:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value if isinstance(value, list | tuple) else [value]


AS_LIST = BeforeValidator(_convert_to_list)
Names = Annotated[tuple[str, ...], AS_LIST]
File = Annotated[
    Path,
    BeforeValidator(lambda value: str(value) if isinstance(value, int) else value),
    AfterValidator(expand_user),
]


class OptionsModel(BaseModel):
    """A group of settings. Unknown keys are errors, and names typed as numbers stay names."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)
