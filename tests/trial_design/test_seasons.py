import datetime
from dataclasses import replace

import pandas as pd
import pytest
from simulated import ingest_simulation

from fieldcast.data.simulation import simulate
from fieldcast.trial_design.seasons import describe_past_environments, describe_sites


def describe_environments(names, years):
    simulation = simulate(families=2, family_size=5, markers=60, regions=1, traits=1)
    keys = simulation.phenotypes.keys
    codes = pd.factorize(keys["environment"])[0]
    keys = keys.assign(environment=pd.Index(names)[codes], year=pd.Index(years)[codes], source="harvest.csv")
    dataset = ingest_simulation(replace(simulation, phenotypes=replace(simulation.phenotypes, keys=keys)))
    return describe_past_environments(dataset)


@pytest.mark.parametrize(
    ("names", "years", "expected_sites", "expected_year"),
    [
        (["North_2023", "North_2024"], ["2023", "2024"], {"North"}, 2025),
        (["2021-Ames", "Ames 2022"], ["", ""], {"Ames"}, 2023),
        (["North_harvest", "North"], ["", "2030"], {"North"}, 2031),
        (["Dry_2022-2023", "Wet"], ["2022-2023", "2022-2023"], {"Dry", "Wet"}, 2024),
        (["Field 1901", "Field 1902"], ["2024", "2024"], {"Field 1901", "Field 1902"}, 2025),
        (["AID16", "AID17"], ["2016", "2017"], {"AID"}, 2018),
        (["North_2023", "North_2023_2024"], ["2023", "2024"], {"North"}, 2025),
        (["A", "B"], ["", ""], {"A", "B"}, datetime.date.today().year),
    ],
)
def test_sites_are_environments_without_their_seasons(names, years, expected_sites, expected_year):
    past = describe_environments(names, years)
    assert set(past["site"]) == expected_sites
    assert describe_sites(pd.Index(["New"]), past, None).loc["New"].tolist() == ["New", expected_year, "", ""]


def test_a_site_stands_for_its_latest_environment():
    past = describe_environments(["North_2024", "North_2023"], ["2024", "2023"])
    sites = describe_sites(pd.Index(["North", "North_2023"]), past, None)
    assert sites["past_environment"].tolist() == ["North_2024", "North_2023"]
    assert sites["location"].tolist() == ["North", "North"]
