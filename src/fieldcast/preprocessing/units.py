"""Detection of environments, trials and files whose values are in other units.

A change of unit multiplies the median and the SD by one factor. Stress lowers the median more than the SD, and a trait
that is centred on zero has medians of any ratio but similar SDs.
"""

from collections.abc import Collection

import numpy as np

from fieldcast.data.phenotypes import Phenotypes
from fieldcast.errors import InputError, quote_names
from fieldcast.preprocessing.batches import NORMAL_QUARTILE, SortedRecords, compute_batch_statistics
from fieldcast.preprocessing.field_layout import FieldLayout

# Sorted by magnitude, two neighbouring batches differ by the first factor, and the medians of the two sides by the
# second: a factor of 10, less the variation between sites. Real gaps in the benchmark data are under 4.
_MIN_GAP_RATIO, _MIN_UNIT_RATIO = 5.0, 8.0
# From this ratio on, which is beyond any real difference in yield or size, the coefficient of variation is irrelevant.
_MIN_CERTAIN_RATIO = 40.0
# Below it, both sides must have a coefficient of variation under this, which failed crops and disease scores exceed.
_MAX_VARIATION = 0.3
# The factor by which the ratio of the SDs may differ from that of the magnitudes: below and from the certain ratio.
_SD_TOLERANCE, _CERTAIN_SD_TOLERANCE = 1.7, 4.0


def check_units(plots: Phenotypes, accepted_traits: Collection[str] = ()) -> None:
    """Raise an `InputError` that names the batches of `plots` in which a trait is in other units than elsewhere.

    Args:
        plots: The records.
        accepted_traits: Traits that are not checked.
    """
    layout = FieldLayout(plots.keys)
    for trait, values in plots.values.items():
        if trait not in accepted_traits:
            _check_trait(SortedRecords.from_values(layout, values.to_numpy(dtype=float)), trait)


def _check_trait(records: SortedRecords, trait: str) -> None:
    layout, statistics = records.layout, compute_batch_statistics(records)
    # Approximately the median absolute value, also for a trait that is centred on zero.
    magnitudes = np.maximum(np.abs(statistics.medians), NORMAL_QUARTILE * statistics.sds)
    batches = np.flatnonzero((statistics.sds > 0) & ~statistics.is_zero_inflated)
    batches = batches[np.argsort(magnitudes[batches], kind="stable")]
    for gap in np.flatnonzero(magnitudes[batches[1:]] > _MIN_GAP_RATIO * magnitudes[batches[:-1]]):
        sides = np.split(batches, [gap + 1])
        levels, sds = (np.array([np.median(item[side]) for side in sides]) for item in (magnitudes, statistics.sds))
        ratio = levels[1] / levels[0]
        disagreement = np.exp(abs(np.log(sds[1] / sds[0] / ratio)))
        is_certain = ratio >= _MIN_CERTAIN_RATIO and disagreement < _CERTAIN_SD_TOLERANCE
        is_likely = ratio >= _MIN_UNIT_RATIO and disagreement < _SD_TOLERANCE and (sds < _MAX_VARIATION * levels).all()
        if is_certain or is_likely:
            minority = int(statistics.sizes[sides[1]].sum() <= statistics.sizes[sides[0]].sum())
            rows, other_rows = (
                records.row_indices[statistics.starts[sides[side]]] for side in (minority, 1 - minority)
            )
            raise InputError(
                f"{_describe_batches(layout, rows, other_rows)}: {trait!r} seems to be in other units. Its values are "
                f"about {levels[minority]:.4g} there and {levels[1 - minority]:.4g} elsewhere, with spreads in "
                "proportion. Convert them, or leave them out with exclude.environments or exclude.trials. "
                "If the difference is real, list the trait in screening.accept_scales."
            )


def _describe_batches(layout: FieldLayout, row_indices: np.ndarray, other_row_indices: np.ndarray) -> str:
    """Return the files and environments of `row_indices`, and their trials if the other rows share an environment."""
    keys = layout.keys.iloc[np.sort(row_indices)]
    text = f"{', '.join(keys['source'].unique())}, environment {quote_names(keys['environment'].unique(), 8)}"
    is_shared = np.isin(layout.environment_codes[row_indices], layout.environment_codes[other_row_indices]).any()
    if is_shared and "trial" in layout.design_codes:
        text += f", trial {quote_names(keys['trial'].unique(), 8)}"
    return text
