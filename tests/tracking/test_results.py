import json
from pathlib import Path

import pytest
from tracking.queries import get_runs

from fieldcast.tracking import results
from fieldcast.tracking.run_tracker import log_stored_results


def list_artifact_names(client, run):
    return {artifact.path for artifact in client.list_artifacts(run.info.run_id)}


def test_record_without_run_names_is_logged(store, write_results):
    params = {"trait": "yield", "target": "R1", "scheme": "target", "test_fraction": 0.3, "model": "GBLUP"}
    log_stored_results([(write_results("sparse_testing", [{"params": params, "metrics": {"cor": 0.5}}]), [], None)])
    (parent,), (child,) = get_runs(store)
    assert child.info.run_name == "yield · R1 · 0.3 · GBLUP"
    assert child.data.params == {key: str(value) for key, value in params.items()} | {"seed": "7"}
    assert child.data.metrics == {"cor": 0.5}
    assert {key: child.data.tags[key] for key in params} == {key: str(value) for key, value in params.items()}
    for run in (parent, child):
        (dataset,) = (dataset_input.dataset for dataset_input in run.inputs.dataset_inputs)
        assert (dataset.name, dataset.digest) == ("plots.csv", "ab" * 16)
        assert json.loads(dataset.source) == {"uri": "/data/plots.csv"}
        assert run.data.tags["mlflow.source.name"] == "fieldcast/pipelines/sparse_testing"
        assert run.data.tags["input.1.sha256"] == "ab" * 32
        assert "simulated" not in run.data.tags


def test_hyperparameters_are_params_of_the_child_and_its_model_but_not_tags(store, write_results):
    runs = [
        {
            "name": f"{trait} by {model}",
            "params": {"trait": trait, "model": model, "l1_ratio": l1_ratio},
            "metrics": {"lambda": 0.25, "converged": True, "undefined": None},
        }
        for trait in ("yield", "height")
        for model, l1_ratio in (("Ridge", 0.0), ("Lasso", 1.0))
    ]
    log_stored_results([(write_results(runs=runs, simulated=True), [], None)])
    (parent,), children = get_runs(store)
    assert {child.info.run_name for child in children} == {run["name"] for run in runs}
    model_ids = set()
    for child in children:
        assert child.data.metrics == {"lambda": 0.25, "converged": 1.0}
        assert "l1_ratio" not in child.data.tags
        assert child.data.tags["simulated"] == "true"
        (model_input,) = child.inputs.model_inputs
        model = store.get_logged_model(model_input.model_id)
        assert (model.name, model.status) == (child.data.params["model"], "READY")
        assert model.params == {key: child.data.params[key] for key in ("model", "l1_ratio")}
        model_ids.add(model.model_id)
    assert len(model_ids) == 2
    assert {output.model_id for output in parent.outputs.model_outputs} == model_ids


def test_only_the_listed_files_and_the_files_of_the_model_are_logged(store, write_results):
    directory = write_results("predict")
    (directory / "model").mkdir()
    for name in ("ranking.csv", "private.csv", "model/contents.json", "model/arrays.npz", "model/private.json"):
        (directory / name).write_text(name)
    manifest = {"model": "Ridge", "sha256": {"contents.json": "", "arrays.npz": ""}}
    (directory / "model/model.json").write_text(json.dumps(manifest))
    log_stored_results([(directory, ["ranking.csv", "model/arrays.npz"], directory / "model")])
    (parent,), (child,) = get_runs(store)
    assert not list(Path("mlruns").rglob("private*"))
    (logged_arrays,) = Path("mlruns").rglob("arrays.npz")
    assert {path.name for path in logged_arrays.parent.iterdir()} == {"model.json", "contents.json", "arrays.npz"}
    assert "ranking.csv" in list_artifact_names(store, parent)
    assert parent.outputs.model_outputs[0].model_id == child.inputs.model_inputs[0].model_id


def test_file_above_the_size_limit_is_named(store, write_results, monkeypatch, captured_log):
    monkeypatch.setattr(results, "MAX_ATTACHMENT_BYTES", 10)
    directory = write_results()
    (directory / "small.csv").write_text("x" * 10)
    (directory / "large.csv").write_text("x" * 11)
    log_stored_results([(directory, ["small.csv", "large.csv"], None)])
    (parent,), _ = get_runs(store)
    assert list_artifact_names(store, parent) == {"small.csv"}
    assert parent.data.tags["skipped_files"] == "large.csv"
    assert "large.csv" in parent.data.tags["mlflow.note.content"]
    assert "large.csv" in captured_log.text


@pytest.mark.parametrize("length", [6000, 6001, 20_000])
def test_long_value_is_complete_or_marked_and_attached(store, write_results, length):
    value = "é" * length
    runs = [{"params": {"trait": value, "model": "Ridge"}, "metrics": {}}]
    log_stored_results([(write_results(runs=runs, settings={"design.candidates": value}), [], None)])
    (parent,), (child,) = get_runs(store)
    for run, kind, key in (
        (parent, "params", "design.candidates"),
        (child, "params", "trait"),
        (child, "tags", "trait"),
    ):
        logged_value = getattr(run.data, kind)[key]
        if length == 6000:
            assert logged_value == value
            assert not list_artifact_names(store, run)
        else:
            assert "full_values.json" in logged_value
            path = store.download_artifacts(run.info.run_id, "full_values.json", ".")
            assert json.loads(Path(path).read_bytes())[kind][key] == value
