"""Kedro's documented features, used on this project."""

import json
from pathlib import Path

import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from end_to_end.support import (
    INPUTS,
    QUICK,
    format_params,
    get_producer,
    invoke_kedro,
    read_tables,
    read_text_table,
    rewrite_table,
    run_kedro_successfully,
    run_pipeline_successfully,
)
from kedro.framework.project import pipelines
from kedro.framework.session import KedroSession
from kedro.pipeline import Node
from kedro_datasets.json import JSONDataset
from kedro_datasets.pandas import CSVDataset
from kedro_datasets.text import TextDataset

RIDGE = INPUTS | {"models": "Ridge", "traits": "yield"}


@pytest.fixture
def executed_nodes(monkeypatch):
    """The names of the nodes that have run in this process."""
    names, run = [], Node.run
    monkeypatch.setattr(Node, "run", lambda node, inputs: names.append(node.name) or run(node, inputs))
    return names


def write_local_configuration(name, text):
    Path("conf/local").mkdir(exist_ok=True)
    Path("conf/local", name).write_text(text)


def load_catalog(**settings):
    with KedroSession.create(Path.cwd(), runtime_params=settings) as session:
        return session.load_context().catalog


def read_provenance(directory):
    return json.loads(Path(directory, "run.json").read_text())["provenance"]


@pytest.mark.parametrize(
    ("pipeline", "settings"),
    [
        ("mismatch", RIDGE | {"models": "WRidge"}),
        ("sparse_testing", RIDGE | {"models": "Auto", "sparse_testing.partitions": 1}),
        ("predict", RIDGE | {"models": "Auto"}),
        ("design", INPUTS | {"design.plots": 10}),
    ],
)
def test_results_are_identical_when_every_input_is_read_from_disk(pipeline, settings, monkeypatch):
    run_kedro_successfully(pipeline, settings)
    monkeypatch.setattr("fieldcast.outputs.proxies.CachingProxy._cache", property(lambda _: None, lambda *_: None))
    run_kedro_successfully(pipeline, settings | {"output": "uncached"})
    assert read_tables("uncached") == read_tables("out")


def test_from_nodes_and_nodes_reuse_the_stored_datasets(executed_nodes):
    run_kedro_successfully("mismatch", RIDGE)
    expected, name = read_tables("out"), get_producer("mismatch.metrics")
    for option, selection in (("--from-nodes", pipelines["mismatch"].from_nodes(name)), ("--nodes", None)):
        executed_nodes.clear()
        run_kedro_successfully("mismatch", RIDGE, option, name)
        assert executed_nodes == ([node.name for node in selection.nodes] if selection else [name])
        assert read_tables("out") == expected


def test_a_namespace_loads_the_datasets_of_an_earlier_ingestion(executed_nodes):
    run_kedro_successfully("ingestion", RIDGE)
    executed_nodes.clear()
    run_kedro_successfully("mismatch", RIDGE, "--namespaces", "mismatch")
    assert {name.split(".")[0] for name in executed_nodes} == {"kinship", "mismatch"}
    assert Path("out/mismatch/predictions.csv").exists()


def test_tags_select_nodes(executed_nodes):
    run_kedro_successfully("mismatch", RIDGE)
    tag = min(tag for node in pipelines["mismatch"].nodes for tag in node.tags)
    executed_nodes.clear()
    run_kedro_successfully("mismatch", RIDGE, "--tags", tag)
    assert set(executed_nodes) == {node.name for node in pipelines["mismatch"].nodes if tag in node.tags}


@pytest.mark.parametrize("change", ["setting", "input", "result", "intermediates"])
def test_a_stale_or_modified_dataset_is_rebuilt(change):
    run_kedro_successfully("mismatch", RIDGE)
    settings = RIDGE | ({"qc.maf": 0.3} if change == "setting" else {})
    if change == "input":
        rewrite_table("plots.csv", lambda table: table.assign(**{"yield": table["height"]}))
    elif change == "result":
        rewrite_table("out/mismatch/predictions.csv", lambda table: table.assign(predicted=table["observed"]))
    elif change == "intermediates":
        for path in Path("out/.fieldcast/data").glob("*/*"):
            path.write_text("damaged")
    run_kedro_successfully("mismatch", settings, "--from-nodes", get_producer("mismatch.metrics"))
    run_kedro_successfully("mismatch", settings | {"output": "expected"})
    assert read_tables("out/mismatch") == read_tables("expected/mismatch")


def test_only_missing_outputs_skips_current_datasets_only(executed_nodes):
    run_kedro_successfully("ingestion", INPUTS)
    executed_nodes.clear()
    run_kedro_successfully("ingestion", INPUTS, "--only-missing-outputs")
    assert not executed_nodes
    run_kedro_successfully("ingestion", INPUTS | {"qc.maf": 0.3}, "--only-missing-outputs")
    assert read_provenance("out/ingestion")["settings"]["qc.maf"] == "0.3"


@pytest.mark.parametrize("runner", ["ParallelRunner", "ThreadRunner"])
def test_concurrent_runners_give_the_sequential_results(runner, reference_directory):
    write_local_configuration("parameters.yml", "models: [Ridge, GBLUP_Ad]")
    settings = {key: value for key, value in QUICK.items() if key != "models"}
    run_kedro_successfully("__default__", settings, "--runner", runner)
    for study in ("mismatch", "sparse_testing"):
        assert read_tables(f"out/{study}") == read_tables(reference_directory / "out" / study)


def test_an_input_error_in_a_worker_of_parallel_runner_has_no_traceback():
    result = invoke_kedro(
        "--pipelines=ingestion", "--runner=ParallelRunner", format_params(INPUTS | {"traits": "yeild"})
    )
    assert result.exit_code == 1
    assert "'yeild'" in result.output


def test_a_filepath_in_the_catalog_names_an_input():
    write_local_configuration(
        "catalog.yml", "genotypes: {type: fieldcast.datasets.inputs.MarkerTableDataset, filepath: markers.csv}"
    )
    run_kedro_successfully("ingestion", {"output": "out"})
    assert list(read_provenance("out/ingestion")["inputs"]) == ["markers.csv"]


def test_the_type_in_the_catalog_forces_a_format():
    path = Path("conf/base/catalog.yml")
    path.write_text(path.read_text().replace("GenotypesDataset", "VcfDataset"))
    result = invoke_kedro("--pipelines=ingestion", format_params(INPUTS))
    assert result.exit_code == 1
    assert "markers.csv" in result.output


def test_runtime_params_resolve_in_the_catalog_and_the_parameters():
    write_local_configuration("parameters.yml", "seed: ${runtime_params:draw,1}")
    write_local_configuration(
        "catalog.yml",
        "genotypes:\n  type: fieldcast.datasets.inputs.GenotypesDataset\n  filepath: ${runtime_params:panel,absent}",
    )
    run_kedro_successfully("ingestion", {"output": "out", "panel": "markers.csv", "draw": 7})
    settings = read_provenance("out/ingestion")["settings"]
    assert (settings["genotypes"], settings["seed"]) == ("markers.csv", "7")


def test_a_new_section_in_conf_is_the_users_own():
    write_local_configuration("parameters.yml", "export: {row_count: 3}")
    run_kedro_successfully("ingestion", INPUTS | {"export.row_count": 4})
    assert load_catalog().load("params:export.row_count") == 3


def test_the_catalog_loads_every_dataset_of_a_run_from_the_data_layers():
    rewrite_table("markers.csv", lambda table: table.replace({"F01-001": "007", "F01-002": "NA"}))
    rewrite_table("plots.csv", lambda table: table.replace({"F01-001": "007", "F01-002": "NA"}))
    settings = {key: value for key, value in RIDGE.items() if key != "output"}
    run_pipeline_successfully("mismatch", settings)
    catalog = load_catalog(**settings)
    for name in pipelines["mismatch"].all_outputs():
        assert catalog.load(name) is not None
    assert any(Path("data/03_primary").iterdir())
    assert {"007", "NA"} <= set(catalog.load("mismatch.predictions")["line"])
    assert isinstance(catalog.load("mismatch.summary"), pd.DataFrame)
    assert list(catalog.load("genotypes").lines) == list(read_text_table("markers.csv")["line"])
    for name, expected in {"summary": CSVDataset, "run": JSONDataset, "report": TextDataset}.items():
        assert isinstance(catalog[f"mismatch.{name}"], expected)


def test_the_catalog_commands_print_readable_entries(monkeypatch):
    from kedro.framework.cli import catalog as commands

    monkeypatch.setattr(commands, "_create_session", lambda *_, **__: KedroSession.create(Path.cwd()))

    def run_command(name):
        metadata = type("Metadata", (), {"package_name": "fieldcast"})
        return yaml.safe_load(CliRunner().invoke(commands.catalog, [name], obj=metadata, catch_exceptions=False).stdout)

    entries = run_command("resolve-patterns")
    assert entries["mismatch.summary"]["filepath"].endswith("data/08_reporting/mismatch/summary.csv")
    assert entries["genotypes"]["filepath"][0].endswith("simulated_markers.csv")
    assert "{pipeline}.{table}" in run_command("list-patterns")
    default_types = {name for each in run_command("describe-datasets").values() for name in each["defaults"]}
    assert default_types == {"fieldcast.datasets.files.BundleDataset"}
