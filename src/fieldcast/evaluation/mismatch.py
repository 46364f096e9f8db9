"""The plan of the mismatch study: in each environment, each family is held out in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
import pandas as pd

from fieldcast.arrays import find_nonconstant_columns
from fieldcast.config.mismatch import MismatchOptions
from fieldcast.data.dataset import BreedingDataset
from fieldcast.errors import InputError, quote_names
from fieldcast.evaluation.plan import CrossValidationPlan, FitTask, plan_descriptive_fits
from fieldcast.evaluation.splits import Split, tabulate_skipped
from fieldcast.models.registry import MODELS, find_scored_lines, select_models

DEFAULT_MODELS = ["Mean", "Ridge", "Lasso", "ENet", "WRidge", "WLasso", "WENet", "Auto"]
# A convention: fewer lines leave the inner cross-validation nothing to fit.
_MIN_TRAINING_LINES = 5


@dataclass(frozen=True)
class FamilySplitter:
    """Holds out each family in all environments, once for each trait.

    Attributes:
        min_family_size: The number of lines that a family needs in an environment to be scored there.
        scored_mask: The lines that may be scored. Unset: those with a relationship.
        skipped: Filled by `split` with the `trait`, `environment`, `family` and `reason` of what is not scored.
    """

    min_family_size: int
    scored_mask: np.ndarray | None = None
    skipped: list[dict[str, str]] = field(default_factory=list)

    def split(self, dataset: BreedingDataset) -> Iterator[Split]:
        """Yield the splits of `dataset`, grouped by family."""
        population, by_trait = dataset.population, dataset.observations_by_trait
        scored_mask = population.is_related if self.scored_mask is None else self.scored_mask
        by_trait = {trait: observations.mask_lines(scored_mask) for trait, observations in by_trait.items()}
        for trait, observations in by_trait.items():
            if not observations.response_has_data.any():
                self.skipped.append(
                    {"trait": trait, "environment": "", "family": "", "reason": "no genotyped line has it"}
                )
        for family in _find_tested_families(dataset, scored_mask):
            members = np.flatnonzero(population.families == family)
            is_training = ~np.isin(population.duplicate_group_ids, population.duplicate_group_ids[members])
            for trait, observations in by_trait.items():
                test_mask = observations.observed_mask[members]
                for column in np.flatnonzero(test_mask.any(axis=0)):
                    values = observations.values[:, column]
                    training_values = values[is_training & np.isfinite(values)]
                    if reason := self._get_skip_reason(values[members[test_mask[:, column]]], training_values):
                        environment = dataset.environments.index[column]
                        self.skipped.append(
                            {"trait": trait, "environment": environment, "family": family, "reason": reason}
                        )
                        test_mask[:, column] = False
                if test_mask.any():
                    rows, columns = np.nonzero(test_mask)
                    yield Split(trait, (members[rows], columns), members, {"held_out": family})

    def _get_skip_reason(self, test_values: np.ndarray, training_values: np.ndarray) -> str:
        if len(test_values) < self.min_family_size:
            return f"fewer than {self.min_family_size} lines to score (mismatch.min_family_size)"
        if len(training_values) < _MIN_TRAINING_LINES:
            return f"fewer than {_MIN_TRAINING_LINES} other lines to train on"
        if not find_nonconstant_columns(test_values):
            return "the trait is constant in this family"
        return "" if find_nonconstant_columns(training_values) else "the trait is constant in the other families"


def plan_mismatch(
    dataset: BreedingDataset, model_names: Sequence[str], options: MismatchOptions, seed: int
) -> tuple[CrossValidationPlan, pd.DataFrame]:
    """Return the plan, and the table of skipped splits.

    Args:
        dataset: The data.
        model_names: Empty for `DEFAULT_MODELS`. `Mean` is always added, as the baseline for NRMSE.
        options: The study's settings.
        seed: Of the fits.
    """
    names = select_models(["Mean", *model_names] if model_names else [], DEFAULT_MODELS, dataset.population)
    joint_names = [name for name in names if MODELS[name].is_multi_environment and not options.one_environment]
    splitter, batches = FamilySplitter(options.min_family_size, find_scored_lines(names, dataset.population)), []
    for _, splits in groupby(splitter.split(dataset), key=lambda split: split.labels["held_out"]):
        # The tasks of one family and environment share their standardised markers, across traits and models.
        by_environment: dict[int, list[FitTask]] = {}
        for split in splits:
            observed = dataset.observations_by_trait[split.trait].observed_response_indices
            batches += [[FitTask(split, name, observed)] for name in joint_names]
            lines, columns = split.test_cells
            for column in np.unique(columns):
                single = replace(split, test_cells=(lines[columns == column], columns[columns == column]))
                indices = np.array([column])
                tasks = (FitTask(single, name, indices) for name in names if name not in joint_names)
                by_environment.setdefault(int(column), []).extend(tasks)
        batches += by_environment.values()
    skipped = tabulate_skipped(splitter.skipped, ["trait", "environment", "family"], dataset.source, bool(batches))
    return CrossValidationPlan.from_batches("mismatch", batches + plan_descriptive_fits(dataset, names), seed), skipped


def label_splits(table: pd.DataFrame) -> pd.DataFrame:
    """Replace the column `held_out` of `table` with `split`, which names the environment and the family."""
    groups = table.groupby(["environment", "held_out"], sort=False)
    codes, names = pd.factorize(pd.Index([f"{environment} / {family}" for environment, family in groups.size().index]))
    return table.drop(columns="held_out").assign(split=pd.Categorical.from_codes(codes[groups.ngroup()], names))


def _find_tested_families(dataset: BreedingDataset, scored_mask: np.ndarray) -> list[str]:
    families = sorted(set(dataset.population.families[dataset.observations.line_has_data & scored_mask]) - {""})
    if len(families) < 2:
        found = f"only {quote_names(families)}" if families else "none"
        raise InputError(
            f"{dataset.source}: holding out a family needs at least two families with phenotypes and genotypes, "
            f"and there is {found}. Add a family column, or name it with columns.family."
        )
    return families
