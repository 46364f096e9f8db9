"""A simulated programme of three years, with an environment table and daily weather."""

import numpy as np
import pandas as pd

from fieldcast.data.environments import EnvironmentFile
from fieldcast.data.simulation import simulate

SIMULATION = simulate(families=4, family_size=12, markers=120, regions=2, sites=2, years=3, traits=1)
NAMES = sorted(set(SIMULATION.phenotypes.keys["environment"]))


def create_environment_file(names=NAMES, **columns):
    rng, years = np.random.default_rng(0), [name[-4:] for name in names]
    rows = {
        "year": years,
        "latitude": [40.0 + int(name[1]) for name in names],
        "longitude": [-90.0 + int(name[3]) for name in names],
        "planting_date": pd.to_datetime([f"{year}-04-11" for year in years]),
        "ph": rng.normal(6, 1, len(names)),
    }
    return EnvironmentFile(pd.DataFrame(rows | columns, pd.Index(names)), "environments.csv", [])


def create_weather_file(names=NAMES, day_count=150):
    """The record starts 10 days before planting. `day` counts from planting, and `rain` is random."""
    rng = np.random.default_rng(1)
    records = {
        name: pd.DataFrame(
            {"day": np.arange(day_count) - 10.0, "rain": rng.exponential(3, day_count)},
            pd.date_range(f"{name[-4:]}-04-01", periods=day_count, name="date"),
        )
        for name in names
    }
    return EnvironmentFile(pd.concat(records, names=["environment"]), "weather.csv", [])
