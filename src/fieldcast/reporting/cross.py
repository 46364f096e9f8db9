"""The report on the predicted crosses and the mating plan."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fieldcast.arrays import subsample_evenly
from fieldcast.config.cross import CrossOptions
from fieldcast.crossing.parents import CandidateCrosses
from fieldcast.reporting.page import Report, Section, format_count
from fieldcast.reporting.plots import COLOURS, GREY, MAX_POINTS, create_panels, encode_figure, format_label
from fieldcast.reporting.tables import choose_decimals, format_number

_PROGENY_NAMES = {"dh": "doubled haploids", "ril": "recombinant inbred lines", "f1": "F1 progeny"}
_LISTED_CROSSES_PER_TRAIT = 200


def create_cross_report(
    candidates: CandidateCrosses,
    crosses: pd.DataFrame,
    plan: pd.DataFrame,
    frontier: pd.DataFrame,
    assumptions: list[str],
    options: CrossOptions,
) -> Report:
    """Create the report.

    Args:
        candidates: The candidate crosses.
        crosses: From `predict_crosses`.
        plan: The chosen crosses. It is empty if no trait has a direction.
        frontier: From `choose_crosses`.
        assumptions: Sentences on the linkage, for the summary.
        options: The settings.
    """
    summary = [
        f"Predicted {len(candidates.female_indices):,} candidate crosses of "
        f"{format_count(len(candidates.parents), 'parent')}, for "
        f"{_PROGENY_NAMES[candidates.progeny]}. Usefulness is the expected mean of the best "
        f"{options.selected_fraction:.0%} of a cross's progeny.",
        *_summarise_plan(crosses, plan, frontier, options),
        "A cross's mean is predicted far better than its SD. Choose crosses by their means and their diversity, and "
        "let the SD decide only between crosses with similar means.",
        *candidates.notices,
        *assumptions,
    ]
    sections = []
    if len(plan):
        trait = plan["trait"].iloc[0]
        sections += [
            Section("The mating plan", "Coancestry is that of the two parents.", table=plan),
            Section(
                "Gain against diversity",
                "Each point is a plan of the same size, and the orange one is chosen. A lower coancestry keeps more "
                "variation for later cycles. To choose another plan, set cross.max_coancestry to its coancestry.",
                _plot_frontier(frontier, trait),
                frontier,
            ),
            Section(
                "Mean against SD",
                "A sample of the candidates, with the plan in orange.",
                _plot_crosses(crosses[crosses["trait"] == trait], plan),
            ),
        ]
    text = (
        f"The first {_LISTED_CROSSES_PER_TRAIT} for each trait; crosses.csv has all. SD is that of the progeny's "
        "predicted breeding values, and SD total adds their uncertainty, so it estimates the SD of their true "
        "breeding values."
    )
    sections.append(
        Section("Predicted crosses", text, table=crosses.groupby("trait").head(_LISTED_CROSSES_PER_TRAIT), is_long=True)
    )
    return Report(
        "Which crosses to make",
        summary,
        sections,
        plan[["trait", "female", "male", "mean", "sd", "usefulness"]].head(10),
    )


def _summarise_plan(
    crosses: pd.DataFrame, plan: pd.DataFrame, frontier: pd.DataFrame, options: CrossOptions
) -> list[str]:
    if plan.empty:
        trait = crosses["trait"].iloc[0]
        return [
            f"There is no mating plan, since no trait has a direction. Give --set higher_is_better={trait} or --set "
            f"lower_is_better={trait}."
        ]
    trait, chosen = plan["trait"].iloc[0], frontier[frontier["chosen"]].iloc[0]
    decimals, candidate_mean = (
        choose_decimals(plan["usefulness"]),
        crosses.loc[crosses["trait"] == trait, "mean"].mean(),
    )
    usefulness, mean = (format_number(value, decimals) for value in (chosen["usefulness"], candidate_mean))
    lines = [
        f"The plan has {len(plan)} cross{'es' * (len(plan) > 1)} of {format_count(int(chosen['parents']), 'parent')}, "
        f"chosen for {trait}: see "
        f"mating_plan.csv or crosses.xlsx. Its usefulness is {usefulness}, against a mean of {mean} over all "
        f"candidates, and its parents' coancestry is {chosen['coancestry']:.3f}."
    ]
    if options.max_coancestry is None and len(frontier) > 1:
        lines.append(
            f"Coancestry is not limited. cross.max_coancestry can lower it to {frontier['coancestry'].min():.3f}; the "
            "report shows the cost."
        )
    return lines


@encode_figure
def _plot_frontier(frontier: pd.DataFrame, trait: str) -> Figure:
    figure, (axes,) = create_panels([""], left=0.9, width=7)
    axes.plot(frontier["coancestry"], frontier["usefulness"], "o-", color=COLOURS[0], markersize=4)
    chosen = frontier[frontier["chosen"]]
    axes.plot(chosen["coancestry"], chosen["usefulness"], "s", color=COLOURS[1], markersize=8)
    axes.set(xlabel="coancestry of the plan's parents", ylabel=f"usefulness: {format_label(trait)}")
    return figure


@encode_figure
def _plot_crosses(crosses: pd.DataFrame, plan: pd.DataFrame) -> Figure:
    figure, (axes,) = create_panels([format_label(plan["trait"].iloc[0])], left=0.9, width=7)
    sample = crosses.take(subsample_evenly(np.arange(len(crosses)), MAX_POINTS))
    axes.plot(sample["mean"], sample["sd"], ".", color=GREY, alpha=0.5)
    axes.plot(plan["mean"], plan["sd"], "s", color=COLOURS[1], markersize=5)
    axes.set(xlabel="progeny mean", ylabel="progeny SD")
    return figure
