"""The content of `run.json`: a run's provenance, its terminal summary, and its child runs for MLflow."""

import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import pandas as pd

from fieldcast import __version__
from fieldcast.evaluation.metrics import get_study_keys
from fieldcast.evaluation.sparse_testing import SOURCE_PREFIX
from fieldcast.models.registry import MODELS
from fieldcast.reporting.page import Report, render_report
from fieldcast.reporting.tables import format_table, shorten_trait_names

_LIBRARIES = ("kedro", "mlflow", "numba", "numpy", "pandas", "scikit-learn", "scipy")
SIMULATED_NOTICE = "These results come from the simulated example, not from real data."

type Record = dict[str, Any]


def create_provenance(settings: dict[str, Any], checksums: dict[str, str], is_simulated: bool = False) -> Record:
    """Describe what a run was made from.

    Args:
        settings: All settings, as JSON values.
        checksums: The SHA-256 of each input file, by path.
        is_simulated: Whether the inputs are the bundled example.
    """
    versions = {"fieldcast": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    return {
        "inputs": checksums,
        "settings": _flatten_settings(settings),
        "versions": versions,
        "simulated": is_simulated,
    }


def render_page_and_record(report: Report, provenance: Record, runs: list[Record]) -> tuple[str, Record]:
    """Return the HTML page of `report`, and the record of it with its `provenance` and child `runs`."""
    notices = list(map(shorten_trait_names, report.notices))
    report = replace(
        report,
        notices=[SIMULATED_NOTICE] * bool(provenance.get("simulated")) + notices,
        summary_lines=list(map(shorten_trait_names, report.summary_lines)),
    )
    table = [format_table(report.summary_table).to_string(index=False)] if len(report.summary_table) else []
    summary = [*report.notices, *report.summary_lines, *table]
    record = {"summary": summary, "notices": notices, "provenance": provenance, "runs": runs}
    return render_report(report, provenance), record


def create_run(keys: Mapping[str, Any], metrics: Mapping[str, Any]) -> Record:
    """Create a child run that `keys` identify. A key `model` adds its hyperparameters. NaN `metrics` are omitted."""
    label = keys.get("model", "")
    model = MODELS.get("GBLUP_Ad" if label.startswith(SOURCE_PREFIX) else label)
    return {
        "name": " · ".join(str(value) for key, value in keys.items() if key != "scheme"),
        "params": dict(keys) | (model.get_hyperparameters() if model else {}),
        "metrics": {name: value for name, value in metrics.items() if pd.notna(value)},
    }


def create_study_runs(summary: pd.DataFrame, fits: pd.DataFrame | None = None) -> list[Record]:
    """Create one run for each group of a study's `summary`, with the means of its `fits`' parameters over splits."""
    keys = [*get_study_keys(summary), "model"]
    metrics: dict[tuple, dict[str, float]] = {}
    for row in summary.to_dict("records"):
        values = {
            row["metric"]: row["mean"],
            f"{row['metric']}_se": row["se"],
            f"{row['metric']}_minus_baseline": row["difference"],
        }
        metrics.setdefault(tuple(row[key] for key in keys), {}).update(values)
    fitted = {} if fits is None else fits.groupby(keys).mean(numeric_only=True).to_dict("index")
    return [
        create_run(dict(zip(keys, key, strict=True)), values | fitted.get(key, {})) for key, values in metrics.items()
    ]


def create_table_runs(table: pd.DataFrame, keys: Sequence[str]) -> list[Record]:
    """Create one run for each row of `table`: `keys` are its parameters, and the other numeric columns its metrics."""
    numeric = table.drop(columns=list(keys)).select_dtypes("number").columns
    return [
        create_run({key: row[key] for key in keys}, {name: row[name] for name in numeric})
        for row in table.to_dict("records")
    ]


def _flatten_settings(settings: dict[str, Any]) -> dict[str, str]:
    """Return dotted keys with text values, without the unset ones."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        section = value if isinstance(value, dict) else {"": value}
        flat |= {f"{name}.{key}".rstrip("."): item for key, item in section.items()}
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in flat.items()
        if value not in (None, [], {})
    }
