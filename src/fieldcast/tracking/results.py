"""Logs one result directory: the parent run's content, and a child run for each entry of `runs` in `run.json`.

Everything comes from the published directory, so results can be logged at any later time.
"""

import json
import time
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from fieldcast.tracking.models import log_model_specification, log_saved_model

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import DatasetInput

# A larger table would take longer to copy than the rest of the run takes to log.
MAX_ATTACHMENT_BYTES = 100_000_000
# MLflow's limits on a parameter's value (a tag's is higher), a run's name and a dataset's digest.
MAX_VALUE_LENGTH = 6000
MAX_RUN_NAME_LENGTH = 250
_DIGEST_LENGTH = 32
FULL_VALUES_FILENAME = "full_values.json"
# The parameters that distinguish the children of one parent. All others are hyperparameters.
IDENTIFYING_PARAMS = ("study", "trait", "target", "scheme", "test_fraction", "model", "method", "plots", "plan")


def get_pipeline_tags(pipeline_name: str) -> dict[str, str]:
    """Return the tags that name `pipeline_name` in the Source column and in searches."""
    return {
        "pipeline": pipeline_name,
        "mlflow.source.name": f"fieldcast/pipelines/{pipeline_name}",
        "mlflow.source.type": "LOCAL",
    }


class ResultLogger:
    """Logs `directory` to the run `parent_id` of the experiment `experiment_id`."""

    def __init__(self, client: MlflowClient, experiment_id: str, parent_id: str, directory: Path) -> None:
        self._client, self._experiment_id = client, experiment_id
        self._parent_id, self._directory = parent_id, directory
        self._record = json.loads((directory / "run.json").read_bytes())
        self._provenance = self._record["provenance"]
        self._provenance_tags = _get_provenance_tags(self._provenance)
        self._datasets = [_create_dataset_input(*item) for item in self._provenance["inputs"].items()]

    def log(self, files: Iterable[str | Path], model_directory: Path | None) -> list[str]:
        """Log the record, `files` and `model_directory`, and return any warnings for the user."""
        from mlflow.entities import LoggedModelOutput

        skipped_names = self._attach_files(files, model_directory)
        paragraphs, tags, warnings = list(self._record["summary"]), dict(self._provenance_tags), []
        if skipped_names:
            tags["skipped_files"] = ", ".join(skipped_names)
            warnings.append(
                f"Not attached to the MLflow run {self._directory.name}, because the limit for one file is "
                f"{MAX_ATTACHMENT_BYTES / 1e6:g} MB: {tags['skipped_files']}."
            )
        tags["mlflow.note.content"] = "\n\n".join(f"```\n{text}\n```" for text in [*warnings, *paragraphs])
        # The record of `evaluation` prefixes each study's settings with "study: ".
        settings = {key.replace(": ", "."): value for key, value in self._provenance["settings"].items()}
        self._log_values(self._parent_id, settings, {}, tags)
        if self._datasets:
            self._client.log_inputs(self._parent_id, self._datasets)

        runs = self._record["runs"]
        specifications = [_get_model_specification(run) for run in runs]
        model_ids: dict[tuple, str]
        if model_directory:
            # The saved model covers every trait, so each child refers to it.
            common_params = dict(set.intersection(*map(set, specifications))) if runs else {}
            model_id = log_saved_model(
                self._client, self._experiment_id, self._parent_id, model_directory, common_params
            )
            model_ids = dict.fromkeys([(), *specifications], model_id)
        else:
            model_ids = {
                params: log_model_specification(self._client, self._experiment_id, self._parent_id, dict(params))
                for params in dict.fromkeys(specifications)
                if params
            }
        if outputs := [LoggedModelOutput(model_id, 0) for model_id in dict.fromkeys(model_ids.values())]:
            self._client.log_outputs(self._parent_id, outputs)
        for run, specification in zip(runs, specifications, strict=True):
            self._log_child(run, model_ids.get(specification))
        return warnings

    def _attach_files(self, files: Iterable[str | Path], model_directory: Path | None) -> list[str]:
        """Attach the `files` outside `model_directory`, and return the names of those that are too large."""
        skipped_names = []
        for name in sorted(map(Path, files)):
            path = self._directory / name
            if not path.is_file() or (model_directory and path.resolve().is_relative_to(model_directory.resolve())):
                continue
            if path.stat().st_size > MAX_ATTACHMENT_BYTES:
                skipped_names.append(name.as_posix())
            else:
                subdirectory = "/".join(path.relative_to(self._directory).parts[:-1])
                self._client.log_artifact(self._parent_id, str(path), subdirectory or None)
        return skipped_names

    def _log_child(self, run: dict[str, Any], model_id: str | None) -> None:
        from mlflow.entities import LoggedModelInput

        params = {key: str(value) for key, value in run["params"].items()}
        identifiers = {key: value for key, value in params.items() if key in IDENTIFYING_PARAMS}
        name = run.get("name") or " · ".join(value for key, value in identifiers.items() if key != "scheme")
        if len(name) > MAX_RUN_NAME_LENGTH:
            name = name[: MAX_RUN_NAME_LENGTH - 1] + "…"
        if "seed" in self._provenance["settings"]:
            params["seed"] = self._provenance["settings"]["seed"]
        tags = self._provenance_tags | identifiers | get_pipeline_tags(self._directory.name)
        tags["mlflow.parentRunId"] = self._parent_id
        # Tags that are passed at creation need no transaction of their own.
        short_tags = {key: value for key, value in tags.items() if len(value) <= MAX_VALUE_LENGTH}
        run_id = self._client.create_run(self._experiment_id, run_name=name, tags=short_tags).info.run_id
        self._log_values(run_id, params, run["metrics"], {key: tags[key] for key in tags.keys() - short_tags.keys()})
        # The Models column lists a model only under the run that created it. A separate model for each child would
        # cost two more transactions, so children refer to their parent's.
        if self._datasets or model_id:
            self._client.log_inputs(run_id, self._datasets, [LoggedModelInput(model_id)] if model_id else None)
        self._client.set_terminated(run_id)

    def _log_values(self, run_id: str, params: dict[str, str], metrics: dict[str, float], tags: dict[str, str]) -> None:
        """Log one batch. A value that is too long is truncated with a notice, and attached in full."""
        from mlflow.entities import Metric, Param, RunTag

        timestamp = int(time.time() * 1000)
        self._client.log_batch(
            run_id,
            [Metric(key, float(value), timestamp, 0) for key, value in metrics.items() if value is not None],
            [Param(key, _truncate_value(value)) for key, value in params.items()],
            [RunTag(key, _truncate_value(value)) for key, value in tags.items()],
        )
        long_values = {
            kind: {key: value for key, value in values.items() if len(value) > MAX_VALUE_LENGTH}
            for kind, values in (("params", params), ("tags", tags))
        }
        if any(long_values.values()):
            self._client.log_text(run_id, json.dumps(long_values, ensure_ascii=False, indent=2), FULL_VALUES_FILENAME)


def _truncate_value(value: str) -> str:
    notice = f"… (truncated; the run's artifact {FULL_VALUES_FILENAME} has the full value)"
    return value if len(value) <= MAX_VALUE_LENGTH else value[: MAX_VALUE_LENGTH - len(notice)] + notice


def _get_model_specification(run: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    """Return the name and hyperparameters of a child's model as items, which are empty if it has no model."""
    if "model" not in run["params"]:
        return ()
    return tuple(
        (key, _truncate_value(str(value)))
        for key, value in run["params"].items()
        if key == "model" or key not in IDENTIFYING_PARAMS
    )


def _get_provenance_tags(provenance: dict[str, Any]) -> dict[str, str]:
    tags = {f"version.{name}": version for name, version in provenance["versions"].items()}
    for number, (path, checksum) in enumerate(provenance["inputs"].items(), 1):
        tags |= {f"input.{number}.file": path, f"input.{number}.sha256": checksum}
    if "simulated" in provenance:
        tags["simulated"] = json.dumps(provenance["simulated"])
    return tags


def _create_dataset_input(path: str, checksum: str) -> DatasetInput:
    """Describe an input file by its name, checksum and path. Its content is not logged."""
    from mlflow.entities import Dataset, DatasetInput

    # PureWindowsPath splits on both separators, and the record may come from another operating system.
    return DatasetInput(
        Dataset(PureWindowsPath(path).name, checksum[:_DIGEST_LENGTH], "local", json.dumps({"uri": path}))
    )
