"""A run owns only the files that fieldcast wrote and that nobody has modified since."""

import errno
import json
import shutil
from pathlib import Path

import pytest
from end_to_end.support import (
    INPUTS,
    QUICK,
    format_options,
    get_producer,
    invoke_fieldcast,
    read_files,
    read_tables,
    read_text_table,
    rewrite_table,
    run_kedro_successfully,
    run_pipeline_successfully,
)

from fieldcast.datasets.results import TableDataset
from fieldcast.io.manifest import MANIFEST_NAME
from fieldcast.outputs.stored_results import find_results

DESIGN = INPUTS | {"design.plots": 10, "traits": "yield"}
PREDICT = INPUTS | {"models": "GBLUP", "traits": "yield"}
MEAN = INPUTS | {"models": "Mean", "traits": "yield"}
EXAMPLE = {"output": "out", "models": "Mean", "traits": "yield"}


def read_backups(output="out"):
    """Return the content of each backed-up file by its path in the result directory."""
    return {name.partition("/")[2]: content for name, content in read_files(Path(output, "backups")).items()}


def remove_manifests(output):
    """Convert `output` to the layout of release 0.1.0, which wrote no checksums."""
    shutil.rmtree(output / ".fieldcast")
    for path in output.glob(f"*/{MANIFEST_NAME}"):
        path.unlink()


@pytest.mark.parametrize("has_manifest", [True, False])
def test_a_harvested_field_book_is_backed_up(has_manifest, log_records):
    run_pipeline_successfully("design", DESIGN)
    path = Path("out/design/field_book.csv")
    rewrite_table(path, lambda table: table.assign(harvest=range(len(table))))
    harvested = path.read_bytes()
    if not has_manifest:
        remove_manifests(Path("out"))
    run_pipeline_successfully("design", DESIGN)
    assert "harvest" not in read_text_table(path)
    assert read_backups()["field_book.csv"] == harvested
    (backup,) = Path("out/backups").glob("design_*")
    assert f"to {backup}" in log_records.text
    if has_manifest:
        assert list(read_backups()) == ["field_book.csv"]


def test_an_unmodified_result_that_is_an_input_is_backed_up(existing_output):
    path = existing_output / "ingestion/line_means.csv"
    expected = path.read_bytes()
    run_pipeline_successfully("ingestion", INPUTS | {"phenotypes": path, "traits": "yield"})
    assert path.read_bytes() != expected
    assert read_backups() == {"line_means.csv": expected}


def test_unmodified_results_are_replaced_and_unrelated_files_remain(existing_output):
    (existing_output / "predict/notes/empty").mkdir(parents=True)
    (existing_output / "predict/notes/mine.csv").write_text("mine")
    (existing_output / "predict/link").symlink_to("notes")
    run_pipeline_successfully("predict", PREDICT)
    assert (existing_output / "predict/link/mine.csv").read_text() == "mine"
    assert (existing_output / "predict/notes/empty").is_dir()
    assert not (existing_output / "backups").exists()


def test_a_users_file_in_the_model_directory_is_backed_up(existing_output):
    (existing_output / "predict/model/notes.txt").write_text("mine")
    run_pipeline_successfully("predict", PREDICT)
    assert read_backups() == {"model/notes.txt": b"mine"}


def test_a_users_file_at_the_path_of_an_intermediate_is_backed_up():
    run_pipeline_successfully("ingestion", INPUTS)
    path = min(Path("out/.fieldcast/data").glob("*/*"))
    path.write_text("mine")
    run_pipeline_successfully("ingestion", INPUTS)
    assert read_backups() == {path.name: b"mine"}


def test_only_unmodified_results_are_listed_for_mlflow(existing_output):
    (existing_output / "predict/mine.csv").write_text("mine")
    (existing_output / "predict/selection.csv").write_text("edited")
    (results,) = [each for each in find_results(existing_output) if each.directory.name == "predict"]
    assert "ranking.csv" in results.files
    assert not {"mine.csv", "selection.csv"} & set(results.files)
    assert results.model_directory == existing_output / "predict/model"


def test_the_example_is_labelled_as_simulated_and_replaces_its_own_results():
    for _ in range(2):
        assert "simulated" in run_pipeline_successfully("mismatch", EXAMPLE).stdout.lower()
    assert "simulated" in " ".join(json.loads(Path("out/mismatch/run.json").read_text())["summary"]).lower()
    assert "simulated" not in run_pipeline_successfully("mismatch", MEAN).stdout.lower()
    assert not Path("out/backups").exists()


@pytest.mark.parametrize("has_manifest", [True, False])
@pytest.mark.parametrize("arguments", [[], ["--config", "empty.yml"], ["--config", "copy/study.yml"]])
def test_the_example_never_replaces_real_results(arguments, has_manifest, existing_output):
    Path("empty.yml").touch()
    invoke_fieldcast("init", "copy")
    if not has_manifest:
        remove_manifests(existing_output)
    expected = read_files(existing_output)
    result = invoke_fieldcast("predict", "--output", "out", *arguments)
    assert result.exit_code == 1
    assert "simulated example" in result.output
    assert read_files(existing_output) == expected


@pytest.mark.parametrize("has_manifest", [True, False])
def test_a_partial_run_with_other_settings_leaves_no_earlier_result(has_manifest, existing_output):
    summary = (existing_output / "mismatch/summary.csv").read_bytes()
    if not has_manifest:
        remove_manifests(existing_output)
    run_kedro_successfully("mismatch", MEAN | {"seed": 1}, "--to-nodes", get_producer("mismatch.predictions"))
    assert set(read_text_table(existing_output / "mismatch/predictions.csv")["model"]) == {"Mean"}
    assert not {"summary.csv", "run.json", "report.html"} & read_files(existing_output / "mismatch").keys()
    assert read_backups()["summary.csv"] == summary


def test_a_partial_run_with_the_same_settings_retains_the_other_results():
    run_kedro_successfully("mismatch", MEAN)
    expected = read_files("out/mismatch")
    run_kedro_successfully("mismatch", MEAN, "--to-nodes", get_producer("mismatch.predictions"))
    assert read_files("out/mismatch") == expected


def test_a_run_that_only_plans_retains_the_checkpoints():
    checkpoint = Path("out/.fieldcast/checkpoints/mismatch/tasks")
    checkpoint.parent.mkdir(parents=True)
    checkpoint.touch()
    run_kedro_successfully("mismatch", MEAN, "--to-nodes", get_producer("mismatch.skipped"))
    assert checkpoint.exists()
    run_kedro_successfully("mismatch", MEAN)
    assert not checkpoint.parent.exists()


@pytest.mark.parametrize("has_manifest", [True, False])
def test_from_model_retains_the_model_that_it_reads(has_manifest, existing_output):
    if not has_manifest:
        remove_manifests(existing_output)
    expected = read_files(existing_output / "predict/model")
    run_pipeline_successfully(
        "predict", {"from_model": "out/predict/model", "genotypes": "markers.csv", "output": "out"}
    )
    assert read_files(existing_output / "predict/model") == expected


def test_from_model_leaves_no_other_model_beside_its_ranking(existing_output):
    shutil.copytree(existing_output / "predict/model", "other")
    run_pipeline_successfully("predict", {"from_model": "other", "genotypes": "markers.csv", "output": "out"})
    assert not (existing_output / "predict/model").exists()
    assert read_backups() == {f"model/{name}": content for name, content in read_files("other").items()}


def test_a_result_directory_that_is_a_symbolic_link_remains_one(existing_output, reference_directory):
    target = Path("archive/trial").absolute()
    target.parent.mkdir()
    (existing_output / "mismatch").rename(target)
    (existing_output / "mismatch").symlink_to(target)
    for settings in (MEAN, QUICK):
        run_pipeline_successfully("mismatch", settings)
    assert (existing_output / "mismatch").is_symlink()
    assert list(target.parent.iterdir()) == [target]
    assert read_tables(target) == read_tables(reference_directory / "out/mismatch")


@pytest.mark.parametrize("name", ["a%20b?c#d", "{a} ${b"])
def test_special_characters_in_the_working_directory(name, monkeypatch):
    inputs = {key: Path(INPUTS[key]).absolute() for key in ("genotypes", "phenotypes")}
    Path(name).mkdir()
    monkeypatch.chdir(name)
    run_pipeline_successfully("ingestion", inputs)
    assert Path("data/08_reporting/ingestion/qc.json").exists()


@pytest.mark.parametrize(
    ("code", "expected"), [(errno.EACCES, "permissions"), (errno.ENOSPC, "Free some space"), (errno.EIO, "reason")]
)
def test_an_os_error_is_reported_with_its_own_cause(code, expected, monkeypatch):
    def raise_error(*arguments):
        raise OSError(code, "The reason", "table.csv")

    monkeypatch.setattr(TableDataset, "save", raise_error)
    output = invoke_fieldcast("ingestion", *format_options(INPUTS)).output
    assert "table.csv: The reason." in output
    assert expected in output
    assert ("space" in output) == (code == errno.ENOSPC)
