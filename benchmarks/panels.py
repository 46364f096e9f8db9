"""The accuracy that is lost when a real data set is split into two marker panels, and a merge of real panels."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.data_sets import SHARED, get_settings, score_plan
from benchmarks.in_memory import ingest, run_ingestion
from benchmarks.measuring import Row
from fieldcast.config.columns import PhenotypeFile
from fieldcast.config.reading import ReaderOptions
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.genotypes import Genotypes
from fieldcast.evaluation.plan import CrossValidationPlan, FitTask
from fieldcast.evaluation.splits import Split
from fieldcast.io.genotypes import read_genotypes
from fieldcast.io.phenotypes import read_phenotypes
from fieldcast.io.synonyms import read_synonyms

_TRAITS = {"wheat_599": "yield", "maize_drops": "grain.yield", "barley_popvar": "Yield"}
_MAX_LOSS = 0.015
_FOLD_COUNT = 5


def run(_directory: Path) -> Iterator[Row]:
    for name, trait in _TRAITS.items():
        settings = get_settings(name)
        genotypes = read_genotypes(settings["genotypes"])
        phenotypes = read_phenotypes([PhenotypeFile(path=settings["phenotypes"])], traits=[trait])
        whole = ingest(genotypes, phenotypes)
        # Both data sets hide the same groups of lines.
        group_ids = whole.population.duplicate_group_ids
        expected = _score_lines(whole, trait, group_ids)
        actual = _score_lines(ingest(split_into_panels(genotypes), phenotypes), trait, group_ids)
        yield Row(
            f"cor of new lines: {name} as two panels that share half of their markers",
            f"{actual:.3f}",
            f"one file {expected:.3f}",
            f"{actual - expected:+.3f}",
            f"above −{_MAX_LOSS}",
            expected - actual < _MAX_LOSS,
        )
    directory = SHARED / "data" / "barley_panels"
    files = [read_genotypes(path) for path in sorted(directory.glob("markers_*"))]
    synonyms, start = read_synonyms(directory / "synonyms.csv.gz", ReaderOptions()), time.process_time()
    line_count, marker_count = run_ingestion(files, synonyms=synonyms)["filtered_genotypes"][0].markers.dosages.shape
    yield Row(
        f"Merge of barley_panels: {line_count:,} lines, {marker_count:,} markers",
        f"{time.process_time() - start:.1f} s",
    )


def split_into_panels(genotypes: Genotypes) -> list[Genotypes]:
    """Assign lines at random to two panels. A third of the markers is on both, and a third on each alone."""
    rng = np.random.default_rng(0)
    line_panels, marker_groups = rng.permutation(len(genotypes.lines)) % 2, rng.permutation(len(genotypes.markers)) % 3
    return [
        select_calls(genotypes, line_panels == index, marker_groups != index, f"panel {index + 1}") for index in (0, 1)
    ]


def select_calls(genotypes: Genotypes, rows: np.ndarray | slice, columns: np.ndarray | slice, source: str) -> Genotypes:
    """Return a copy of the lines `rows` and the markers `columns` of `genotypes`, as the file `source`."""
    return replace(
        genotypes,
        lines=genotypes.lines[rows],
        markers=genotypes.markers.iloc[columns].reset_index(drop=True),
        dosages=genotypes.dosages[rows][:, columns].copy(),
        families=None if genotypes.families is None else genotypes.families[rows],
        source=source,
    )


def _score_lines(dataset: BreedingDataset, trait: str, group_ids: np.ndarray) -> float:
    lines = dataset.population.lines.assign(duplicate_group_id=group_ids)
    dataset = replace(dataset, population=replace(dataset.population, lines=lines))
    observations, batches = dataset.observations_by_trait[trait], []
    rows, columns = np.nonzero(observations.observed_mask)
    folds = np.random.default_rng(0).permutation(len(group_ids))[group_ids] % _FOLD_COUNT
    for fold in range(_FOLD_COUNT):
        is_test = folds[rows] == fold
        split = Split(trait, (rows[is_test], columns[is_test]), np.flatnonzero(folds == fold), {"split": str(fold)})
        batches.append([FitTask(split, "Auto", observations.observed_response_indices)])
    return float(score_plan(dataset, CrossValidationPlan.from_batches("panels", batches, 0), jobs=1)["cor"].iloc[0])
