"""The manual's commands run as written, and its generated parts and links are current."""

import re

import pytest
from manual import extract_steps, run_fieldcast
from shared_data import CHECKOUT

from fieldcast.parameters.documentation import format_parameter_files, format_settings_table

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
# These need a cluster, a server, the network or R, or have tests that also check their results.
TESTED_ELSEWHERE = {"long-runs", "tracking", "papers", "benchmarks", "choosing-lines", "planning-a-trial"}


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.stem not in TESTED_ELSEWHERE and any(extract_steps(page))],
    ids=lambda page: page.stem,
)
def test_commands_run_as_written(page, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = {}
    for step in [["init"], *extract_steps(page)]:
        if isinstance(step, str):
            exec(step, variables)
        else:
            run_fieldcast(*step)


def test_the_settings_page_is_current():
    assert (CHECKOUT / "docs" / "settings.md").read_text(encoding="utf-8").endswith(format_settings_table() + "\n"), (
        "make docs"
    )


def test_the_parameter_files_are_current():
    for name, expected in format_parameter_files().items():
        assert (CHECKOUT / "conf/base" / name).read_text(encoding="utf-8") == expected, "Run `make docs`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_link_targets_exist(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
