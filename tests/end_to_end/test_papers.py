"""Fetching the papers' data from a server on loopback or a directory, and reproducing their tables."""

import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
from end_to_end.support import find_closed_port, invoke_fieldcast, read_files
from shared_data import shared

from fieldcast.papers import published

FILES = {"Soybean_2.RData": b"has a checksum", "Maize-Part1.RData": b"has none"}


@pytest.fixture
def mirror(monkeypatch):
    """A local mock of the authors' repositories, which no test may reach."""
    directory = Path("mirror").resolve()
    directory.mkdir()
    for name, content in FILES.items():
        (directory / name).write_bytes(content)
    monkeypatch.setitem(published.CHECKSUMS, "Soybean_2.RData", hashlib.sha256(FILES["Soybean_2.RData"]).hexdigest())
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        for url_name in ("MISMATCH_DATA", "SPARSE_TESTING_DATA"):
            monkeypatch.setattr(published, url_name, f"http://127.0.0.1:{server.server_port}/")
        yield directory
        server.shutdown()


@pytest.fixture(params=["default", "address", "directory"])
def source(request, mirror):
    return {"default": [], "address": ["--from", published.MISMATCH_DATA], "directory": ["--from", mirror]}[
        request.param
    ]


def test_fetch_copies_the_available_files(source):
    result = invoke_fieldcast("fetch-papers", "--to", "papers", *source)
    assert result.exit_code == 0, result.output
    assert read_files("papers") == FILES
    assert "Soybean_2.RData: checksum verified" in result.output
    assert "Maize-Part1.RData: no checksum is known" in result.output
    assert "Soybean_3.RData: not there" in result.output


def test_fetch_rejects_a_changed_file(source, mirror):
    (mirror / "Soybean_2.RData").write_bytes(b"changed")
    result = invoke_fieldcast("fetch-papers", "--to", "papers", *source)
    assert result.exit_code == 1
    assert "checksum" in result.output
    assert not Path("papers/Soybean_2.RData").exists()


def test_fetch_reports_an_unavailable_source():
    for source, fragment in (
        (f"http://127.0.0.1:{find_closed_port()}", "cannot be fetched"),
        ("absent", "Check --from"),
    ):
        result = invoke_fieldcast("fetch-papers", "--from", source)
        assert result.exit_code == 1
        assert fragment in result.output


def test_the_checksums_are_those_of_the_papers_files():
    result = invoke_fieldcast("fetch-papers", "--from", shared("data"), "--to", "papers")
    assert result.output.count("checksum verified") == len(published.CHECKSUMS)


def test_reproduce_without_data_says_how_to_get_it():
    result = invoke_fieldcast("reproduce", "mismatch")
    assert result.exit_code == 1
    assert "fetch-papers" in result.output


def run_reproduction(paper, *files):
    Path("papers").mkdir()
    for file in files:
        shutil.copy(shared(f"data/{file}.RData"), "papers")
    result = invoke_fieldcast("reproduce", paper, "--data", "papers", "--output", "out")
    assert result.exit_code == 0, result.output
    assert "Not present: " in result.output
    return pd.read_csv(f"out/{paper}.csv")


def test_reproduce_sparse_testing_alone_and_with_the_earlier_year():
    table = run_reproduction("sparse_testing", "wheat_tpe/TPE_3_2021_2022", "wheat_tpe/TPE_3_2022_2023")
    rows = table.set_index(["data_set", "training", "model"]).sort_index()
    target_only = rows.loc["TPE_3_2022_2023", "alone"]
    assert target_only.loc[["GBLUP", "GBLUP_Ad"], "paper_cor"].tolist() == [0.02, 0.44]
    assert target_only.loc["GBLUP_Ad", "cor"] > target_only.loc["GBLUP", "cor"] + 0.02
    assert ("TPE_3_2022_2023", "with the earlier year", "GBLUP_Ad") in rows.index
    assert rows.loc[("across these sets", "alone", "GBLUP_Ad"), "paper_cor"] == pytest.approx(0.37)
