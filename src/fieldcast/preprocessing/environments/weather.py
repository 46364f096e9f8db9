"""Summaries of daily weather in fixed windows from planting.

A record often ends at harvest, so its length is an outcome of the trial. The windows therefore do not depend on it,
their values are means and not sums, and a window in which the record ends has no value.
"""

import numpy as np
import pandas as pd

from fieldcast.data.environments import WEATHER_PREFIX

# A convention: about the length of a growth stage of an annual crop.
WINDOW_DAYS = 30
# Policy: the days of a window on which a variable must have a value.
_MIN_OBSERVED_DAYS = 20


def summarise_weather(daily: pd.DataFrame, start: pd.Timestamp, day_count: int) -> dict[str, float]:
    """Return the mean of each variable in each window, NaN where the record does not cover it.

    Args:
        daily: The variables of one site, indexed by ascending unique dates.
        start: The planting date, which is day 0.
        day_count: The windows that end within this many days are returned.
    """
    days, values = (daily.index - start).days.to_numpy(), daily.to_numpy()
    summary: dict[str, float] = {}
    last_day = days[np.isfinite(values).any(axis=1)].max(initial=-1)
    for first in range(0, day_count - WINDOW_DAYS + 1, WINDOW_DAYS):
        last = first + WINDOW_DAYS - 1
        window = values[(days >= first) & (days <= last)]
        counts = np.isfinite(window).sum(axis=0)
        means = np.nansum(window, axis=0) / np.where(
            (counts >= _MIN_OBSERVED_DAYS) & (last_day >= last), counts, np.nan
        )
        summary |= {f"{WEATHER_PREFIX}{name}:{first}-{last}": mean for name, mean in zip(daily, means, strict=True)}
    return summary
