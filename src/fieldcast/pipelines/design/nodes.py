"""Nodes that turn candidates and a budget into a field book."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fieldcast.config.design import DesignOptions
from fieldcast.config.predict import PredictOptions
from fieldcast.covariance.populations import find_pure_ancestors
from fieldcast.covariance.relationships import attach_dense_kinship
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.directions import Directions, infer_directions
from fieldcast.execution import memory
from fieldcast.io.workbook import FIELD_BOOK_SHEETS
from fieldcast.models.fitted_kernel import FittedKernelModel
from fieldcast.models.registry import require_relationships
from fieldcast.models.training import select_candidates, train_model
from fieldcast.reporting.design import create_design_report
from fieldcast.reporting.page import format_direction_settings, format_names
from fieldcast.reporting.records import Record, create_table_runs, render_page_and_record
from fieldcast.reporting.workbook import create_workbook
from fieldcast.selection.criteria import find_named_lines, resolve_criteria, restrict_criteria
from fieldcast.selection.priority import order_traits
from fieldcast.trial_design.constraints import DesignProblem, create_problem
from fieldcast.trial_design.field_book import create_field_book
from fieldcast.trial_design.objective import create_objective
from fieldcast.trial_design.plans import create_plans
from fieldcast.trial_design.reliability import DEFAULT_CORRELATION, DEFAULT_HERITABILITY, DesignCovariances
from fieldcast.trial_design.seasons import describe_past_environments, describe_sites
from fieldcast.trial_design.selection_gain import SelectionObjective

# Measured: the exchange algorithm's matrices, for each pair of candidates.
_BYTES_PER_CANDIDATE_PAIR = 20


@dataclass(frozen=True, eq=False)
class DesignModel:
    """What the earlier trials contribute to a plan.

    Attributes:
        covariances: Of the planned plots.
        objective: None if the plan maximises the reliability of the means.
        description: Sentences that say which data and which objective were used.
    """

    covariances: DesignCovariances
    objective: SelectionObjective | None
    description: str


def define_problem(
    dataset: BreedingDataset, kinship: np.ndarray, options: DesignOptions, criteria: PredictOptions
) -> tuple[DesignProblem, pd.DataFrame]:
    """Validate the candidates, sites and constraints of `options`. Also return a description of the sites."""
    require_relationships(dataset.population)
    lines = select_candidates(attach_dense_kinship(dataset, kinship), dataset.traits).lines
    if criteria.candidates and not options.candidates:
        find_named_lines("predict.candidates", criteria.candidates, lines)
        options = options.model_copy(update={"candidates": criteria.candidates})
    if not options.candidates:
        # There may be no seed of a line that is known only as a parent.
        is_ancestor = find_pure_ancestors(dataset.population, dataset.observations.line_has_data)[lines.indices]
        lines = lines[~is_ancestor | lines.names.isin(options.checks)]
    past = describe_past_environments(dataset)
    problem = create_problem(options, lines, list(past["site"]))
    required_bytes = memory.estimate_resident_bytes(dataset) + _BYTES_PER_CANDIDATE_PAIR * problem.candidate_count**2
    memory.check_memory(required_bytes, "design", "Name fewer with design.candidates.")
    return problem, describe_sites(problem.environments, past, options.year)


def fit_earlier_trials(
    dataset: BreedingDataset,
    problem: DesignProblem,
    sites: pd.DataFrame,
    named_traits: Sequence[str],
    directions: Directions,
    criteria: PredictOptions,
    seed: int,
) -> DesignModel:
    """Fit `Auto` to the first trait, and to the traits that the selection `criteria` use."""
    if not dataset.traits:
        description = (
            f"With no phenotypes, the plan assumes a heritability of {DEFAULT_HERITABILITY} for one plot and a genetic "
            f"correlation of {DEFAULT_CORRELATION} between sites, and aims to predict all candidates well."
        )
        return DesignModel(DesignCovariances.from_defaults(problem.lines, len(sites)), None, description)
    dataset, usable = replace(dataset, population=problem.lines.population), order_traits(dataset, named_traits)
    is_selection_requested = problem.options.objective == "selection"
    if is_selection_requested:
        has_data = {trait: dataset.observations_by_trait[trait].response_has_data for trait in usable}
        criteria = restrict_criteria(criteria, usable) if named_traits else criteria
        criteria = resolve_criteria(criteria, has_data, dataset.population.select(), dataset.environments)
    else:
        criteria = PredictOptions()
    directions = infer_directions(usable, directions, criteria.weighted_traits)
    ranked_traits = [trait for trait in usable if trait in criteria.weighted_traits] or usable[:1]
    first_trait = ranked_traits[0]
    is_selection = is_selection_requested and first_trait in directions

    fitted_sites = pd.Index(sites["past_environment"].mask(sites["past_environment"] == "", sites.index))
    new_environments = list(fitted_sites.union(criteria.new_environments).difference(dataset.environments.index))
    traits = list(dict.fromkeys([*ranked_traits, *criteria.thresholds])) if is_selection else [first_trait]
    model = train_model(
        "Auto", dataset, traits, new_environments, seed, draw_count=None if is_selection else 2, is_multi_trait=False
    )
    fit, columns = model.fits[first_trait], model.environments.index.get_indexer(fitted_sites)
    assert isinstance(fit, FittedKernelModel)
    covariances, objective = DesignCovariances.from_fit(fit, columns), None
    if is_selection:
        model = replace(model, directions=directions)
        objective = create_objective(dataset, problem, model, criteria, covariances.kernel)

    subject = "the lines' results for" if is_selection else "the heritabilities and the correlations between sites of"
    sentences = [f"The plan rests on {subject} {format_names(traits)} in your trials."]
    if len(dataset.traits) > len(traits) and not criteria.weighted_traits:
        sentences.append("To plan for another trait, name it with --trait.")
    if not fit.response_has_data[columns].all():
        sentences.append("Sites without results count as typical of those with.")
    if is_selection_requested and not is_selection:
        sentences.append(
            f"It aims to predict all candidates well (design.objective=mean), since {first_trait} has no direction. To "
            f"plan for selection, give {format_direction_settings(first_trait)}."
        )
    return DesignModel(covariances, objective, " ".join(sentences))


def allocate_lines(
    problem: DesignProblem, model: DesignModel, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the requested plan, the plans of all methods, and their scores for several budgets."""
    result = create_plans(problem, model.covariances, seed, model.objective)
    plan = result.plans[result.plans["method"] == problem.options.method].drop(columns="method")
    return plan, result.plans, result.budgets


def randomise_plots(
    plan: pd.DataFrame, sites: pd.DataFrame, qc: Record, named_traits: Sequence[str], options: DesignOptions, seed: int
) -> tuple[pd.DataFrame, bytes]:
    """Return the field book of `plan`, and a workbook of both with an empty column for each trait."""
    book = create_field_book(plan, sites, options, seed)
    traits = qc.get("phenotypes", {}).get("available_traits") or qc["traits"] or named_traits or ["yield"]
    form = book.reindex(columns=list(dict.fromkeys([*book, *traits])))
    return book, create_workbook(dict(zip(FIELD_BOOK_SHEETS, (form, plan), strict=True)))


def report_plan(
    problem: DesignProblem,
    model: DesignModel,
    book: pd.DataFrame,
    budgets: pd.DataFrame,
    notices: Sequence[str],
    provenance: Record,
) -> tuple[str, Record]:
    """Return the page and the record, with one child run for each method and budget."""
    report = create_design_report(problem, model.objective, book, budgets, model.description)
    runs = create_table_runs(budgets.drop(columns="requested"), ["method", "plots"])
    return render_page_and_record(replace(report, notices=notices), provenance, runs)
