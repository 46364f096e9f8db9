import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from fieldcast.tracking.run_tracker import log_stored_results
from fieldcast.tracking.store import TrackingError, translate_errors


def read_run_statuses(path):
    with closing(sqlite3.connect(path)) as connection:
        return [status for (status,) in connection.execute("SELECT status FROM runs")]


@pytest.mark.parametrize("name", ["trial%202026", "which?x=1", "plot #3", "100% é;a&b+c"])
def test_store_and_artifacts_stay_in_the_working_directory(name, tmp_path, empty_store, write_results, monkeypatch):
    directory = tmp_path / "parent" / name
    directory.mkdir(parents=True)
    shutil.copy(empty_store, directory / "mlflow.db")
    monkeypatch.chdir(directory)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    log_stored_results([(write_results(), ["run.json"], None)])
    assert list(directory.parent.iterdir()) == [directory]
    assert read_run_statuses(directory / "mlflow.db") == ["FINISHED"] * 2
    assert len(list(Path("mlruns").rglob("run.json"))) == 1


@pytest.mark.parametrize(
    ("uri", "filename", "exists"),
    [
        ("sqlite:///new%20store.db?timeout=30", "new store.db", False),
        ("sqlite+pysqlite:///old.db?timeout=30", "old.db", True),
        ("sqlite:///file:old.db?mode=rw&uri=true", "old.db", True),
    ],
)
def test_sqlite_uri_with_a_query_is_tracked(uri, filename, exists, empty_store, write_results, monkeypatch):
    if exists:
        shutil.copy(empty_store, filename)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    log_stored_results([(write_results(), [], None)])
    assert read_run_statuses(filename) == ["FINISHED"] * 2
    assert not [path for path in Path().iterdir() if "?" in path.name or ":" in path.name]


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("http://alice:secret@server", "request to http://alice:secret@server/api failed"),
        ("http://alice:secret/key@server", "invalid port 'secret' in server/key"),
        ("postgresql://alice:secret%40key@server/db", "server rejected alice with secret@key"),
        ("postgresql://alice:secret@key@server/db", "cannot open alice:secret%40key@server"),
        ("postgresql://server/db?user=alice&password=secret", "server/db?user=alice&password=secret is invalid"),
    ],
)
def test_credentials_are_removed_from_errors(uri, message, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with pytest.raises(TrackingError, match="server") as raised, translate_errors():
        raise OSError(message)
    assert not [word for word in ("alice", "secret", "key") if word in str(raised.value)]
