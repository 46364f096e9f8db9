"""The five reports, made from a simulated study whose names look like markup, formulas and commands."""

import base64
import contextlib
import io
import re
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from pipeline_helpers import read_csv, run
from python_calamine import CalamineWorkbook

from fieldcast.data.example import write_tables
from fieldcast.data.simulation import simulate

LINES = ["</script><b>bold</b>", "=1+1", "@SUM(A1)", "007", "1E5", "NA", r"$\frac{$", "{{7*7}}", "[red]小麦"]
ESCAPING_LINE = "clear\x1b[2J"
TRAIT, SITE, FAMILY = "<i>yield</i> $x^$", "<u>site</u> & more", "-1+<s>2</s>"
HEADINGS = {
    "ingestion": ["What was dropped", "Allele frequencies", "principal components", "which environment", "Traits"],
    "mismatch": ["Ranking accuracy", "against distance", "Observed against predicted", "discriminator's weights"],
    "sparse_testing": ["against test fraction", "Which other trials help", "correlations between environments"],
    "predict": [
        "Ranking",
        "Selected",
        "Expected gain",
        "over environments",
        "How far to trust it",
        "in each family",
        "best lines in each environment",
    ],
    "design": ["The plan", "against budget", "Field maps"],
}


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    """The results of all five pipelines, with what they printed in `terminal.txt`."""
    directory = tmp_path_factory.mktemp("reports")
    simulation = simulate(families=3, family_size=14, markers=100, traits=1, seed=8)
    genotypes, phenotypes = simulation.genotypes, simulation.phenotypes
    names = dict(zip(genotypes.lines, [*LINES, ESCAPING_LINE], strict=False))
    keys = phenotypes.keys.replace({"line": names, "environment": {"R1S1_2024": SITE}, "family": {"F01": FAMILY}})
    values = phenotypes.values.set_axis([TRAIT], axis=1).add(3 * phenotypes.keys["line"].isin(names), axis=0)
    genotypes = replace(genotypes, lines=genotypes.lines.map(lambda line: names.get(line, line)))
    simulation = replace(simulation, genotypes=genotypes, phenotypes=replace(phenotypes, keys=keys, values=values))
    markers, plots = write_tables(simulation, directory / "a&amp;b")
    settings = {
        "mismatch": {"models": ["Auto", "WRidge"]},
        "sparse_testing": {"sparse_testing": {"partitions": 2, "test_fractions": [0.3, 0.6], "compare_sources": True}},
        "predict": {},
        "design": {"design": {"plots": 24, "min_per_line": 1}},
    }
    with contextlib.redirect_stdout(io.StringIO()) as terminal:
        for pipeline, overrides in settings.items():
            run(
                pipeline,
                directory,
                directory,
                genotypes=markers,
                phenotypes=plots,
                higher_is_better=[TRAIT],
                **overrides,
            )
    (directory / "terminal.txt").write_text(terminal.getvalue(), encoding="utf-8")
    return directory


def read_html(output, pipeline):
    return (output / pipeline / "report.html").read_text(encoding="utf-8")


def extract_plot_labels(html):
    plots = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'svg\+xml;base64,([^"]+)', html)]
    return {text.text for plot in plots for text in plot.iterfind(".//{*}text")}


@pytest.mark.parametrize("pipeline", HEADINGS)
def test_a_report_has_a_summary_then_sections_then_provenance(output, pipeline):
    html = read_html(output, pipeline).replace("&#39;", "'")
    headings = " | ".join(re.findall("<h2>(.*?)</h2>", html))
    assert [heading for heading in HEADINGS[pipeline] if heading not in headings] == []
    assert html.index('class="summary"') < html.index("<section>") < html.index("SHA-256") < html.index("<dt>numpy")
    assert all(url.startswith("data:") for url in re.findall(r'(?:src|href)="([^"]*)"', html))
    assert not re.search(r"<[bisu]>|\x1b|\bnan\b", re.sub('src="[^"]*"', "", html))


@pytest.mark.parametrize("pipeline", HEADINGS)
def test_a_report_opens_offline_with_every_plot(output, page, pipeline):
    url = (output / pipeline / "report.html").as_uri()
    page.goto(url)
    assert [item for item in page.fetched if not item.startswith("data:")] == [url]
    assert page.errors == []
    assert min(page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)")) > 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert "a&amp;b" in page.locator("footer").inner_text()


@pytest.mark.parametrize("pipeline", HEADINGS)
def test_every_report_starts_with_what_ingestion_dropped(output, pipeline):
    dropped_count = len(read_csv(output / "ingestion/dropped_markers.csv"))
    notices = re.search('<div class="notices">(.*?)</div>', read_html(output, pipeline), re.DOTALL)[1]
    assert f"{dropped_count} markers dropped" in notices


@pytest.fixture
def ranking(output, page):
    page.goto((output / "predict/report.html").as_uri())
    return page.locator("section", has=page.get_by_role("heading", name="Ranking", exact=True))


def get_column(section, name):
    names = section.locator("th").evaluate_all("headers => headers.map(header => header.title)")
    return section.locator(f"td:nth-child({names.index(name) + 1})").all_text_contents()


def test_the_ranking_sorts_by_number_over_all_its_rows(output, ranking):
    assert get_column(ranking, "rank") == [str(rank) for rank in range(1, 17)]
    ranking.locator("th[title=value] button").click()
    lowest = read_csv(output / "predict/ranking.csv")["value"].nsmallest(16).tolist()
    assert list(map(float, get_column(ranking, "value"))) == pytest.approx(lowest, abs=0.01)
    for _ in ("ascending", "descending"):
        ranking.locator("th[title=rank] button").click()
    ranking.get_by_role("button", name="Show more").click()
    assert get_column(ranking, "rank") == [str(rank) for rank in range(42, 0, -1)]
    assert ranking.get_by_role("button", name="Show more").is_hidden()


def test_the_ranking_is_searched_by_name(ranking):
    ranking.get_by_role("searchbox").fill("f03 -01")
    assert sorted(get_column(ranking, "line")) == [f"F03-01{digit}" for digit in range(5)]
    assert ranking.get_by_role("status").inner_text() == "5 of 5 rows"
    ranking.get_by_role("searchbox").fill("no such line")
    assert get_column(ranking, "line") == []


def test_names_stay_text_in_the_page(ranking, page):
    assert TRAIT in page.locator(".summary").inner_text()
    for _ in ("as written", "as the script draws it"):
        assert set(LINES) <= set(get_column(ranking, "line"))
        assert page.locator("b, i, u, s").count() == 0
        ranking.get_by_role("searchbox").fill(FAMILY)


def test_names_stay_text_in_plots(output):
    assert {*LINES, TRAIT, SITE} <= extract_plot_labels(read_html(output, "predict"))
    assert FAMILY in extract_plot_labels(read_html(output, "ingestion")) & extract_plot_labels(
        read_html(output, "mismatch")
    )


def test_names_stay_text_in_the_terminal(output):
    printed = (output / "terminal.txt").read_text(encoding="utf-8")
    assert f"{TRAIT}: " in printed
    assert sum(f" {line} " in printed for line in LINES) >= 4
    assert "\x1b" not in printed


@pytest.mark.parametrize(("file", "sheet"), [("predict/ranking.xlsx", "ranking"), ("design/plan.xlsx", "field book")])
def test_names_stay_text_in_the_workbooks(output, file, sheet):
    header, *rows = (
        CalamineWorkbook.from_path(output / file).get_sheet_by_name(sheet, load_merged_cells=False).to_python()
    )
    cells = dict(zip(header, zip(*rows, strict=True), strict=True))
    assert set(LINES) <= set(cells["line"])
    assert FAMILY in cells["family"]
    assert 1 in cells["rank" if sheet == "ranking" else "plot"]
    with zipfile.ZipFile(output / file) as book:
        sheets = [ElementTree.fromstring(book.read(name)) for name in book.namelist() if "worksheets/sheet" in name]
    assert [sheet_xml.find(".//{*}f") for sheet_xml in sheets] == [None, None]
