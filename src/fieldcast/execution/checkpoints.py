"""Checkpoints of finished batches, from which an interrupted run resumes."""

import errno
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pandas as pd
import pyarrow as pa

from fieldcast.arrays import Tables

_FLUSH_INTERVAL_SECONDS = 1.0


class CheckpointStore:
    """An SQLite file at `path`, whose transactions keep each batch atomic. Results under another `key` are deleted."""

    def __init__(self, path: Path, key: str) -> None:
        self._path, self._key = path, key
        self._pending: list[tuple[int, Tables]] = []
        self._flushed_at = time.monotonic()
        path.parent.mkdir(parents=True, exist_ok=True)

    def load_results(self) -> dict[int, Tables]:
        """Return the stored tables by batch index. A corrupt file counts as empty."""
        results: dict[int, Tables] = {}
        if self._path.exists():
            try:
                rows = self._execute("SELECT batch, name, content FROM results WHERE key = ?", [(self._key,)])
                for batch_index, name, content in rows:
                    results.setdefault(batch_index, {})[name] = pa.ipc.open_stream(content).read_pandas()
            except sqlite3.DatabaseError, pa.ArrowInvalid:
                results = {}
        if not results:
            self._path.unlink(missing_ok=True)
        return results

    def save_result(self, batch_index: int, tables: Tables) -> None:
        """Queue the `tables` of a batch, and write the queue at most once a second."""
        self._pending.append((batch_index, tables))
        if time.monotonic() - self._flushed_at > _FLUSH_INTERVAL_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Write the queued results in one transaction."""
        pending, self._pending, self._flushed_at = self._pending, [], time.monotonic()
        rows = [
            (self._key, index, name, _serialize_table(table))
            for index, tables in pending
            for name, table in tables.items()
        ]
        try:
            self._execute("INSERT INTO results VALUES (?, ?, ?, ?)", rows)
        except sqlite3.OperationalError as error:
            code = errno.ENOSPC if error.sqlite_errorcode == sqlite3.SQLITE_FULL else errno.EIO
            raise OSError(code, str(error), str(self._path)) from error

    def _execute(self, statement: str, parameter_rows: list[tuple]) -> list[tuple]:
        with closing(sqlite3.connect(self._path)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS results (key, batch, name, content)")
            return [row for parameters in parameter_rows for row in database.execute(statement, parameters)]


def _serialize_table(table: pd.DataFrame) -> bytes:
    arrow_table, sink = pa.Table.from_pandas(table, preserve_index=False, nthreads=1), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, arrow_table.schema) as writer:
        writer.write_table(arrow_table)
    return sink.getvalue().to_pybytes()
