"""Options of ranking and selection."""

import math
from typing import Self

from pydantic import Field, model_validator

from fieldcast.config.base import Names, OptionsModel


class Bounds(OptionsModel):
    """Limits on a trait's predicted value."""

    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"predict.thresholds has a min of {self.min:g} above its max of {self.max:g}. Swap them.")
        return self

    @property
    def interval(self) -> tuple[float, float]:
        """The lower and the upper limit, infinite where unset."""
        return -math.inf if self.min is None else self.min, math.inf if self.max is None else self.max


class PredictOptions(OptionsModel):
    """The settings under `predict`."""

    target: Names = Field(default=(), description="Environments or regions to rank for. Unset: all with data.")
    new_environments: Names = Field(
        default=(), description="Environments without data to predict as well. `environments` may describe them."
    )
    candidates: Names = Field(default=(), description="Lines or families to rank, as a list or a file. Unset: all.")
    checks: Names = Field(default=(), description="Lines that train and set the 100% mark, but are not ranked.")
    weights: dict[str, float] = Field(
        default={},
        description="Each trait's weight in a selection index, per genetic SD in its better direction.",
    )
    weights_per_unit: dict[str, float] = Field(
        default={}, description="Weights per unit of a trait in its better direction, such as prices."
    )
    select: int | None = Field(default=None, ge=1, description="Lines to select. Unset: a tenth.")
    max_per_family: int | None = Field(default=None, ge=1, description="The most to select from one family.")
    thresholds: dict[str, Bounds] = Field(
        default={}, description="A `min` or `max` on a trait, as in `predict.thresholds.height.max=95`."
    )

    @property
    def weighted_traits(self) -> list[str]:
        """The traits that have a weight of either kind."""
        return [*self.weights, *self.weights_per_unit]
