"""Nodes that train on all data or load a saved model, and then predict, rank and select."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fieldcast.arrays import Tables, concatenate_by_name
from fieldcast.config.execution import DaskOptions
from fieldcast.config.predict import PredictOptions
from fieldcast.config.qc import QcOptions
from fieldcast.covariance.distance import compute_family_distances
from fieldcast.covariance.populations import get_genotyped_relationship
from fieldcast.covariance.relationships import PrecomputedRelationship, attach_dense_kinship
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.directions import Directions, infer_directions, match_trait_names, parse_directions
from fieldcast.data.genetic_map import GeneticMap
from fieldcast.data.kinship import Kinship
from fieldcast.errors import InputError
from fieldcast.evaluation import accuracy
from fieldcast.evaluation.cross_validation import BatchRunner, collect_results
from fieldcast.evaluation.hybrid_accuracy import count_tested_parents
from fieldcast.evaluation.plan import CrossValidationPlan
from fieldcast.execution import memory
from fieldcast.execution.runner import run_batches
from fieldcast.models.artifact import Candidates, ModelArtifact
from fieldcast.models.new_environments import add_new_environments
from fieldcast.models.registry import MODELS, select_models
from fieldcast.models.training import choose_draw_count, select_candidates, train_model
from fieldcast.pipelines.results import select_tables
from fieldcast.preprocessing.environments.descriptions import Descriptions
from fieldcast.preprocessing.kinship_merging import merge_kinships
from fieldcast.preprocessing.marker_positions import locate_markers
from fieldcast.preprocessing.panels.layout import GenotypeFiles, list_files
from fieldcast.preprocessing.panels.new_lines import GenotypeBatch
from fieldcast.preprocessing.pedigrees import Parentage
from fieldcast.reporting.hybrids import create_combining_ability_section, summarise_hybrid_accuracy
from fieldcast.reporting.marker_effects import create_marker_effect_sections
from fieldcast.reporting.predict import create_predict_report
from fieldcast.reporting.records import Record, create_run, render_page_and_record
from fieldcast.reporting.traits import create_trait_correlation_section
from fieldcast.reporting.workbook import create_workbook
from fieldcast.selection.breeding_values import AdditiveModel, add_breeding_values, tabulate_marker_effects
from fieldcast.selection.combining_ability import add_hybrid_parents
from fieldcast.selection.criteria import resolve_criteria
from fieldcast.selection.gain import compute_expected_gains, compute_genetic_trend
from fieldcast.selection.priority import order_traits
from fieldcast.selection.ranking import rank_candidates
from fieldcast.selection.selection import select_lines
from fieldcast.solvers.threads import limit_threads_for_size

FITTED_TABLES = ("heritability", "genetic_correlations", "similar_environments", "stability", "variance_components")
# Memory limit: a workbook takes about 4 kB for each row. With more candidates, it has the first lines of each trait.
MAX_WORKBOOK_CANDIDATES, MAX_WORKBOOK_LINES = 60_000, 20_000


@dataclass(frozen=True, eq=False)
class TrainingPlan:
    """The model and the traits to train, and the folds that estimate their accuracy."""

    model_name: str
    traits: list[str]
    cross_validation: CrossValidationPlan


def plan_training(
    dataset: BreedingDataset,
    named_traits: Sequence[str],
    model_names: Sequence[str],
    options: PredictOptions,
    seed: int,
) -> TrainingPlan:
    """Choose the model and the traits, check the memory, and plan the cross-validation."""
    traits, names = order_traits(dataset, named_traits), select_models(model_names, ["Auto"], dataset.population)
    if len(names) > 1:
        raise InputError(f"predict trains and saves one model, and {len(names)} are named. Name one, or none for Auto.")
    fit_bytes = max(
        MODELS[names[0]].estimate_bytes(dataset.population, observations.observed_mask, choose_draw_count(observations))
        for observations in map(dataset.observations_by_trait.__getitem__, traits)
    )
    result_bytes = memory.PREDICTION_ROW_BYTES * len(dataset.population) * len(dataset.environments) * len(traits)
    required_bytes = memory.estimate_resident_bytes(dataset) + fit_bytes + result_bytes
    memory.check_memory(required_bytes, "predict", "Name fewer traits, or give fewer lines or markers.")
    return TrainingPlan(
        names[0], traits, accuracy.plan_accuracy(dataset, traits, names[0], seed, options.new_environments)
    )


def check_criteria(dataset: BreedingDataset, plan: TrainingPlan, options: PredictOptions) -> PredictOptions:
    """Validate the selection criteria against `dataset`, before any fit."""
    if known := set(options.new_environments) & set(dataset.environments.index):
        raise InputError(f"predict.new_environments names {min(known)!r}, which has data. Leave it out.")
    has_data = {trait: dataset.observations_by_trait[trait].response_has_data for trait in plan.traits}
    return resolve_criteria(options, has_data, dataset.population.select(), dataset.environments)


def cross_validate_model(
    dataset: BreedingDataset,
    kinship: np.ndarray,
    plan: TrainingPlan,
    checkpoint_directory: Path,
    jobs: int | None,
    dask: DaskOptions,
) -> pd.DataFrame:
    """Return each trait's accuracy on held-out lines or families."""
    folds = plan.cross_validation
    if not folds.batches:
        return pd.DataFrame(columns=accuracy.COLUMNS)
    results = run_batches(
        BatchRunner(attach_dense_kinship(dataset, kinship), folds), jobs, dask.scheduler, checkpoint_directory
    )
    predictions = collect_results(dataset, folds.tasks, [results])["predictions"]
    return accuracy.summarise_accuracy(predictions, count_tested_parents(dataset, folds))


def train_final_model(
    dataset: BreedingDataset,
    kinship: np.ndarray,
    plan: TrainingPlan,
    scores: pd.DataFrame,
    directions: Directions,
    criteria: PredictOptions,
    seed: int,
) -> tuple[ModelArtifact, Candidates]:
    """Train on all values. Return the model, and every line as a candidate."""
    model = train_model(
        plan.model_name, attach_dense_kinship(dataset, kinship), plan.traits, criteria.new_environments, seed
    )
    directions = infer_directions(plan.traits, directions, criteria.weighted_traits)
    return replace(model, accuracy=scores, directions=directions), select_candidates(dataset, plan.traits)


def configure_saved_model(
    model: ModelArtifact | None,
    named_traits: Sequence[str],
    model_names: Sequence[str],
    higher_is_better: Sequence[str],
    lower_is_better: Sequence[str],
    options: PredictOptions,
    descriptions: Descriptions | None = None,
) -> ModelArtifact:
    """Restrict `model` to `named_traits`, and add the listed directions and the new environments to its own."""
    if model is None:
        raise InputError("There is no saved model. Name its directory with --from-model DIR.")
    if set(model_names) - {model.name}:
        raise InputError(
            "--from-model does not refit, so it takes no other model. Leave it out, or train without --from-model."
        )
    model = add_new_environments(
        model, options.new_environments, descriptions.table if descriptions else pd.DataFrame()
    )
    traits = list(match_trait_names("traits", named_traits, model.fits).values() or model.fits)
    listed = model.directions | parse_directions(higher_is_better, lower_is_better, model.fits)
    weighted = match_trait_names("predict.weights", options.weighted_traits, traits).values()
    fits = {trait: model.fits[trait] for trait in traits}
    return replace(model, fits=fits, directions=infer_directions(traits, listed, weighted))


def match_new_lines(
    model: ModelArtifact,
    genotypes: GenotypeFiles,
    kinships: list[Kinship],
    parentage: Parentage,
    synonyms: dict[str, str],
    qc: QcOptions,
    options: PredictOptions,
) -> tuple[Candidates, PredictOptions]:
    """Match the lines of `genotypes`, `kinships` and `parentage` to a saved `model`, and validate the criteria."""
    kinships = merge_kinships(kinships, synonyms)[0]
    if len(kinships) > 1:
        raise InputError(
            "A saved model takes one kinship, which holds the training lines and the new ones. With several, run "
            "predict again with all of them and the phenotypes."
        )
    needs_kinship = isinstance(get_genotyped_relationship(model.reference), PrecomputedRelationship)
    batch = GenotypeBatch(list_files(genotypes), synonyms) if genotypes else None
    new = kinships[0] if kinships and (needs_kinship or batch is None) else batch
    if new is None and not parentage.tables:
        option = "--kinship" if needs_kinship else "--genotypes" if model.reference.markers else "--pedigree"
        raise InputError(f"Give the lines to predict with {option} FILE.")
    candidates = model.create_candidates(
        new, qc.max_missing, [*options.checks, *options.candidates], parentage, synonyms
    )
    has_data = {trait: fit.response_has_data for trait, fit in model.fits.items()}
    return candidates, resolve_criteria(options, has_data, candidates.lines, model.environments)


def predict_lines(model: ModelArtifact, candidates: Candidates) -> pd.DataFrame:
    """Predict every candidate in every environment."""
    return model.predict(candidates)


def estimate_additive_effects(
    model: ModelArtifact, candidates: Candidates, criteria: PredictOptions, genetic_map: GeneticMap | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the candidates' breeding values, and the marker effects."""
    additive, markers = AdditiveModel(model, criteria), model.reference.markers
    positions = locate_markers(markers.table, genetic_map) if markers else pd.DataFrame()
    with limit_threads_for_size(len(model.reference)):
        return additive.compute_breeding_values(candidates), tabulate_marker_effects(
            additive.estimate_marker_effects(), positions
        )


def rank_and_select(
    model: ModelArtifact, candidates: Candidates, breeding_values: pd.DataFrame, criteria: PredictOptions, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame, bytes]:
    """Return the ranking, the selection, and a workbook of both."""
    ranking = add_breeding_values(rank_candidates(model, candidates, criteria, seed), breeding_values)
    ranking = add_hybrid_parents(ranking, model, candidates)
    selection = select_lines(ranking, criteria, model.directions)
    sheets = {"selection": selection, "ranking": ranking}
    if len(candidates.lines) > MAX_WORKBOOK_CANDIDATES:
        limit = MAX_WORKBOOK_LINES
        sheets = {f"{name}, first {limit}": table.groupby("trait").head(limit) for name, table in sheets.items()}
    return ranking, selection, create_workbook(sheets)


def estimate_gains(
    model: ModelArtifact,
    criteria: PredictOptions,
    predictions: pd.DataFrame,
    ranking: pd.DataFrame,
    selection: pd.DataFrame,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the expected gain of the selection in each trait, and the genetic trend over years."""
    trend = compute_genetic_trend(predictions, model.environments["year"], criteria.checks)
    return compute_expected_gains(ranking, selection), trend


def compute_diagnostics(model: ModelArtifact, candidates: Candidates) -> Tables:
    """Return the tables that show how far the predictions can be trusted."""
    population = candidates.lines.population
    families = compute_family_distances(
        population, model.reference.select(), candidates.cache, exclude_own_family=False
    )
    tested_counts = model.lines.groupby("family")["tested"].sum().reindex(families["family"], fill_value=0)
    fitted = concatenate_by_name(
        (name, table.assign(trait=trait, model=model.name)[["trait", "model", *table]])
        for trait, fit in model.fits.items()
        for name, table in fit.summary.tables.items()
    )
    return select_tables(fitted, FITTED_TABLES) | {
        "trait_correlations": model.trait_correlations,
        "accuracy": model.accuracy[model.accuracy["trait"].isin(model.fits)],
        "families": families.assign(tested_lines=tested_counts.to_numpy()),
        "dropped_lines": candidates.dropped,
    }


def report_candidates(
    model: ModelArtifact,
    candidates: Candidates,
    criteria: PredictOptions,
    provenance: Record,
    notices: Sequence[str] = (),
    **tables: pd.DataFrame,
) -> tuple[str, Record]:
    """Return the page and the record, with one child run for each trait."""
    scores = tables["accuracy"].set_index("trait").select_dtypes("number").to_dict("index")
    runs = [
        create_run(
            {"trait": trait, "model": model.name},
            scores.get(trait, {}) | fit.summary.parameters | {"converged": float(fit.summary.converged)},
        )
        for trait, fit in model.fits.items()
    ]
    report = create_predict_report(model, tables, candidates.counts, criteria, notices)
    report.summary_lines.extend(summarise_hybrid_accuracy(tables["accuracy"]))
    report.sections.append(create_trait_correlation_section(tables["trait_correlations"]))
    report.sections.append(create_combining_ability_section(tables["combining_ability"]))
    report.sections.extend(create_marker_effect_sections(tables["marker_effects"]))
    page, record = render_page_and_record(report, provenance, runs)
    return page, record | {"matching": candidates.counts}
