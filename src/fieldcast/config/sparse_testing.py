"""Options of the sparse-testing study."""

from typing import Annotated, Literal

from pydantic import Field

from fieldcast.config.base import AS_LIST, Names, OptionsModel


class SparseTestingOptions(OptionsModel):
    """The targets, the scheme and the partitions."""

    target: Names = Field(
        default=(),
        description="Regions, environments, or `all`. Unset: each region in turn, or each environment.",
    )
    year: str | None = Field(
        default=None, description="The target's year. Unset: its latest, or for `forward` each in turn."
    )
    scheme: Literal["target", "cv2", "cv1", "cv0", "forward"] = Field(
        default="target",
        description="Hide the same lines in each target environment, random cells, whole lines, an environment, or "
        "each year, which is then predicted from the years before it.",
    )
    test_fractions: Annotated[tuple[Annotated[float, Field(gt=0, lt=1)], ...], AS_LIST] = Field(
        default=(0.15, 0.30, 0.50, 0.70), min_length=1, description="The fractions that are hidden."
    )
    partitions: int = Field(default=10, ge=1, le=1000, description="Random draws for each fraction.")
    compare_sources: bool = Field(default=False, description="Also score each source of enrichment alone.")
    use_observed_weather: bool = Field(
        default=False, description="For `forward`: give the predicted year its own weather and other covariates."
    )

    @property
    def hides_environments(self) -> bool:
        """Whether the scheme holds out whole environments, so that it has no random partitions."""
        return self.scheme in ("cv0", "forward")
