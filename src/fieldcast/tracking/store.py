"""Opens MLflow's store and fieldcast's experiment, and creates either if it is absent."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from fieldcast.errors import InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from sqlalchemy import URL

DEFAULT_EXPERIMENT_NAME = "fieldcast"
DEFAULT_TRACKING_URI = "sqlite:///mlflow.db"
# The URI schemes for which the client, and not a server, chooses the artifact location.
_DATABASE_SCHEME = re.compile(r"(sqlite|postgresql|mysql|mssql)(\+\w+)?://")
_MAX_ERROR_LENGTH = 200
# Declares model training, not GenAI. MLflow 3.19's UI ignores this, and takes its view from the URL or the browser.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


class TrackingError(Exception):
    """An error in logging. Its message is one line without credentials, and unpickling it does not import MLflow."""


@contextmanager
def translate_errors() -> Iterator[None]:
    """Convert every exception to a `TrackingError`."""
    try:
        yield
    except Exception as error:
        message = _redact_credentials(str(error) or type(error).__name__, _get_tracking_uri())
        raise TrackingError(message.partition("\n")[0][:_MAX_ERROR_LENGTH]) from None


def configure_mlflow() -> None:
    """Set fieldcast's defaults for MLflow's environment variables. Call this before importing MLflow."""
    # MLflow's default retry count and timeout would block a run for minutes when the server is down.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "15")
    # fieldcast reports the errors, without tracebacks.
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")
    # Printing a run's URL costs one request for each run.
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")


def open_experiment() -> tuple[MlflowClient, str]:
    """Return a client of the configured store, and the ID of the configured experiment."""
    configure_mlflow()
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    uri, artifact_location = _get_tracking_uri(), None
    if _DATABASE_SCHEME.match(uri):
        uri, store_directory = _prepare_database(uri)
        # MLflow percent-decodes even a plain path, so the location must be an encoded URI.
        artifact_location = (store_directory / "mlruns" / DEFAULT_EXPERIMENT_NAME).as_uri()
    client = MlflowClient(uri)
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or DEFAULT_EXPERIMENT_NAME
    if (experiment := client.get_experiment_by_name(name)) is None:
        # A concurrent run may create it first.
        with suppress(MlflowException):
            client.create_experiment(name, artifact_location, _EXPERIMENT_TAGS)
        experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage != "active":
        raise InputError(f"the experiment {name!r} was deleted or cannot be created; set MLFLOW_EXPERIMENT_NAME")
    return client, experiment.experiment_id


def _get_tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_TRACKING_URI


def _prepare_database(uri: str) -> tuple[str, Path]:
    """Create an absent SQLite file. Return the URI to connect to, and the directory for the artifacts."""
    from sqlalchemy import make_url

    url = make_url(uri)
    # With the query parameter `uri`, SQLite itself interprets the database's name.
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:") or "uri" in url.query:
        return uri, Path.cwd()
    path = Path(str(url.database)).resolve()
    _create_sqlite_store(url, path)
    # MLflow caches connections by URI, so a relative one would outlast a change of the working directory.
    return _format_sqlite_uri(url, path), path.parent


def _format_sqlite_uri(url: URL, path: Path) -> str:
    """Return `url` with its database replaced by the percent-encoded `path`."""
    return url.set(database=path.as_posix()).render_as_string()


def _create_sqlite_store(url: URL, path: Path) -> None:
    """Create the schema in a temporary file, under a lock. A kill or a concurrent run would leave it incomplete."""
    from filelock import FileLock
    from mlflow import MlflowClient

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not path.exists():
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
                temporary_path = Path(temporary_directory, path.name)
                MlflowClient(_format_sqlite_uri(url, temporary_path))
                shutil.copyfile(temporary_path, f"{path}.new")
            Path(f"{path}.new").replace(path)


def _redact_credentials(message: str, uri: str) -> str:
    """Replace every token of the user information and of the query values of `uri` in `message`.

    Libraries quote a URI decoded, encoded or in fragments, above all one whose password has an unescaped delimiter.
    """
    user_information, _, location = (uri.partition("://")[2] or uri).rpartition("@")
    secrets = " ".join([user_information, *re.findall(r"=([^&]*)", location.partition("?")[2])])
    tokens = set(re.findall(r"\w+", f"{secrets} {unquote(secrets)}"))
    for token in sorted(tokens, key=len, reverse=True):
        message = re.sub(rf"(?:(?<!\w)|(?<=%[0-9A-Fa-f]{{2}})){token}(?!\w)", "***", message)
    return message
