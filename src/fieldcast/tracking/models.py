"""Creates the entries of MLflow's Models column."""

import json
import re
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlflow import MlflowClient

# MLflow resolves `runs:/<id>/model` to the run's logged model of this name.
SAVED_MODEL_NAME = "model"
_MANIFEST_FILENAME = "model.json"
# MLflow rejects these in a logged model's name.
_INVALID_NAME_CHARACTERS = re.compile(r"""[/:.%"']""")


def log_model_specification(client: MlflowClient, experiment_id: str, run_id: str, params: dict[str, str]) -> str:
    """Log a model that a study refits in every fold and does not save, and return its ID.

    Args:
        client: The client of the store.
        experiment_id: The experiment of `run_id`.
        run_id: The parent run.
        params: The model's name under the key "model", and its hyperparameters.
    """
    name = _INVALID_NAME_CHARACTERS.sub("_", params["model"])
    # An external model is MLflow's term for one whose files are not in the store.
    model_id = client.create_logged_model(
        experiment_id, name, run_id, {"mlflow.model.isExternal": "true"}, params
    ).model_id
    client.finalize_logged_model(model_id, "READY")
    return model_id


def log_saved_model(
    client: MlflowClient, experiment_id: str, run_id: str, model_directory: Path, params: dict[str, str]
) -> str:
    """Log a saved model in MLflow's pyfunc format, and return its ID.

    Args:
        client: The client of the store.
        experiment_id: The experiment of `run_id`.
        run_id: The parent run.
        model_directory: The saved model. Only its manifest and the files that the manifest lists are copied.
        params: The model's hyperparameters.
    """
    from mlflow import pyfunc
    from mlflow.models import Model

    manifest = json.loads((model_directory / _MANIFEST_FILENAME).read_bytes())
    filenames = {_MANIFEST_FILENAME, *manifest["sha256"]}
    with tempfile.TemporaryDirectory() as temporary_directory:
        data_directory, package_directory = Path(temporary_directory, "model"), Path(temporary_directory, "package")
        shutil.copytree(model_directory, data_directory, ignore=lambda _, names: set(names) - filenames)
        params = {"model": manifest["model"]} | params
        model_id = client.create_logged_model(experiment_id, SAVED_MODEL_NAME, run_id, params=params).model_id
        pyfunc.save_model(
            package_directory,
            loader_module="fieldcast.mlflow_model",
            data_path=str(data_directory),
            # fieldcast is installed from its repository, so pip could not resolve it as a requirement.
            pip_requirements=[],
            mlflow_model=Model(run_id=run_id, model_id=model_id),
        )
        client.log_model_artifacts(model_id, str(package_directory))
    client.finalize_logged_model(model_id, "READY")
    return model_id
