"""The report on a trial plan."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fieldcast.reporting.field_map import MAX_FIELD_MAPS, plot_field_maps
from fieldcast.reporting.page import Report, Section, format_count
from fieldcast.reporting.plots import (
    COLOURS,
    GREY,
    MAX_POINTS,
    add_legend,
    create_panels,
    encode_figure,
    format_label,
    get_series_style,
    plot_line_by_environment,
)
from fieldcast.reporting.tables import choose_decimals, format_number
from fieldcast.trial_design.constraints import DesignProblem
from fieldcast.trial_design.selection_gain import SelectionObjective

_METHOD_LABELS = {"optimised": "optimised", "incomplete_block": "incomplete-block", "random": "random"}
# A convention: a trial that raises the gain by less than this fraction is hardly worth its plots.
_MIN_RELEVANT_GAIN_FRACTION = 0.02


def create_design_report(
    problem: DesignProblem,
    objective: SelectionObjective | None,
    book: pd.DataFrame,
    budgets: pd.DataFrame,
    description: str,
) -> Report:
    """Create the report.

    Args:
        problem: The candidates and the settings.
        objective: The selection that was planned for, if any.
        book: The field book.
        budgets: As in `Plans`.
        description: The data that the plan is based on.
    """
    fields = book.groupby("environment").agg(
        lines=("line", "nunique"),
        plots=("plot", "size"),
        check_plots=("check", "sum"),
        rows=("row", "max"),
        columns=("column", "max"),
    )
    grid = book.pivot_table("plot", "environment", "line", "count", fill_value=0)
    lines = _tabulate_lines(problem, objective, book)
    by_budget = budgets.pivot(index="plots", columns="method", values="expected_gain" if objective else "reliability")
    by_budget = by_budget[list(_METHOD_LABELS)].reset_index()
    budget_note = "The dashed line is your budget. Budgets that the constraints rule out are not shown."
    map_note = "Row 1 is at the top. Checks are orange, further plots of a line are green, and borders mark blocks."
    if len(fields) > MAX_FIELD_MAPS:
        map_note += f" The first {MAX_FIELD_MAPS} of {len(fields)} fields are shown."
    sections = [
        Section(
            "The plan",
            "A line is planted where its cell is blue. Darker cells have more plots.",
            plot_line_by_environment(grid, book.groupby("line")["family"].first()[grid.columns].to_numpy(object)),
            fields.reset_index(),
        ),
        Section(
            "Expected gain against budget" if objective else "Reliability against budget",
            (
                f"How much better than the candidates' average the best {objective.selection_count} are expected to "
                f"be in future seasons, if they are selected after the harvest. The grey line is the gain without a "
                f"trial. {budget_note}"
                if objective
                else f"Expected from the planned plots alone, over all candidates, planted or not. {budget_note}"
            ),
            _plot_budgets(budgets, objective),
            by_budget,
        ),
    ]
    if objective:
        note = (
            "One point for each candidate. Plots go to lines that may fall on either side of the dashed line, which "
            "marks the last line that would be selected today. Spare plots go to the leaders."
        )
        sections.append(Section("Plots against the current ranking", note, _plot_allocation(lines, objective)))
    sections += [
        Section("Field maps", map_note, plot_field_maps(book)),
        Section("Where each line goes", table=lines[lines["plots"] > 0], is_long=True),
    ]
    summary_lines = [
        _describe_planting(problem, book),
        *_describe_scores(budgets, problem.options.method, objective),
        description,
    ]
    return Report("What to plant", summary_lines, sections, by_budget)


def _tabulate_lines(problem: DesignProblem, objective: SelectionObjective | None, book: pd.DataFrame) -> pd.DataFrame:
    names = problem.lines.names
    sites = book.drop_duplicates(["line", "environment"]).groupby("line")["environment"]
    table = pd.DataFrame({"line": names, "family": problem.lines.families})
    if objective:
        merits = pd.Series(objective.posterior.means).where(objective.is_eligible)
        table.insert(0, "rank", merits.rank(method="first", ascending=False).astype("Int64"))
        table["sd"] = np.sqrt(objective.posterior.variances)
    table["plots"] = book["line"].value_counts().reindex(names, fill_value=0).array
    table["sites"] = sites.size().reindex(names, fill_value=0).array
    table["environments"] = sites.agg(", ".join).reindex(names).array
    return table.sort_values("rank" if objective else "line")


def _describe_planting(problem: DesignProblem, book: pd.DataFrame) -> str:
    planted_count = book.loc[~book["check"], "line"].nunique()
    quantity = "all" if planted_count == problem.candidate_count else f"{planted_count:,} of the"
    checks = f" and {format_count(problem.check_count, 'check')}" if problem.check_count else ""
    return (
        f"Plant {quantity} {problem.candidate_count:,} candidates{checks}, in {len(book):,} plots at "
        f"{format_count(len(problem.environments), 'site')} in {book['year'].iloc[0]}. The plots are listed in "
        "field_book.csv and plan.xlsx."
    )


def _describe_scores(budgets: pd.DataFrame, method: str, objective: SelectionObjective | None) -> list[str]:
    scores = budgets[budgets["requested"]].set_index("method")["expected_gain" if objective else "reliability"]
    decimals = max(choose_decimals(scores) - 1, 0) if objective else 2
    score = format_number(scores[method], decimals)
    if objective:
        result = (
            f"After this {_METHOD_LABELS[method]} plan, the best {objective.selection_count} by {objective.name} "
            f"should be better than the candidates' average by {score}, against "
            f"{format_number(objective.compute_current_gain(), decimals)} if they were selected today."
        )
    else:
        result = (
            f"This {_METHOD_LABELS[method]} plan should predict the candidates' means over the sites with a "
            f"reliability of {score}."
        )
    others = [
        f"the {_METHOD_LABELS[name]} plan gives {format_number(value, decimals)}"
        for name, value in scores.drop(method).items()
    ]
    sentences = [f"{result} With the same plots, {' and '.join(others)}."]
    if objective and scores.max() < (1 + _MIN_RELEVANT_GAIN_FRACTION) * objective.compute_current_gain():
        sentences.append("So this trial would hardly change the selection: the candidates are already well known.")
    return sentences


@encode_figure
def _plot_budgets(budgets: pd.DataFrame, objective: SelectionObjective | None) -> Figure:
    figure, (axes,) = create_panels([""], right=1.8, width=8, left=0.8)
    axes.axvline(budgets.loc[budgets["requested"], "plots"].iloc[0], color=GREY, linestyle="--", linewidth=1)
    handles = []
    for index, method in enumerate(_METHOD_LABELS):
        rows = budgets[budgets["method"] == method]
        scores = rows["expected_gain" if objective else "reliability"]
        handles += axes.plot(rows["plots"], scores, zorder=5 - index, markersize=5, **get_series_style(index))
    if objective:
        current_gain = objective.compute_current_gain()
        axes.axhline(current_gain, color=GREY, linewidth=1)
        # A narrower axis would make a negligible gain look large.
        axes.update_datalim([(budgets["plots"].min(), current_gain * (1 + _MIN_RELEVANT_GAIN_FRACTION))])
        axes.autoscale_view()
    axes.set_ylabel(f"gain in {format_label(objective.name)}" if objective else "expected reliability")
    axes.set_xlabel("plots over all sites")
    add_legend(figure, handles, _METHOD_LABELS.values())
    return figure


@encode_figure
def _plot_allocation(lines: pd.DataFrame, objective: SelectionObjective) -> Figure:
    ranked = lines.dropna(subset="rank").head(MAX_POINTS)
    figure, (axes,) = create_panels([""], height=1.8, width=8, right=1.8, left=0.8)
    axes.plot(ranked["rank"].to_numpy(int), ranked["plots"], "o", color=COLOURS[0], markersize=3.5, alpha=0.7)
    axes.axvline(objective.selection_count + 0.5, color=GREY, linestyle="--", linewidth=1)
    axes.set(xlabel=f"current rank by {format_label(objective.name)}", ylabel="plots")
    axes.locator_params("y", integer=True)
    return figure
