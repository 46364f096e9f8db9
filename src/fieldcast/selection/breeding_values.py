"""Breeding values and marker effects: the additive part of a model's predictions, which progeny inherit."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from fieldcast.arrays import concatenate_with_key
from fieldcast.cache import ComputationCache
from fieldcast.config.predict import PredictOptions
from fieldcast.covariance.relationships import GenomicRelationship
from fieldcast.data.markers import Markers
from fieldcast.models.artifact import Candidates, ModelArtifact
from fieldcast.models.fitted_linear import FittedLinearModel
from fieldcast.selection.merit import Merit, compute_trait_merit
from fieldcast.selection.ranking import INDEX, compute_index_coefficients, get_environment_weights
from fieldcast.solvers.additive import KinshipDecomposition

_LINES_PER_BLOCK = 2048
_CALLS_PER_BLOCK = 2**24


@dataclass(frozen=True, eq=False)
class MarkerEffects:
    """breeding value = `intercept` + centred dosages × `effects`.

    Attributes:
        intercept: The breeding value of a line with the mean dosages.
        effects: The effect of one copy of each marker's counted allele.
        error_draws: markers × draws, whose product with their transpose is the effects' posterior covariance. It has
            no columns if the model gives no uncertainty, or none was requested.
    """

    intercept: float
    effects: np.ndarray
    error_draws: np.ndarray


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    """The additive part of `model`, averaged over the target environments of `options`, with their index.

    A model of marker effects is its own additive part. For any other, the posterior of its reference lines is
    regressed on their kinship; see `solvers.additive`.
    """

    model: ModelArtifact
    options: PredictOptions
    _cache: ComputationCache = field(default_factory=ComputationCache, init=False, repr=False)

    def compute_breeding_values(self, candidates: Candidates) -> pd.DataFrame:
        """Return the breeding values of `candidates`, indexed by name, with a column for each trait and the index."""
        lines, values, coefficients = candidates.lines, {}, {}
        for trait, fit in self.model.fits.items():
            if isinstance(fit, FittedLinearModel):
                values[trait] = compute_trait_merit(fit, lines, self._get_weights(trait), candidates.cache).value
            else:
                merit = self._reference_merits[trait]
                ratio = _estimate_variances(self._kinship, merit)[1]
                coefficients[trait] = self._kinship.solve(ratio, merit.value[:, None])[:, 0]
        if coefficients:
            matrix, reference = np.column_stack(list(coefficients.values())), self.model.reference.select()
            blocks = (lines[start : start + _LINES_PER_BLOCK] for start in range(0, len(lines), _LINES_PER_BLOCK))
            products = np.vstack([block.compute_relationship(reference, candidates.cache) @ matrix for block in blocks])
            for trait, deviations in zip(coefficients, (products - self._kinship.column_means @ matrix).T, strict=True):
                values[trait] = self._reference_merits[trait].value.mean() + deviations
        if self._index_coefficients:
            terms = [weight * (values[trait] - centre) for trait, (centre, weight) in self._index_coefficients.items()]
            values[INDEX] = np.sum(terms, axis=0)
        return pd.DataFrame(values, index=lines.names)

    def estimate_marker_effects(self, rng: np.random.Generator | None = None) -> dict[str, MarkerEffects]:
        """Return the effects on the index and on each trait, or nothing if the model has no markers.

        Args:
            rng: The source of the error draws. Unset: none are drawn.
        """
        if self.model.reference.markers is None or not self._genotyped_indices.size:
            return {}
        effects = {trait: self._estimate_trait_effects(trait, rng) for trait in self.model.fits}
        if not self._index_coefficients:
            return effects
        terms = [(effects[trait], centre, weight) for trait, (centre, weight) in self._index_coefficients.items()]
        index = MarkerEffects(
            sum(weight * (term.intercept - centre) for term, centre, weight in terms),
            np.sum([weight * term.effects for term, _, weight in terms], axis=0),
            np.hstack([weight * term.error_draws for term, _, weight in terms]),
        )
        return {INDEX: index} | effects

    def _estimate_trait_effects(self, trait: str, rng: np.random.Generator | None) -> MarkerEffects:
        fit, markers = self.model.fits[trait], self._markers
        no_draws = np.zeros((len(markers.table), 0), dtype=np.float32)
        if isinstance(fit, FittedLinearModel):
            weights = self._get_weights(trait)
            intercept = (fit.intercepts[0] - np.where(fit.response_has_data, 0, fit.means)) @ weights
            return MarkerEffects(
                intercept, fit.effects[0] @ weights if fit.effects.size else np.zeros(len(no_draws)), no_draws
            )
        merit, kinship = self._reference_merits[trait].select_lines(self._genotyped_indices), self._marker_kinship
        variance, ratio = _estimate_variances(kinship, merit)

        def regress(values: np.ndarray) -> np.ndarray:
            products = markers.multiply_transposed(np.arange(markers.line_count), kinship.solve(ratio, values))
            return products / markers.kinship_scale

        effects = regress(merit.value[:, None])
        intercept = float(np.mean(merit.value - multiply_dosages(markers, effects)[:, 0]))
        draw_count = merit.error_draws.shape[1]
        if rng is None or not draw_count:
            return MarkerEffects(intercept, effects[:, 0], no_draws)
        # The error is that of the genetic values, regressed, plus the error that exact genetic values would leave.
        # The latter is drawn from the prior and corrected by the same regression (Matheron's rule).
        prior = rng.standard_normal((len(effects), draw_count)) * np.sqrt(variance / markers.kinship_scale / draw_count)
        noise_sds = np.sqrt((merit.independent_sd**2 + variance * ratio) / draw_count)
        noise = noise_sds[:, None] * rng.standard_normal(merit.error_draws.shape)
        errors = prior + regress(merit.error_draws + noise - multiply_dosages(markers, prior))
        return MarkerEffects(intercept, effects[:, 0], errors.astype(np.float32))

    def _get_weights(self, trait: str) -> np.ndarray:
        return get_environment_weights(self.model, trait, self.options)

    @cached_property
    def _index_coefficients(self) -> dict[str, tuple[float, float]]:
        return compute_index_coefficients(self.model, self.options)

    @cached_property
    def _reference_merits(self) -> dict[str, Merit]:
        reference = self.model.reference.select()
        return {
            trait: compute_trait_merit(fit, reference, self._get_weights(trait), self._cache)
            for trait, fit in self.model.fits.items()
        }

    @cached_property
    def _kinship(self) -> KinshipDecomposition:
        reference = self.model.reference.select()
        return KinshipDecomposition.from_kinship(reference.compute_relationship(reference, self._cache))

    @cached_property
    def _genotyped_indices(self) -> np.ndarray:
        return np.flatnonzero(self.model.reference.has_markers)

    @cached_property
    def _markers(self) -> Markers:
        assert self.model.reference.markers is not None
        return self.model.reference.markers.select_lines(self._genotyped_indices)

    @cached_property
    def _marker_kinship(self) -> KinshipDecomposition:
        reference = self.model.reference
        if isinstance(reference.kinship, GenomicRelationship) and len(self._genotyped_indices) == len(reference):
            return self._kinship
        return KinshipDecomposition.from_kinship(self._markers.compute_kinship())


def multiply_dosages(markers: Markers, effects: np.ndarray) -> np.ndarray:
    """Return the centred dosages of `markers` times `effects` (markers × columns)."""
    blocks = np.array_split(
        np.arange(markers.line_count), markers.line_count * len(markers.table) // _CALLS_PER_BLOCK + 1
    )
    single = effects.astype(np.float32)
    return np.vstack([markers.centre_dosages(block) @ single for block in blocks], dtype=float)


def _estimate_variances(kinship: KinshipDecomposition, merit: Merit) -> tuple[float, float]:
    return kinship.estimate_variances(
        merit.value, merit.error_draws, float(np.mean(np.nan_to_num(merit.independent_sd) ** 2))
    )


def add_breeding_values(ranking: pd.DataFrame, breeding_values: pd.DataFrame) -> pd.DataFrame:
    """Return `ranking` with the column `breeding_value` after `value`, from the table `breeding_values`."""
    cells = breeding_values.index.get_indexer(ranking["line"]), breeding_values.columns.get_indexer(ranking["trait"])
    ranking = ranking.copy()
    ranking.insert(ranking.columns.get_loc("value") + 1, "breeding_value", breeding_values.to_numpy()[cells])
    return ranking


def tabulate_marker_effects(effects: dict[str, MarkerEffects], positions: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each trait of `effects` and each marker, in genome order.

    Args:
        effects: By trait.
        positions: The model's marker table, with the columns that `preprocessing.marker_positions.locate_markers` adds.
    """
    columns = ["marker", "allele", "effect", "chromosome", "position", "position_cm"]
    if not effects:
        return pd.DataFrame(columns=["trait", *columns])
    table = positions.assign(allele=positions["alt"]).reset_index(drop=True)
    order = table.sort_values("genome_order").index
    return concatenate_with_key(
        {trait: table.assign(effect=item.effects).loc[order, columns] for trait, item in effects.items()}, "trait"
    )
