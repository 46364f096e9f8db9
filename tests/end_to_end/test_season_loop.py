"""Predict, plan, plant and harvest, with only the files that fieldcast wrote."""

import csv

import numpy as np
import pandas as pd
import pytest
from pipeline_helpers import read_csv, run
from python_calamine import CalamineWorkbook

from fieldcast.data.example import write_tables
from fieldcast.data.simulation import simulate
from fieldcast.errors import InputError
from fieldcast.io.phenotypes import read_phenotypes
from fieldcast.parameters.study_file import read_study_file
from fieldcast.reporting.workbook import create_workbook

SITES = ["R1S1", "R1S2", "R2S1", "R2S2"]
FIRST_YEAR = 2022


def write_csv(book, _design_directory, path):
    book.to_csv(path, index=False)


def write_workbook(book, design_directory, path):
    workbook = CalamineWorkbook.from_path(design_directory / "plan.xlsx")
    rows = {
        name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in workbook.sheet_names
    }
    sheets = {name: pd.DataFrame(cells[1:], columns=cells[0]) for name, cells in rows.items()}
    assert (sheets["field book"]["yield"] == "").all()
    sheets["field book"]["yield"] = book["yield"]
    path.write_bytes(create_workbook(sheets))


def write_database_export(book, _design_directory, path):
    """Write the Field Book app's format with one row for each value, and with its own column `location`."""
    appended = {
        "trait": "yield",
        "value": book["yield"],
        "timestamp": "2025-08-01 09:00:00.000-05:00",
        "person": "",
        "location": [f"39.{index:04d}; -96.5" for index in book.index],
        "number": 1,
        "device_name": "tablet",
    }
    table = pd.concat([book.drop(columns="yield"), pd.DataFrame(appended)], axis="columns")
    table.to_csv(path, index=False, quoting=csv.QUOTE_ALL)


@pytest.fixture(scope="module")
def programme(tmp_path_factory):
    """The directory of three seasons, each harvested in another format, and the accuracy after each."""
    directory = tmp_path_factory.mktemp("programme")
    simulation = simulate(families=6, family_size=20, markers=200, years=3, traits=1, heritability=0.35, seed=4)
    keys = simulation.phenotypes.keys
    yields = simulation.phenotypes.values["yield"].round(3).set_axis(keys["line"] + keys["environment"])
    truth = simulation.genetic_values["yield"].groupby(keys["line"]).mean()
    inputs = {"genotypes": write_tables(simulation, directory)[0]}
    design, accuracies = {"environments": SITES, "year": FIRST_YEAR, "plots": 20}, []
    writers = {"csv": write_csv, "xlsx": write_workbook, "txt": write_database_export}
    for season, (extension, write) in enumerate(writers.items()):
        output = run("design", directory, directory / "results", **inputs, design=design)
        book = read_csv(output / "field_book.csv")
        book["yield"] = yields[book["line"] + book["location"] + "_" + book["year"].astype("str")].array
        book.to_csv(directory / f"expected_{season}.csv", index=False)
        write(book, output, directory / f"harvest_{season}.{extension}")
        inputs["phenotypes"], design = str(directory / "harvest_*"), {"plots": 40 + 20 * season}
        ranking = read_csv(run("predict", directory, directory / "results", **inputs) / "ranking.csv")
        accuracies.append(ranking.set_index("line")["value"].corr(truth))
    return directory, accuracies


def test_accuracy_rises_each_season_and_seasons_stay_separate(programme):
    directory, accuracies = programme
    assert (np.diff(accuracies) > 0).all(), accuracies
    expected = {f"{site}_{FIRST_YEAR + season}" for site in SITES for season in range(3)}
    assert set(read_csv(directory / "results/predict/predictions.csv")["environment"]) == expected
    books = pd.concat(map(read_csv, directory.glob("expected_*.csv")))
    assert books["plot_id"].is_unique
    counts = read_csv(directory / "results/predict/ranking.csv").set_index("line")["plot_count"]
    assert counts[counts > 0].to_dict() == books["line"].value_counts().to_dict()
    assert read_csv(directory / "results/predict/genetic_trend.csv")["year"].tolist() == [2022, 2023, 2024]


def assert_same_plots(actual_paths, expected_path):
    actual, expected = read_phenotypes(actual_paths), read_phenotypes([expected_path])
    read_tables = [
        pd.concat([each.keys.drop(columns=["source", "source_row"]), each.values], axis="columns").dropna()
        for each in (actual, expected)
    ]
    assert list(actual.values) == ["yield"]
    assert (read_tables[1][["plot", "year", "location", "row", "column", "block"]] != "").all(axis=None)
    pd.testing.assert_frame_equal(*(table.sort_values("plot", ignore_index=True) for table in read_tables))


@pytest.mark.parametrize("season", [1, 2])
def test_the_workbook_and_the_database_export_read_like_the_csv(programme, season):
    assert_same_plots(list(programme[0].glob(f"harvest_{season}.*")), programme[0] / f"expected_{season}.csv")


@pytest.mark.parametrize("write", [write_csv, write_database_export])
def test_an_export_with_only_plot_ids_is_joined_to_its_field_book(programme, tmp_path, write):
    expected_path, export, field_book = programme[0] / "expected_1.csv", tmp_path / "export.csv", tmp_path / "book.csv"
    book = read_csv(expected_path)
    write(book[["plot_id", "yield"]], None, export)
    book.drop(columns="yield").to_csv(field_book, index=False)
    assert_same_plots([export, field_book], expected_path)
    with pytest.raises(InputError, match=r"have a 'plot_id' but no line\. Give their field_book\.csv"):
        read_phenotypes([export])
    book.drop(columns="yield", index=3).to_csv(field_book, index=False)
    with pytest.raises(InputError, match="line 5: no other phenotype file has the plot_id"):
        read_phenotypes([export, field_book])


def test_a_file_of_candidates_is_found_beside_the_study_and_is_read_in_each_run(programme, tmp_path):
    directory = programme[0]
    (tmp_path / "study.yml").write_text("predict:\n  candidates: entries.csv\n")
    inputs = {"genotypes": directory / "simulated_markers.csv", "phenotypes": directory / "harvest_0.csv"}
    for content in ("F01-001\nF02-002\n", "Entries\n\nno;Line\n1;F03-003\n2;F04-004\n"):
        (tmp_path / "entries.csv").write_text(content)
        output = run("predict", directory, tmp_path / "results", **inputs, **read_study_file(tmp_path / "study.yml"))
        names = read_csv(output / "ranking.csv")["line"]
        assert [name in content for name in names] == [True, True]
