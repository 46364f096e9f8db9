"""Nodes that predict crosses and choose a mating plan."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.config.cross import CrossOptions
from fieldcast.config.predict import PredictOptions
from fieldcast.crossing.linkage import Linkage
from fieldcast.crossing.mating_plan import FRONTIER_COLUMNS, choose_crosses
from fieldcast.crossing.parents import CandidateCrosses, list_candidate_crosses
from fieldcast.crossing.usefulness import compute_coancestry, predict_crosses
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.directions import Directions, get_sign
from fieldcast.data.genetic_map import GeneticMap
from fieldcast.errors import InputError
from fieldcast.models.artifact import Candidates, ModelArtifact
from fieldcast.models.training import select_candidates
from fieldcast.pipelines.predict.nodes import TrainingPlan, train_final_model
from fieldcast.preprocessing.marker_positions import locate_markers
from fieldcast.reporting.cross import create_cross_report
from fieldcast.reporting.records import Record, create_run, render_page_and_record
from fieldcast.reporting.workbook import create_workbook
from fieldcast.selection.breeding_values import AdditiveModel, MarkerEffects, multiply_dosages
from fieldcast.selection.ranking import INDEX
from fieldcast.solvers.threads import limit_threads_for_size

# Time limit: a workbook takes about a second for this many rows. crosses.csv has all.
_WORKBOOK_CROSSES_PER_TRAIT = 5000


def train_parent_model(
    dataset: BreedingDataset,
    kinship: np.ndarray,
    plan: TrainingPlan,
    directions: Directions,
    criteria: PredictOptions,
    seed: int,
) -> tuple[ModelArtifact, Candidates]:
    """Train as `predict` does, without its cross-validation."""
    model, _ = train_final_model(dataset, kinship, plan, pd.DataFrame(), directions, criteria, seed)
    return model, select_candidates(dataset, plan.traits, keeps_parents=True)


def estimate_marker_effects(model: ModelArtifact, criteria: PredictOptions, seed: int) -> dict[str, MarkerEffects]:
    """Return the additive effects on the index and on each trait, with their uncertainty."""
    with limit_threads_for_size(len(model.reference)):
        effects = AdditiveModel(model, criteria).estimate_marker_effects(np.random.default_rng(seed))
    if not effects:
        raise InputError(
            "cross needs marker effects, and a model from a kinship or pedigree alone has none. Train with --genotypes "
            "FILE and without --kinship."
        )
    return effects


def link_markers(model: ModelArtifact, genetic_map: GeneticMap | None) -> Linkage:
    """Place the model's markers on `genetic_map`. A model without markers has no linkage."""
    if model.reference.markers is None:
        return Linkage([], np.zeros(0, dtype=int), "")
    return Linkage.from_positions(locate_markers(model.reference.markers.table, genetic_map))


def list_crosses(
    model: ModelArtifact,
    candidates: Candidates,
    effects: dict[str, MarkerEffects],
    pairs: pd.DataFrame | None,
    options: CrossOptions,
) -> CandidateCrosses:
    """Return the candidate crosses among the lines of `candidates`."""
    signs, markers = _get_signs(model, effects), candidates.lines.population.markers
    assert markers is not None
    trait = next(iter(signs or effects))
    merits = (
        signs.get(trait, 1) * multiply_dosages(markers, effects[trait].effects[:, None])[candidates.lines.indices, 0]
    )
    return list_candidate_crosses(candidates.lines, merits, pairs, options)


def predict_progeny(
    model: ModelArtifact,
    crosses: CandidateCrosses,
    effects: dict[str, MarkerEffects],
    linkage: Linkage,
    options: CrossOptions,
) -> pd.DataFrame:
    """Return the mean, SD and usefulness of each cross for each trait."""
    with limit_threads_for_size(len(crosses.parents)):
        return predict_crosses(crosses, effects, _get_signs(model, effects), linkage, options.selected_fraction)


def plan_matings(
    model: ModelArtifact, candidates: CandidateCrosses, crosses: pd.DataFrame, options: CrossOptions
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Choose crosses by the index, or else by the first trait with a direction. Also return the alternative plans."""
    signs = _get_signs(model, crosses["trait"].unique())
    if not signs:
        return crosses[:0], pd.DataFrame(columns=FRONTIER_COLUMNS)
    trait, sign = next(iter(signs.items()))
    coancestry = pd.DataFrame(compute_coancestry(candidates.markers), candidates.parents, candidates.parents)
    return choose_crosses(crosses[crosses["trait"] == trait], sign, coancestry, options)


def report_crosses(
    model: ModelArtifact,
    candidates: CandidateCrosses,
    linkage: Linkage,
    crosses: pd.DataFrame,
    plan: pd.DataFrame,
    frontier: pd.DataFrame,
    options: CrossOptions,
    provenance: Record,
    notices: Sequence[str] = (),
) -> tuple[str, Record, bytes]:
    """Return the page, the record with one child run for each alternative plan, and the workbook."""
    assumptions = [linkage.assumption] if linkage.assumption and candidates.progeny != "f1" else []
    report = replace(create_cross_report(candidates, crosses, plan, frontier, assumptions, options), notices=notices)
    runs = [
        create_run(
            {"trait": plan["trait"].iloc[0], "model": model.name, "plan": "chosen" if row.pop("chosen") else number},
            row,
        )
        for number, row in enumerate(frontier.to_dict("records"), 1)
    ]
    sheets = {
        "mating plan": plan,
        f"first {_WORKBOOK_CROSSES_PER_TRAIT} of each trait": crosses.groupby("trait").head(
            _WORKBOOK_CROSSES_PER_TRAIT
        ),
        "gain against diversity": frontier,
    }
    return *render_page_and_record(report, provenance, runs), create_workbook(sheets)


def _get_signs(model: ModelArtifact, traits: Iterable[str]) -> dict[str, int]:
    return {trait: get_sign(model.directions, trait) for trait in traits if trait == INDEX or trait in model.directions}
