"""Nodes that score and report predictions, directly after a study or from its stored files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from fieldcast.arrays import Tables, concatenate_with_key
from fieldcast.data.directions import Directions, parse_directions
from fieldcast.evaluation.enrichment import compare_sources
from fieldcast.evaluation.metrics import compute_metrics
from fieldcast.evaluation.summary import summarise_metrics
from fieldcast.reporting.mismatch import create_mismatch_report
from fieldcast.reporting.page import Report
from fieldcast.reporting.records import Record, create_provenance, create_study_runs, render_page_and_record
from fieldcast.reporting.sparse_testing import create_sparse_testing_report

_COMMON_TABLES = ("predictions", "skipped", "heritability", "genetic_correlations")
STUDY_TABLES = {
    "mismatch": (*_COMMON_TABLES, "families", "marker_weights"),
    "sparse_testing": (*_COMMON_TABLES, "variance_components"),
}
SCORE_TABLES = {"mismatch": ("metrics", "summary"), "sparse_testing": ("metrics", "summary", "enrichment")}


def score_predictions(predictions: pd.DataFrame, directions: Directions, seed: int) -> Tables:
    """Return the `metrics` of each split, their `summary`, and for sparse testing the gains from `enrichment`."""
    metrics = compute_metrics(predictions, directions)
    enrichment = {"enrichment": compare_sources(predictions, seed)} if "scheme" in predictions else {}
    return {"metrics": metrics, "summary": summarise_metrics(metrics), **enrichment}


def report_study(
    provenance: Record, notices: Sequence[str], fits: pd.DataFrame, **tables: pd.DataFrame
) -> tuple[str, Record]:
    """Return a study's page and its record."""
    report = _create_report(tables, provenance)
    if count := int((~fits["converged"]).sum()):
        notice = (
            f"{count:,} of {len(fits):,} fits stopped at their iteration limit before they converged: see fits.csv."
        )
        notices = [*notices, notice]
    return render_page_and_record(
        replace(report, notices=notices), provenance, create_study_runs(tables["summary"], fits)
    )


def score_stored_studies(
    studies: Mapping[str, Mapping[str, Any]], higher_is_better: Sequence[str], lower_is_better: Sequence[str]
) -> dict[str, Any]:
    """Score `studies` again. Each keeps its seed, and the directions of the traits that are not listed now."""
    traits = {name: list(stored["predictions"]["trait"].unique()) for name, stored in studies.items()}
    listed = parse_directions(higher_is_better, lower_is_better, sorted(set().union(*traits.values())))
    settings = {"higher_is_better": list(higher_is_better), "lower_is_better": list(lower_is_better)}
    provenance, scores, reports, runs = create_provenance(settings, {}), {}, [], []
    for name, stored in studies.items():
        original = stored["run"]["provenance"]
        directions = _get_stored_directions(original["settings"], traits[name]) | listed
        scores[name] = score_predictions(stored["predictions"], directions, int(original["settings"]["seed"]))
        reports.append(_create_report({table: stored[table] for table in STUDY_TABLES[name]} | scores[name], original))
        runs += _merge_runs(name, create_study_runs(scores[name]["summary"]), stored["run"]["runs"])
        provenance["inputs"] |= original["inputs"]
        provenance["settings"] |= {f"{name}: {key}": value for key, value in original["settings"].items()}
        provenance["simulated"] |= original.get("simulated", False)
    report = Report(
        "Stored predictions, scored again",
        [f"{part.title}. {sentence}" for part in reports for sentence in part.summary_lines],
        [replace(section, title=f"{part.title}: {section.title}") for part in reports for section in part.sections],
        notices=list(dict.fromkeys(text for stored in studies.values() for text in stored["run"].get("notices", []))),
    )
    tables = {
        table: concatenate_with_key({name: study[table] for name, study in scores.items()}, "study")
        for table in ("metrics", "summary")
    }
    page, record = render_page_and_record(report, provenance, runs)
    return tables | {"report": page, "run": record}


def _get_stored_directions(settings: Mapping[str, str], traits: Sequence[str]) -> Directions:
    """Only "lower" changes a score. The stored setting may also list traits that the study left out."""
    names = json.loads(settings.get("lower_is_better", "[]"))
    folded = {name.casefold() for name in names if name not in traits}
    return {trait: "lower" for trait in traits if trait in names or trait.casefold() in folded}


def _merge_runs(study: str, runs: list[Record], stored_runs: list[Record]) -> list[Record]:
    """Keep the hyperparameters and fitted values that the study recorded, since nothing is refitted."""
    stored = {run.get("name"): run for run in stored_runs}
    return [
        {
            "name": f"{study} · {run['name']}",
            "params": {"study": study} | stored.get(run["name"], run)["params"],
            "metrics": stored.get(run["name"], run)["metrics"] | run["metrics"],
        }
        for run in runs
    ]


def _create_report(tables: Tables, provenance: Record) -> Report:
    if "scheme" in tables["predictions"]:
        return create_sparse_testing_report(tables)
    return create_mismatch_report(
        tables, is_auto_multi_environment=provenance["settings"]["mismatch.one_environment"] == "false"
    )
