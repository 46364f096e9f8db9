"""Options of cross prediction and of the mating plan."""

from typing import Literal

from pydantic import Field, PositiveInt

from fieldcast.config.base import File, Names, OptionsModel

type Progeny = Literal["dh", "ril", "f1"]


class CrossOptions(OptionsModel):
    """The settings under `cross`."""

    parents: Names = Field(
        default=(),
        description="Lines or families to cross, as a list or a file. Unset: the best 1,000 genotyped lines.",
    )
    pairs: File | None = Field(default=None, description="A file of the candidate crosses: `female`, `male`.")
    progeny: Literal["dh", "ril", "f1"] | None = Field(
        default=None,
        description="Doubled haploids, recombinant inbred lines, or the F1 of heterozygous parents. "
        "Unset: `dh` for diploid inbred parents, and otherwise `f1`.",
    )
    count: PositiveInt | None = Field(default=None, description="Crosses in the mating plan. Unset: up to 10.")
    max_per_parent: PositiveInt | None = Field(default=None, description="The most crosses of one parent in the plan.")
    max_coancestry: float | None = Field(default=None, description="The highest mean coancestry of the plan's parents.")
    selected_fraction: float = Field(
        default=0.1, gt=0, le=1, description="The fraction of each cross's progeny whose mean is its usefulness."
    )
