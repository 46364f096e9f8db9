"""Each paper's study on those of its data sets that are present, beside the published figures."""

import contextlib
import io
import logging
from pathlib import Path
from typing import Any

import pandas as pd

from fieldcast.errors import InputError
from fieldcast.io.rdata_file import read_objects
from fieldcast.papers import published
from fieldcast.papers.fetch import find_file
from fieldcast.runner import run_pipeline

logger = logging.getLogger(__name__)


def reproduce_paper(paper: str, data: Path, output: Path) -> str:
    """Run a paper's study, write the comparison to `<output>/<paper>.csv`, and return it as text.

    Args:
        paper: "mismatch" or "sparse_testing".
        data: The directory that holds the paper's files.
        output: The parent of each data set's output directory.
    """
    names = published.MISMATCH if paper == "mismatch" else published.SPARSE_TESTING
    files = {name: path for name in names if (path := find_file(data, published.get_file_name(name)))}
    if not files:
        raise InputError(
            f"{data} holds none of this paper's data sets. Run `fieldcast fetch-papers`, or name their directory "
            "with --data."
        )
    table = (_reproduce_mismatch if paper == "mismatch" else _reproduce_sparse_testing)(files, output)
    table.to_csv(output / f"{paper}.csv", index=False)
    absent = [name for name in names if name not in files]
    return table.to_string(
        index=False, float_format="{:.3f}".format, na_rep=""
    ) + f"\nNot present: {', '.join(absent)}." * bool(absent)


def _compute_mean_scores(pipeline: str, name: str, output: Path, keys: list[str], **settings: Any) -> pd.DataFrame:
    with contextlib.redirect_stdout(io.StringIO()):
        directory = run_pipeline(pipeline, {"output": output / name, **settings})[pipeline]
    logger.info("%s: %s", name, directory / "report.html")
    return pd.read_csv(directory / "summary.csv").pivot_table("mean", keys, "metric", sort=False)


def _reproduce_mismatch(files: dict[str, Path], output: Path) -> pd.DataFrame:
    models, tables = published.MISMATCH_MODELS, []
    for name, path in files.items():
        # The authors' files differ in the letter case of their traits.
        column_names = {column.casefold(): column for column in pd.DataFrame(read_objects(path)["Pheno"]).columns}
        figures = {
            column_names.get(trait.casefold(), trait): values for trait, values in published.MISMATCH[name].items()
        }
        settings = {
            "genotypes": path,
            "phenotypes": path,
            "traits": list(figures),
            "columns": {"environment": "Loc"},
        }
        scores = _compute_mean_scores(
            "mismatch", name, output, ["trait", "model"], models=[*models, "Auto"], **settings
        )
        published_scores = {
            (trait, model): value
            for trait, values in figures.items()
            for model, value in zip(models, values, strict=True)
        }
        tables.append(scores.assign(data_set=name, paper_nrmse=scores.index.map(published_scores)).reset_index())
    table = pd.concat(tables)[["data_set", "trait", "model", "paper_nrmse", "nrmse_sd", "nrmse_mean", "cor"]]
    return _append_overall_means(table, ["model"])


def _reproduce_sparse_testing(files: dict[str, Path], output: Path) -> pd.DataFrame:
    tables = []
    for name, path in files.items():
        _, region, start, end = name.split("_")
        earlier = files.get(f"TPE_{region}_{int(start) - 1}_{start}")
        target_files = [{"path": path, "year": f"{start}-{end}"}]
        trainings = {"alone": target_files}
        if earlier:
            trainings["with the earlier year"] = [
                {"path": earlier, "year": f"{int(start) - 1}-{start}"},
                *target_files,
            ]
        for training, phenotypes in trainings.items():
            settings = {
                "kinship": [file["path"] for file in phenotypes],
                "phenotypes": phenotypes,
                "sparse_testing": {"target": region},
            }
            scores = _compute_mean_scores(
                "sparse_testing",
                name if training == "alone" else f"{name}_enriched",
                output,
                ["model"],
                **settings,
            )
            published_scores = dict(zip(published.SPARSE_TESTING_MODELS, published.SPARSE_TESTING[name], strict=True))
            tables.append(
                scores.assign(
                    data_set=name, training=training, paper_cor=scores.index.map(published_scores)
                ).reset_index()
            )
    table = pd.concat(tables)[["data_set", "training", "model", "paper_cor", "cor", "pm_10", "pm_20"]]
    return _append_overall_means(table, ["training", "model"])


def _append_overall_means(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The published figures too are averaged over the sets that are present, so that they compare."""
    across = table.groupby(keys, sort=False).mean(numeric_only=True).reset_index().assign(data_set="across these sets")
    return pd.concat([table, across], ignore_index=True)
