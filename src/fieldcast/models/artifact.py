"""A model trained on all phenotypes, which predicts any line without them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fieldcast.cache import ComputationCache
from fieldcast.covariance.populations import find_untested_parents, get_pedigree
from fieldcast.data.directions import Directions
from fieldcast.data.genotypes import Genotypes
from fieldcast.data.kinship import Kinship
from fieldcast.data.observations import get_environments
from fieldcast.data.population import Population, PopulationSubset
from fieldcast.models.base import FittedModel
from fieldcast.models.new_lines import add_new_relatives, match_genotyped_lines
from fieldcast.models.trait_correlations import COLUMNS as CORRELATION_COLUMNS
from fieldcast.preprocessing.panels.new_lines import GenotypeBatch
from fieldcast.preprocessing.pedigrees import Parentage
from fieldcast.solvers.threads import limit_threads_for_size


@dataclass(frozen=True, eq=False)
class Candidates:
    """The lines to predict.

    Attributes:
        lines: One line for each name.
        dropped: `line` and `reason` of the new lines that failed QC.
        counts: How a new file matched a saved model's markers. Empty for the training population.
        observed: For each trait, the line means: the population's lines × the training environments.
        plot_counts: The number of plots behind each of those means.
        cache: Holds the lines' kinship with the reference population.
    """

    lines: PopulationSubset
    dropped: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["line", "reason"]))
    counts: dict[str, object] = field(default_factory=dict)
    observed: dict[str, np.ndarray] = field(default_factory=dict)
    plot_counts: dict[str, np.ndarray] = field(default_factory=dict)
    cache: ComputationCache = field(default_factory=ComputationCache, init=False, repr=False)


@dataclass(frozen=True, eq=False)
class ModelArtifact:
    """The content of a saved model.

    Attributes:
        name: The key in `MODELS`.
        fits: By trait.
        reference: Tested lines with their markers or kinship: the kernel's landmarks, or else a sample.
        lines: `family` and `tested`, indexed by the name of each line that was known in training.
        environments: As in `BreedingDataset`. A model of format version 1 has only `year` and `region`.
        accuracy: From the cross-validation in training.
        directions: Of the traits that have one.
        tested_lines: For each trait, the names of the lines that had a value.
        trait_correlations: From `estimate_trait_correlations`.
    """

    name: str
    fits: dict[str, FittedModel]
    reference: Population
    lines: pd.DataFrame
    environments: pd.DataFrame
    accuracy: pd.DataFrame = field(default_factory=pd.DataFrame)
    directions: Directions = field(default_factory=dict)
    tested_lines: dict[str, pd.Index] = field(default_factory=dict)
    trait_correlations: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=CORRELATION_COLUMNS))

    def predict(self, lines: Genotypes | Kinship | Candidates) -> pd.DataFrame:
        """Predict `lines` in every environment. Rows with `deviation_only` omit the environment's unknown mean."""
        candidates = lines if isinstance(lines, Candidates) else self.create_candidates(lines)
        subset, tables = candidates.lines, []
        for trait, fit in self.fits.items():
            with limit_threads_for_size(len(subset)):
                prediction = fit.predict(subset, candidates.cache)
            unknown_means = np.where(fit.response_has_data, 0, fit.means)
            prediction = replace(prediction, predicted=prediction.predicted - unknown_means)
            observed = np.full(prediction.predicted.shape, np.nan)
            if trait in candidates.observed:
                # New environments follow those of the training data.
                observed[:, : candidates.observed[trait].shape[1]] = candidates.observed[trait][subset.indices]
            columns, rows = np.divmod(np.arange(observed.size), len(subset))
            keys = {
                "trait": trait,
                "environment": get_environments(fit.responses)[columns],
                "line": subset.names[rows],
                "family": pd.Index(subset.families, dtype="str")[rows],
                "model": self.name,
                "observed": observed[rows, columns],
            }
            flags = {"deviation_only": ~fit.response_has_data[columns]}
            tables.append(pd.DataFrame(keys | prediction.get_columns((rows, columns)) | flags))
        return pd.concat(tables, ignore_index=True)

    def is_tested(self, names: pd.Index | pd.Series, trait: str | None = None) -> np.ndarray:
        """Return a mask of the `names` that had a value of `trait`, or of any trait if it is not in `fits`."""
        tested = self.tested_lines.get(trait or "", self.lines.index[self.lines["tested"]])
        return pd.Index(names).isin(tested)

    def create_candidates(
        self,
        new: Genotypes | GenotypeBatch | Kinship | None,
        max_missing: float = 0.5,
        required_names: Collection[str] = (),
        parentage: Parentage | None = None,
        synonyms: Mapping[str, str] | None = None,
    ) -> Candidates:
        """Match new lines to the model.

        Args:
            new: The lines' markers, or their kinship with the training lines.
            max_missing: A line with more of its calls missing is dropped, unless it trained without markers or is in
                `parentage`.
            required_names: Lines to add if they trained without markers, such as checks.
            parentage: Further lines, and the parents of new lines.
            synonyms: Pairs of names of one line, for `parentage`.
        """
        genotyped, dropped, counts = match_genotyped_lines(self.reference, new, max_missing)
        names = [*required_names, *dropped["line"]]
        population, parent_counts = add_new_relatives(
            self.reference, self.lines["family"], genotyped, parentage or Parentage(), names, synonyms or {}
        )
        dropped = dropped[~dropped["line"].isin(population.names)]
        counts = (counts and counts | {"lines_dropped": len(dropped)}) | parent_counts
        indices = population.names.argsort()
        is_parent = find_untested_parents(population, self.is_tested(get_pedigree(population)[0].names))
        return Candidates(population.select(indices[~is_parent[indices]]), dropped, counts)
