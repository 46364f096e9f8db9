"""Environment tables and daily weather, as people save them."""

import numpy as np
import pandas as pd
import pytest

from fieldcast.errors import InputError
from fieldcast.io.environments import read_environments
from fieldcast.io.weather import read_weather

CLEAN = """environment,location,year,latitude,longitude,planting_date,ph,note
Ames_2021,Ames,2021,42.5,-93.25,2021-04-20,6.5,wet
Ames_2022,Ames,2022,,,,,
"""
VARIANTS = [
    "Sites\n\nEnv;Site;YEAR;Lat;Long;Sowing date;ph;note\nAmes_2021;Ames;2021;42,5;-93,25;20.04.2021;6,5;wet\n;;;;;;;\n"
    "Ames_2022;Ames;2022;NA;NA;NA;-999;\n",
    "location,year,lat,lon,date_planted,ph,note\nAmes,2021.0,42.5°N,93.25 W,4/20/21,6.5,wet\nAmes,2022.0,,,,,\n",
    CLEAN.replace("2021-04-20", "20210420").replace("-93.25", "266.75") + "Ames_2022,Ames,2022,,,,,\n",
]


@pytest.fixture
def write_file(tmp_path):
    def write_text(text):
        (path := tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return path

    return write_text


def test_keys_covariates_and_gaps(write_file):
    file = read_environments(write_file(CLEAN))
    assert file.rows.loc["Ames_2021"].tolist() == ["2021", "", "Ames", 42.5, -93.25, pd.Timestamp("2021-04-20"), 6.5]
    assert file.rows.loc["Ames_2022", "latitude":].isna().all()
    assert file.unused_columns == ["note"]


@pytest.mark.parametrize("text", VARIANTS)
def test_variants_equal_the_clean_table(text, write_file):
    pd.testing.assert_frame_equal(read_environments(write_file(text)).rows, read_environments(write_file(CLEAN)).rows)


def test_a_workbook_equals_the_text(write_file, tmp_path):
    pd.read_csv(write_file(CLEAN), parse_dates=["planting_date"]).to_excel(tmp_path / "table.xlsx", index=False)
    expected = read_environments(write_file(CLEAN)).rows
    pd.testing.assert_frame_equal(read_environments(tmp_path / "table.xlsx").rows, expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("42.5", "-93.25"), "line 2: -93.25 is not a latitude"),
        (CLEAN.replace("2021-04-20", "04/05/2021"), "either order"),
        (CLEAN.replace("2022,,,,,", "2022,,,spring,,"), "line 3, column 'planting_date': 'spring'"),
        (CLEAN + "Ames_2021,Ames,2021,,,,7,\n", "line 4: 'Ames_2021' has an earlier row"),
        (CLEAN + ",Ames,2023,,,,7,\n", "line 4: no environment"),
        ("place,ph\nAmes,6\n", "no column is named 'environment'"),
    ],
)
def test_invalid_tables_name_the_cause(text, message, write_file):
    with pytest.raises(InputError, match=message):
        read_environments(write_file(text))


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y"])
def test_weather_dates_are_consecutive_in_any_format(date_format, write_file):
    dates = pd.date_range("2021-04-01", periods=10)
    rows = "".join(
        f"A,2021,{day.day_of_year},{day:{date_format}},{day.day if day.day != 3 else -999}\n" for day in dates
    )
    weather = read_weather(write_file("Env,Year,DOY,Date,tmax\n" + rows)).rows.loc["A"]
    assert list(weather.index) == list(dates)
    np.testing.assert_array_equal(weather.to_numpy().T, [[1, 2, np.nan, *range(4, 11)]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("environment,tmax\nA,3\n", "no column is named 'date'"),
        ("environment,date,sky\nA,2021-04-01,clear\n", "no column holds numbers"),
        ("environment,date,tmax\nA,2021-04-01,3\nA,,4\n", "line 3: no date"),
    ],
)
def test_invalid_weather_names_the_cause(text, message, write_file):
    with pytest.raises(InputError, match=message):
        read_weather(write_file(text))
