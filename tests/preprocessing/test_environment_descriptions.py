from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from described_trials import NAMES, SIMULATION, create_environment_file, create_weather_file
from shared_data import CHECKOUT, shared

from benchmarks.in_memory import ingest, run_ingestion
from fieldcast.data.environments import EnvironmentFile, get_covariates
from fieldcast.errors import InputError
from fieldcast.io.environments import read_environments
from fieldcast.io.genotypes import read_genotypes
from fieldcast.io.model_storage import load_model, save_model
from fieldcast.io.weather import read_weather
from fieldcast.models.new_environments import add_new_environments
from fieldcast.models.training import create_training_data, train_model
from fieldcast.preprocessing.environments.descriptions import combine_descriptions
from fieldcast.preprocessing.environments.names import remove_year

DAY_COLUMNS = [f"weather:day:{first}-{first + 29}" for first in (0, 30, 60, 90)]


def describe_simulation(phenotypes=SIMULATION.phenotypes, **inputs):
    return ingest(SIMULATION.genotypes, phenotypes, **inputs)


@pytest.mark.parametrize(
    ("name", "year", "expected"),
    [
        ("IAH1_2019", "2019", "IAH1"),
        ("2019 Ames", "2019", "Ames"),
        ("AID16", "2016", "AID"),
        ("Ames_2021-22_drought", "2021-22", "Ames_drought"),
        ("Field2019", "2020", "Field2019"),
        ("Field116", "2016", "Field116"),
    ],
)
def test_only_the_known_year_is_removed_from_a_name(name, year, expected):
    assert remove_year(name, year) == expected


def test_a_location_comes_from_the_table_then_the_phenotypes_then_the_name():
    keys = SIMULATION.phenotypes.keys
    phenotypes = replace(SIMULATION.phenotypes, keys=keys.assign(location=np.where(keys["region"] == "R1", "Key", "")))
    table = create_environment_file(location=["Table"] + [""] * 11)
    locations = describe_simulation(phenotypes, environments=table).environments["location"]
    assert locations[["R1S1_2022", "R1S1_2023", "R2S1_2023"]].tolist() == ["Table", "Key", "R2S1"]
    undated = replace(phenotypes, keys=keys.assign(year=""))
    assert set(describe_simulation(undated).environments["location"]) == {""}
    assert describe_simulation(undated, environments=table).environments["year"].tolist() == [n[-4:] for n in NAMES]


def test_a_table_of_sites_describes_every_year():
    sites = EnvironmentFile(
        pd.DataFrame({"latitude": [1.0, 2.0], "clay": [3.0, 4.0]}, ["r1s1", "R2S2"]), "sites.csv", []
    )
    datasets = run_ingestion(SIMULATION.genotypes, SIMULATION.phenotypes, environments=sites)
    assert datasets["breeding_dataset"].environments["clay"].dropna().tolist() == [3] * 3 + [4] * 3
    assert "Not described in sites.csv: 'R1S2_2022'" in datasets["other_environments"].notices[0]


def test_descriptions_that_contradict_the_phenotypes_are_refused():
    with pytest.raises(InputError, match="share no environment"):
        describe_simulation(environments=create_environment_file(["R9S9_2022"]))
    with pytest.raises(InputError, match="'R1S1_2022' is in the year '2030' here"):
        describe_simulation(environments=create_environment_file(year="2030"))


def test_weather_windows_do_not_depend_on_the_length_of_the_record():
    def summarise_days(day_count, dropped_days=()):
        weather = create_weather_file(NAMES[:1], day_count)
        weather = replace(weather, rows=weather.rows[~weather.rows["day"].isin(dropped_days)])
        return combine_descriptions(create_environment_file(), weather, 120).table.loc[NAMES[0], DAY_COLUMNS].tolist()

    assert summarise_days(130) == summarise_days(300) == [14.5, 44.5, 74.5, 104.5]
    np.testing.assert_equal(summarise_days(129), [14.5, 44.5, 74.5, np.nan])
    np.testing.assert_equal(summarise_days(130, [*range(10), *range(30, 41)]), [19.5, np.nan, 74.5, 104.5])


def test_a_station_record_serves_each_year_of_its_location():
    weather = create_weather_file(NAMES[:3])
    station = replace(weather, rows=weather.rows.rename(index=dict.fromkeys(NAMES, "R1S1"), level="environment"))
    actual, expected = (combine_descriptions(create_environment_file(), file, 120).table for file in (station, weather))
    pd.testing.assert_frame_equal(actual, expected)
    assert actual["has_observed_weather"].tolist() == [True] * 3 + [False] * 9
    with pytest.raises(InputError, match="span several seasons"):
        combine_descriptions(None, station, 120)


def test_weather_without_planting_dates_starts_at_its_first_date():
    assert set(describe_simulation(weather=create_weather_file()).environments[DAY_COLUMNS[0]]) == {4.5}


def test_new_environments_get_their_rows_and_their_sites_history(tmp_path):
    names = [*NAMES, "R1S2_2025", "R3S1_2024", "R3S1_2025"]
    dataset = describe_simulation(
        environments=create_environment_file(names), weather=create_weather_file(names[:-3] + names[-2:-1])
    )
    new_names = ["R1S1_2025", "r1s1", "R1S2_2025", "R3S1_2025", "R3S1_2024", "Elsewhere"]
    table = create_training_data(dataset, "yield", new_names).environments
    new, covariates = table.loc[new_names], get_covariates(table)
    assert new["location"].tolist() == ["R1S1", "R1S1", "R1S2", "R3S1", "R3S1", "Elsewhere"]
    assert new["year"].tolist() == ["2025", "", "2025", "2025", "2024", ""]
    assert new["region"].tolist() == ["R1", "R1", "R1", "", "", ""]
    assert new["has_observed_weather"].tolist() == [False, False, False, False, True, False]
    np.testing.assert_equal(new["latitude"].to_numpy(), [41, 41, 41, 43, 43, np.nan])
    np.testing.assert_allclose(covariates.loc[["R1S1_2025", "r1s1"]], [covariates.loc[NAMES[:3]].mean()] * 2)
    assert new.loc["R1S2_2025", "ph"] == dataset.other_environments.loc["R1S2_2025", "ph"]
    assert new.loc["R3S1_2025", "weather:rain:0-29"] == new.loc["R3S1_2024", "weather:rain:0-29"]
    save_model(train_model("GBLUP", dataset, ["yield"], new_names), tmp_path / "model")
    pd.testing.assert_frame_equal(load_model(tmp_path / "model").environments, table, check_names=False)


def test_a_saved_model_predicts_new_environments_as_training_would(tmp_path):
    table, new_names = create_environment_file([*NAMES, "R3S1_2025"]), ["R1S1_2025", "R3S1_2025"]
    dataset = describe_simulation(environments=table, weather=create_weather_file())
    expected = train_model("Auto", dataset, ["yield"], new_names).predict(SIMULATION.genotypes)
    save_model(train_model("Auto", dataset, ["yield"]), tmp_path / "model")
    new_rows = combine_descriptions(replace(table, rows=table.rows.tail(1)), None, 120).table
    model = add_new_environments(load_model(tmp_path / "model"), new_names, new_rows)
    pd.testing.assert_frame_equal(model.predict(SIMULATION.genotypes), expected, atol=1e-4)
    by_environment = expected.pivot(index="line", columns="environment", values="predicted")
    assert not np.allclose(*by_environment[new_names].to_numpy().T, atol=1e-3)
    pd.testing.assert_frame_equal(
        add_new_environments(model, new_names, pd.DataFrame()).environments, model.environments
    )
    with pytest.raises(InputError, match="'R1S1_2022', which has data"):
        add_new_environments(model, ["R1S1_2022"], new_rows)


def test_a_version_1_model_takes_new_environments():
    model = load_model(CHECKOUT / "tests/io/model_storage/version_1/Auto")
    lines = read_genotypes(CHECKOUT / "tests/io/model_storage/version_1/simulated_lines.csv")
    predictions = add_new_environments(model, ["Next"], pd.DataFrame()).predict(lines)
    is_new = predictions["environment"] == "Next"
    pd.testing.assert_frame_equal(predictions[~is_new].reset_index(drop=True), model.predict(lines), atol=1e-5)
    assert predictions.loc[is_new, "deviation_only"].all() and predictions.loc[is_new, "predicted"].std() > 0


@pytest.mark.parametrize("name", ["barley_s2met", "maize_g2f"])
def test_real_weather_reproduces_the_published_windows(name):
    files = (shared(f"data/{name}/{table}.csv.gz") for table in ("environments", "weather"))
    table = combine_descriptions(read_environments(next(files)), read_weather(next(files)), 120).table
    pairs = table[["weather:tmax:30-59", "tmax_d30_59"]].dropna()
    assert len(pairs) > 0.9 * table["tmax_d30_59"].count()
    np.testing.assert_allclose(*pairs.to_numpy().T, atol=0.01)
