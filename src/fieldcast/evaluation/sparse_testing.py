"""The plan of the sparse-testing study. Every model gets the same partitions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from zlib import crc32

import numpy as np
import pandas as pd

from fieldcast.arrays import find_nonconstant_columns
from fieldcast.config.sparse_testing import SparseTestingOptions
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.environments import get_year_key
from fieldcast.errors import InputError, quote_names
from fieldcast.evaluation.forward import create_forward_split, find_forward_environments, list_forward_years
from fieldcast.evaluation.plan import CrossValidationPlan, FitTask, plan_descriptive_fits
from fieldcast.evaluation.splits import Split, tabulate_skipped
from fieldcast.evaluation.targets import (
    ALL_ENVIRONMENTS,
    Target,
    find_eligible_environments,
    find_targets,
    group_by_source,
)
from fieldcast.models.registry import MODELS, find_scored_lines, select_models

DEFAULT_MODELS = ["GBLUP", "GBLUP_Ad", "Auto"]
SOURCE_PREFIX = "GBLUP + "
# A correlation needs three values.
_MIN_LINES = 3
_TASKS_PER_BATCH = 5


@dataclass(frozen=True, eq=False)
class TargetSplitter:
    """Draws the partitions of one `trait` in one `target`, by the scheme of `options`."""

    trait: str
    target: Target
    options: SparseTestingOptions
    seed: int

    def split(self, dataset: BreedingDataset) -> Iterator[Split]:
        """Yield the splits of `dataset`."""
        target, scheme = self.target, self.options.scheme
        if scheme == "forward":
            yield from self._split_by_year(dataset)
            return
        observed_mask = dataset.observations_by_trait[self.trait].observed_mask
        if scheme != "cv0":
            # An unrelated line cannot be scored, so it always trains.
            observed_mask = observed_mask & dataset.population.is_related[:, None]
        lines, columns = np.nonzero(observed_mask[:, target.environment_indices])
        environments = target.environment_indices[columns]

        def create_split(is_test: np.ndarray, test_fraction: float, name: str) -> Split:
            labels = {"target": target.name, "scheme": scheme, "test_fraction": test_fraction, "split": name}
            holdout_lines = np.unique(lines[is_test]) if scheme == "cv1" else None
            return Split(self.trait, (lines[is_test], environments[is_test]), holdout_lines, labels)

        if scheme == "cv0":
            for index in target.environment_indices:
                yield create_split(environments == index, 1.0, dataset.environments.index[index])
            return
        # The sampling unit is a cell or a line. Duplicates are adjacent in the random order, so they stay together.
        is_cellwise = scheme == "cv2"
        units = np.arange(len(lines)) if is_cellwise else lines
        _, first_cells, unit_indices = np.unique(units, return_index=True, return_inverse=True)
        keys = dataset.population.duplicate_group_ids[lines] * len(target.environment_indices) + columns * is_cellwise
        groups = pd.factorize(keys[first_cells])[0]
        for fraction in sorted(set(self.options.test_fractions)):
            for partition in range(1, self.options.partitions + 1):
                rng = np.random.default_rng([self.seed, crc32(target.name.encode()), round(fraction * 1e6), partition])
                order = np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")
                is_test = np.isin(unit_indices, order[: int(fraction * len(first_cells) + 1e-9)])
                yield create_split(is_test, fraction, f"{fraction:g}/{partition}")

    def _split_by_year(self, dataset: BreedingDataset) -> Iterator[Split]:
        measured_indices = dataset.observations_by_trait[self.trait].observed_response_indices
        years = dataset.environments["year"].to_numpy()[self.target.environment_indices]
        for year in list_forward_years(dataset.environments, measured_indices):
            if year in years and self.options.year in (None, year):
                labels = {"target": self.target.name, "scheme": "forward", "test_fraction": 1.0, "split": year}
                indices = self.target.environment_indices[years == year]
                yield create_forward_split(dataset, self.trait, indices, labels, self.options.use_observed_weather)


@dataclass(frozen=True, eq=False)
class TargetPartitions:
    """The `splits` of one `trait` in one `target`. There are none if the trait is absent or constant there."""

    trait: str
    target: Target
    splits: list[Split]


def draw_partitions(dataset: BreedingDataset, options: SparseTestingOptions, seed: int) -> list[TargetPartitions]:
    """Split each trait of `dataset` in each target of `options`, with random draws from `seed`."""
    partitions, is_forward = [], options.scheme == "forward"
    if is_forward:
        _require_earlier_year(dataset, options.year)
    for trait, observations in dataset.observations_by_trait.items():
        names = _get_target_names(dataset, options)
        for target in find_targets(
            dataset.environments, observations.observed_response_indices, names, options.year, is_forward
        ):
            values = observations.values[np.ix_(dataset.population.is_related, target.environment_indices)]
            varies = find_nonconstant_columns(values).any()
            splits = list(TargetSplitter(trait, target, options, seed).split(dataset)) if varies else []
            partitions.append(TargetPartitions(trait, target, splits))
    return partitions


def plan_sparse_testing(
    dataset: BreedingDataset,
    partitions: Sequence[TargetPartitions],
    model_names: Sequence[str],
    options: SparseTestingOptions,
    seed: int,
) -> tuple[CrossValidationPlan, pd.DataFrame]:
    """Give each model its training environments in each split. Return the plan, and the table of skipped splits.

    Args:
        dataset: The data.
        partitions: From `draw_partitions`.
        model_names: Empty for `DEFAULT_MODELS`.
        options: The study's settings.
        seed: Of the fits.
    """
    baseline = ["GBLUP"] if model_names and options.compare_sources else []
    # Under `forward`, a target of all environments leaves nothing to enrich with, so GBLUP_Ad would repeat GBLUP.
    is_unenriched = options.scheme == "forward" and all(item.target.name == ALL_ENVIRONMENTS for item in partitions)
    defaults = [name for name in DEFAULT_MODELS if name != "GBLUP_Ad" or not is_unenriched]
    names = select_models([*baseline, *model_names], defaults, dataset.population)
    batches, descriptive, skipped = [], [], []
    for item in partitions:
        tasks, reasons = _plan_target(dataset, item, names, options)
        skipped += [{"trait": item.trait, "target": item.target.name, "reason": reason} for reason in reasons]
        # Consecutive tasks of one model share its basis.
        for label in dict.fromkeys(task.model_label for task in tasks):
            same_model = [task for task in tasks if task.model_label == label]
            batches += [list(batch) for batch in batched(same_model, _TASKS_PER_BATCH, strict=False)]
            if label in ("GBLUP", "GBLUP_Ad"):
                split = Split(item.trait, labels={"target": item.target.name})
                descriptive.append([FitTask(split, label, same_model[0].environment_indices)])
    regions = dataset.environments["region"]
    if not _get_target_names(dataset, options) and (regions != "").any():
        reason = "it is in no region, so it only enriches"
        skipped += [{"trait": "", "target": name, "reason": reason} for name in regions.index[regions == ""]]
    if options.scheme == "forward":
        years, reason = dataset.environments["year"], "it has no year that can be ordered, so it is not used"
        skipped += [
            {"trait": "", "target": name, "reason": reason} for name in years.index if not get_year_key(years[name])
        ]
    if not options.hides_environments:
        _require_every_fraction(dataset, batches, options)
    skipped_table = tabulate_skipped(skipped, ["trait", "target"], dataset.source, bool(batches))
    batches += descriptive + plan_descriptive_fits(dataset, names)
    return CrossValidationPlan.from_batches("sparse_testing", batches, seed), skipped_table


def _get_target_names(dataset: BreedingDataset, options: SparseTestingOptions) -> Sequence[str]:
    """A held-out target of one environment would have nothing to train on, so the default is then all of them."""
    has_regions = (dataset.environments["region"] != "").any()
    if not options.target and (options.scheme == "forward" or (options.scheme == "cv0" and not has_regions)):
        return [ALL_ENVIRONMENTS]
    return options.target


def _plan_target(
    dataset: BreedingDataset, partitions: TargetPartitions, model_names: list[str], options: SparseTestingOptions
) -> tuple[list[FitTask], list[str]]:
    if not partitions.splits:
        return [], [
            "the trait is absent or constant there" + ", or has no earlier year" * (options.scheme == "forward")
        ]
    observations, hides_environments = dataset.observations_by_trait[partitions.trait], options.hides_environments
    find_training_environments = (
        find_forward_environments if options.scheme == "forward" else find_eligible_environments
    )
    tasks, reasons, scored_mask = [], [], find_scored_lines(model_names, dataset.population)
    for drawn in partitions.splits:
        split = drawn.restrict_scoring(scored_mask)
        is_eligible = find_training_environments(dataset.environments, np.unique(drawn.test_cells[1]))
        is_eligible &= observations.response_has_data
        target = partitions.target.environment_indices
        target = target[is_eligible[target]] if hides_environments else target
        enrichment = np.setdiff1d(np.flatnonzero(is_eligible), target)
        enriched = np.union1d(target, enrichment)
        proposed = [
            FitTask(split, name, enriched if MODELS[name].is_multi_environment else target, name)
            for name in model_names
        ]
        if options.compare_sources:
            proposed += [
                FitTask(split, "GBLUP_Ad", np.union1d(target, indices), SOURCE_PREFIX + source)
                for source, indices in group_by_source(dataset.environments, target, enrichment).items()
            ]
        for task in proposed:
            indices = task.environment_indices
            holdout_mask, test_mask = split.compute_masks(dataset, indices)
            training_mask = (observations.observed_mask[:, indices] & ~holdout_mask & scored_mask[:, None])[
                :, np.isin(indices, target) | hides_environments
            ]
            if min(test_mask.sum(axis=0).max(), training_mask.any(axis=1).sum()) < _MIN_LINES:
                cause = (
                    f"{task.model_label} without {split.labels['split']}"
                    if hides_environments
                    else split.labels["test_fraction"]
                )
                reasons.append(f"{cause} leaves fewer than {_MIN_LINES} lines to train on or to test")
            elif not find_nonconstant_columns(np.where(test_mask, observations.values[:, indices], np.nan)).any():
                reasons.append(f"the hidden values of split {split.labels['split']} are constant")
            else:
                tasks.append(task)
    return tasks, list(dict.fromkeys(reasons))


def _require_earlier_year(dataset: BreedingDataset, year: str | None) -> None:
    years = list_forward_years(dataset.environments, np.arange(len(dataset.environments)))
    if not years:
        raise InputError(
            f"{dataset.source}: the scheme forward needs environments from two years or more. Give a column `year` in "
            "the phenotypes or in --environments FILE."
        )
    if year is not None and year not in years:
        raise InputError(
            f"sparse_testing.year is {year!r}. The years that follow another are {quote_names(years, 30)}."
        )


def _require_every_fraction(
    dataset: BreedingDataset, batches: list[list[FitTask]], options: SparseTestingOptions
) -> None:
    planned = {task.split.labels["test_fraction"] for batch in batches for task in batch}
    for fraction in options.test_fractions:
        if fraction not in planned:
            raise InputError(
                f"{dataset.source}: a test fraction of {fraction:g} leaves fewer than {_MIN_LINES} lines with varying "
                "values to train on or to test in every target. Change sparse_testing.test_fractions, or "
                "name a larger sparse_testing.target, such as all."
            )
