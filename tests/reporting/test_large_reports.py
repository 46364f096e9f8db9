import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pipeline_helpers import run

from fieldcast.data.example import write_tables
from fieldcast.data.simulation import simulate
from fieldcast.reporting.page import Report, Section, render_report
from fieldcast.reporting.plots import create_panels, format_label, label_points
from fieldcast.reporting.tables import format_table

EMPTY_PROVENANCE = {"inputs": {}, "settings": {}, "versions": {}}


def extract_tables(html):
    return [json.loads(rows) for rows in re.findall('<script type="application/json">(.*?)</script>', html)]


def test_the_reports_on_ten_thousand_lines_stay_under_ten_megabytes(tmp_path):
    simulation = simulate(families=200, family_size=50, markers=100, regions=1, untested_families=196, seed=9)
    markers, phenotypes = write_tables(simulation, tmp_path)
    directory = run("predict", tmp_path, tmp_path, genotypes=markers, phenotypes=phenotypes, models=["GBLUP"])
    assert max(map(len, extract_tables((directory / "report.html").read_text(encoding="utf-8")))) == 20_000
    sizes = [path.stat().st_size for path in tmp_path.glob("*/report.html")]
    assert len(sizes) == 2
    assert max(sizes) < 10e6


def test_a_ranking_too_large_for_the_page_keeps_the_best_of_every_trait():
    ranks, traits = np.tile(np.arange(1, 10_001), 6), np.repeat(list("uvwxyz"), 10_000)
    table = pd.DataFrame({"trait": traits, "rank": ranks, "line": "<小麦>" * 10, "value": 0.5})
    section = Section("Ranking", table=table, is_long=True)
    html = render_report(Report("Large", [], [section, *[replace(section, is_long=False)] * 8]), EMPTY_PROVENANCE)
    assert len(html.encode()) < 9e6
    included = pd.DataFrame(extract_tables(html)[0], columns=table.columns).astype({"rank": int})
    kept = included.groupby("trait")["rank"].agg(["size", "max"])
    assert kept["size"].tolist() == kept["max"].tolist() == pytest.approx([len(included) / 6] * 6, abs=1)
    assert f"{60_000 - len(included)} more rows" in html


def test_numbers_are_rounded_to_suit_each_trait_and_blank_columns_are_dropped():
    values = [4143.26, 987.04, 0.001234, -0.0000001, np.nan]
    table = pd.DataFrame({"trait": list("aabbb"), "family": "", "value": values, "reliability": 0.876, "sd": np.nan})
    text = format_table(table)
    assert text.drop(columns="trait").to_dict("list") == {
        "value": ["4143", "987", "0.001234", "0.000000", ""],
        "reliability": ["0.88"] * 5,
    }


def test_long_names_in_plots_are_shortened_in_the_middle():
    assert format_label("Advanced yield trial, irrigated, Obregon 2024") == "Advanced yie…bregon 2024"


def test_ontology_codes_are_removed_unless_they_distinguish_two_traits():
    traits = ["Grain yield - kg/ha|CO_321:0001218", "Height | CO_321:0000020"]
    assert format_table(pd.DataFrame({"trait": traits}))["trait"].tolist() == ["Grain yield - kg/ha", "Height"]
    assert format_label(traits[0]) == "Grain yield - kg/ha"
    traits.append("Height|CO_321:0001301")
    assert format_table(pd.DataFrame({"trait": traits}))["trait"].tolist() == traits


def test_notices_precede_the_summary_and_a_repeated_table_is_shown_once():
    sections = [
        Section(title, table=pd.DataFrame({"value": [value]})) for title, value in zip("ABC", [1, 1, 2], strict=True)
    ]
    html = render_report(Report("Title", ["Conclusion."], sections, notices=["Dropped."]), EMPTY_PROVENANCE)
    assert html.index("Dropped.") < html.index("Conclusion.")
    assert extract_tables(html) == [[["1"]], [["2"]]]


def test_point_labels_do_not_overlap():
    points = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), [f"Line-{index:03d}" for index in range(60)])
    figure, (axes,) = create_panels([""], width=5)
    axes.plot(points[0], points[1], "o")
    label_points(axes, points)
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in axes.texts]
    assert len(boxes) > 10
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)
