"""A quick cross-validation whose test lines resemble the candidates, which estimates their prediction accuracy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.environments import find_earlier_years
from fieldcast.evaluation.forward import (
    align_environment_means,
    create_forward_split,
    find_forward_environments,
    list_forward_years,
)
from fieldcast.evaluation.hybrid_accuracy import HELD_OUT_PARENTS, TESTED_PARENT_LABELS, ParentSplitter
from fieldcast.evaluation.metrics import ScoreGroups, compute_correlation
from fieldcast.evaluation.plan import CrossValidationPlan, FitTask
from fieldcast.evaluation.splits import FOLD_COUNT, MIN_TRAINING_LINES, Split, create_line_split
from fieldcast.models.registry import find_scored_lines
from fieldcast.preprocessing.environments.future import append_new_environments

COLUMNS = ["trait", "held_out", "lines", "cor_within_families", "cor_overall", "coverage"]
# With this many test lines, the standard error of a correlation is about 0.03, and further folds are skipped.
_SUFFICIENT_TEST_LINES = 1000
# A convention: a correlation over fewer hybrids has a standard error above 0.3.
_MIN_SCORED_HYBRIDS = 10
# Conventions: the smallest cohort to score, and the fraction of all tested lines that must precede it.
_MIN_COHORT_SIZE, _MIN_EARLIER_LINE_FRACTION = 30, 0.4
_LATER_YEAR = "a later year"


@dataclass(frozen=True)
class CandidateSplitter:
    """Holds out whole families of `trait` if most untested lines are in untested families, and otherwise lines."""

    trait: str
    seed: int
    model_name: str = "Auto"

    def split(self, dataset: BreedingDataset) -> Iterator[Split]:
        """Yield up to five folds of `dataset`."""
        # Lines that the model cannot predict without their own records are neither scored nor counted.
        scored_mask = find_scored_lines([self.model_name], dataset.population)
        observations = dataset.observations_by_trait[self.trait].mask_lines(scored_mask)
        families, group_ids = dataset.population.families, dataset.population.duplicate_group_ids
        indices = observations.observed_line_indices
        tested_families, untested = set(families[indices]) - {""}, families[~observations.line_has_data & scored_mask]
        is_new_family = (untested != "") & ~pd.Index(untested).isin(tested_families)
        by_family = len(tested_families) > 1 and is_new_family.sum() > len(untested) / 2
        indices = indices[families[indices] != ""] if by_family else indices
        groups = pd.factorize(families[indices] if by_family else group_ids[indices], sort=True)[0]
        folds = np.random.default_rng(self.seed).permutation(groups.max() + 1)[groups] % FOLD_COUNT
        for fold in np.unique(folds):
            holdout = indices[folds == fold]
            holdout_indices = np.flatnonzero(pd.Index(families).isin(families[holdout])) if by_family else holdout
            labels = {"held_out": "families" if by_family else "lines", "split": str(fold)}
            if split := create_line_split(dataset, observations, holdout, holdout_indices, labels):
                yield split
            if np.sum(folds <= fold) >= _SUFFICIENT_TEST_LINES:
                break


def plan_accuracy(
    dataset: BreedingDataset, traits: Sequence[str], model_name: str, seed: int, new_environments: Sequence[str] = ()
) -> CrossValidationPlan:
    """Plan the cross-validation of a model. It is a forward one where the candidates are for a new year.

    Args:
        dataset: The training data.
        traits: The traits to score.
        model_name: A key of `MODELS`.
        seed: Of the folds and the fits.
        new_environments: The environments without data that will be predicted.
    """
    table = append_new_environments(dataset.environments, new_environments, dataset.other_environments)
    has_new_year = not set(table["year"].iloc[len(dataset.environments) :]) <= set(dataset.environments["year"])
    batches = []
    for trait in traits:
        splitter = CandidateSplitter(trait, seed, model_name)
        has_data = dataset.observations_by_trait[trait].response_has_data
        splits = _split_forward(dataset, splitter, has_new_year)
        for split in splits or [*splitter.split(dataset), *ParentSplitter(trait, seed, model_name).split(dataset)]:
            indices = split.future_environment_indices
            is_used = (
                has_data if indices is None else has_data & find_forward_environments(dataset.environments, indices)
            )
            batches.append([FitTask(split, model_name, np.flatnonzero(is_used))])
    return CrossValidationPlan.from_batches("accuracy", batches, seed)


def summarise_accuracy(predictions: pd.DataFrame, tested_parent_counts: np.ndarray | None = None) -> pd.DataFrame:
    """Return `COLUMNS` for each trait of the held-out `predictions`.

    If `tested_parent_counts`, from `count_tested_parents`, shows hybrids, each count adds a correlation and a number
    of lines.
    """
    rows, is_parent_split = [], predictions["held_out"] == HELD_OUT_PARENTS
    for (trait, held_out), scored in predictions[~is_parent_split].groupby(["trait", "held_out"], sort=False):
        if _LATER_YEAR in held_out:
            scored = align_environment_means(scored, ["split"])
        is_covered = scored["observed"].between(scored["lower"], scored["upper"])[scored["lower"].notna()]
        within_families = _compute_centred_correlation(scored[scored["family"] != ""], ["split", "family"])
        overall = _compute_centred_correlation(scored, ["split"])
        rows.append([trait, held_out, scored["line"].nunique(), within_families, overall, is_covered.mean()])
    summary = pd.DataFrame(rows, columns=COLUMNS)
    if tested_parent_counts is None or (tested_parent_counts < 0).all():
        return summary
    for count, label in TESTED_PARENT_LABELS.items():
        cells = predictions[tested_parent_counts == count]
        subsets = [cells[cells["trait"] == trait] for trait in summary["trait"]]
        sizes = np.array([subset["line"].nunique() for subset in subsets])
        correlations = [_compute_centred_correlation(subset, ["split"]) for subset in subsets]
        summary[f"cor_{label}"] = np.where(sizes >= _MIN_SCORED_HYBRIDS, correlations, np.nan)
        summary[f"lines_{label}"] = sizes
    return summary


def _split_forward(dataset: BreedingDataset, splitter: CandidateSplitter, has_new_year: bool) -> list[Split]:
    """Return the forward splits that resemble the candidates, or none if the check is not a forward one.

    Where lines enter the trials in cohorts, untested lines are the next cohort, so the latest cohort is predicted in
    its first year. Otherwise, if `has_new_year`, the latest year is predicted: for the folds of `splitter` if there
    are untested lines, and else for all lines.
    """
    observations, years = dataset.observations_by_trait[splitter.trait], dataset.environments["year"]
    scored_mask = find_scored_lines([splitter.model_name], dataset.population)
    has_untested_lines = (scored_mask & ~observations.line_has_data).any()

    def create_split(year: str, held_out: str, line_mask: np.ndarray, name: str = "0") -> Split:
        indices = np.flatnonzero((years == year) & observations.response_has_data)
        split = create_forward_split(dataset, splitter.trait, indices, {"held_out": held_out, "split": name})
        return split.restrict_scoring(line_mask & scored_mask)

    def find_training_lines(year: str) -> np.ndarray:
        return observations.observed_mask[:, find_earlier_years(years, year)].any(axis=1) & scored_mask

    forward_years = list_forward_years(dataset.environments, observations.observed_response_indices)
    forward_years = [year for year in forward_years if find_training_lines(year).sum() >= MIN_TRAINING_LINES]
    group_ids = dataset.population.duplicate_group_ids
    for year in reversed(forward_years if has_untested_lines else []):
        is_trained = find_training_lines(year)
        is_tested = observations.observed_mask[:, years == year].any(axis=1) & scored_mask
        is_new = is_tested & ~np.isin(group_ids, group_ids[is_trained])
        is_cohort = is_new.sum() >= max(_MIN_COHORT_SIZE, is_tested.sum() / 2)
        if (
            is_cohort
            and is_trained.sum() >= _MIN_EARLIER_LINE_FRACTION * (observations.line_has_data & scored_mask).sum()
        ):
            return [create_split(year, f"new lines in {_LATER_YEAR}", is_new)]
    if not has_new_year or not forward_years:
        return []
    year = forward_years[-1]
    if not has_untested_lines:
        return [split for split in [create_split(year, _LATER_YEAR, scored_mask)] if split.test_count]
    splits = []
    for fold in splitter.split(dataset):
        assert fold.holdout_line_indices is not None
        is_held_out = np.isin(np.arange(len(scored_mask)), fold.holdout_line_indices)
        split = create_split(
            year, f"{fold.labels['held_out']} in {_LATER_YEAR}", is_held_out, str(fold.labels["split"])
        )
        is_trained = find_training_lines(year) & ~np.isin(group_ids, group_ids[is_held_out])
        if split.test_count and is_trained.sum() >= MIN_TRAINING_LINES:
            splits.append(replace(split, holdout_line_indices=fold.holdout_line_indices))
    return splits


def _compute_centred_correlation(predictions: pd.DataFrame, group_columns: list[str]) -> float:
    """Return the correlation within environments, weighted by size, after centring within `group_columns`."""
    if predictions.empty:
        return np.nan
    values = predictions[["observed", "predicted"]]
    means = values.groupby([predictions[key] for key in ["environment", *group_columns]]).transform("mean")
    observed, predicted = (values - means).to_numpy().T
    codes = pd.factorize(predictions["environment"])[0]
    groups = ScoreGroups(codes, observed, predicted, values["observed"].to_numpy())
    if not (is_scored := np.isfinite(groups.observed_sd)).any():
        return np.nan
    return float(np.average(compute_correlation(groups)[is_scored], weights=groups.sizes[is_scored]))
