"""The report of the sparse-testing study."""

import pandas as pd
from matplotlib.figure import Figure

from fieldcast.evaluation.differences import compare_fractions, compare_models
from fieldcast.evaluation.sparse_testing import SOURCE_PREFIX
from fieldcast.evaluation.summary import average_scores
from fieldcast.reporting.environments import create_environment_sections
from fieldcast.reporting.page import Report, Section, format_names
from fieldcast.reporting.plots import (
    COLOURS,
    GREY,
    MAX_PANELS,
    add_legend,
    create_panels,
    encode_figure,
    format_label,
    get_label_margin,
    get_series_style,
)
from fieldcast.reporting.tables import format_heading

# A convention: a smaller difference in `cor` would change no decision.
_MIN_RELEVANT_DIFFERENCE = 0.01
_PLOTTED_METRICS = ("cor", "pm_10", "pm_20")
_SCHEME_DESCRIPTIONS = {
    "target": "The same lines are hidden in every target environment, and each line's mean there is scored.",
    "cv2": "Random cells of the target are hidden, and scored within environments.",
    "cv1": "Whole lines are hidden everywhere, and scored within environments.",
    "cv0": "Each target environment is hidden in turn. Its mean is unknown, which inflates NRMSE.",
    "forward": "Each year is predicted from the years before it, and deviations within environments are scored.",
}


def create_sparse_testing_report(tables: dict[str, pd.DataFrame]) -> Report:
    """Create the report from the study's result and score `tables`, by name."""
    summary = tables["summary"][~tables["summary"]["model"].str.startswith(SOURCE_PREFIX)]
    accuracy, enrichment = summary[summary["metric"] == "cor"], tables["enrichment"]
    metrics = tables["metrics"].groupby("trait")
    summary_lines = [
        _summarise_trait(trait, subset, metrics.get_group(trait))
        for trait, subset in accuracy.groupby("trait", sort=False)
    ]
    summary_lines += [_summarise_sources(trait, subset) for trait, subset in enrichment.groupby("trait", sort=False)]
    gains = accuracy[accuracy["model"] != "GBLUP"].dropna(subset="difference")
    sections = [
        Section(
            "Accuracy against test fraction",
            f"{_SCHEME_DESCRIPTIONS[summary['scheme'].iloc[0]]} The test fraction is the share left unplanted. "
            "GBLUP trains on the target alone. GBLUP_Ad and Auto add the other regions and earlier years. Bars are "
            "standard errors over partitions, averaged over the targets.",
            _plot_scores_by_fraction(summary),
            average_scores(summary, ["trait", "target", "test_fraction", "model"]),
        ),
        *_create_year_sections(tables["metrics"]),
        Section(
            "The gain over the target alone",
            "Against GBLUP: the difference in correlation, and the paper's relative efficiency in percent, which "
            "means nothing where GBLUP is near 0.",
            table=gains[["trait", "target", "test_fraction", "model", "difference", "gain_percent"]],
        ),
    ]
    if len(enrichment):
        text = "The gain in correlation from each source alone, with 95% intervals from a paired bootstrap over lines."
        sections.append(Section("Which other trials help", text, _plot_source_gains(enrichment), enrichment))
    elif len(gains):
        text = "To try each other region and year alone, run again with --set sparse_testing.compare_sources=true."
        sections.append(Section("Which other trials help", text))
    sections += create_environment_sections(tables["heritability"], tables["genetic_correlations"])
    sections += [
        Section(
            "Variance components",
            "Posterior means and 90% intervals, with nothing hidden.",
            table=tables["variance_components"],
        ),
        Section("Skipped", table=tables["skipped"]),
    ]
    scores = average_scores(summary, ["trait", "model"])
    return Report(
        "How few lines to plant",
        summary_lines,
        sections,
        scores[scores.columns.intersection(["trait", "model", "cor", "pm_10", "pm_20"])],
    )


def _create_year_sections(metrics: pd.DataFrame) -> list[Section]:
    by_year = metrics[metrics["scheme"] == "forward"].rename(columns={"split": "year"})
    columns = ["trait", "target", "year", "model", "cor", "pm_10", "coverage"]
    return [Section("Each predicted year", table=by_year[columns].sort_values(columns[:3], kind="stable"))]


def _summarise_trait(trait: str, accuracy: pd.DataFrame, metrics: pd.DataFrame) -> str:
    means = accuracy.groupby("model")["mean"].mean().sort_values(ascending=False)
    best = means.index[0]
    if means[best] <= 0:
        return f"{trait}: no model predicts the hidden lines better than chance."
    text = f"{trait}: {best} predicts what was not planted with a mean correlation of {means[best]:.2f}"
    if len(means) > 1:
        gain, margin = compare_models(metrics, best, means.index[1])
        relation = "clearly above" if gain > max(margin, _MIN_RELEVANT_DIFFERENCE) else "not clearly above"
        text += f", {relation} {means.index[1]} ({means.iloc[1]:z.2f})"
    sentences = [f"{text}.", _describe_fractions(_select_comparable_targets(accuracy[accuracy["model"] == best]))]
    if {"GBLUP", "GBLUP_Ad"} <= set(means.index):
        gain, margin = compare_models(metrics, "GBLUP_Ad", "GBLUP")
        if abs(gain) > max(margin, _MIN_RELEVANT_DIFFERENCE):
            verb = "raises" if gain > 0 else "lowers"
            sentences.append(f"Adding the other trials {verb} GBLUP's correlation by {abs(gain):.2f} (± {margin:.2f}).")
        elif pd.notna(gain):
            sentences.append(
                f"Adding the other trials changes GBLUP's correlation by {gain:+z.2f}, which is too little to rely on"
                + ("." if pd.isna(margin) else f" (± {margin:.2f}).")
            )
    return " ".join(filter(None, sentences))


def _describe_fractions(accuracy: pd.DataFrame) -> str:
    if accuracy["test_fraction"].nunique() < 2:
        return ""
    table = compare_fractions(accuracy)
    (smallest, first), (largest, last) = table.iloc[[0, -1]].iterrows()
    text = (
        f"It is {first['mean']:z.2f} with {1 - smallest:.0%} planted, and {last['mean']:z.2f} with {1 - largest:.0%}."
    )
    if pd.isna(last["margin"]):
        return f"{text} One partition cannot tell that from noise: raise sparse_testing.partitions."
    if last["loss"] <= last["margin"]:
        return f"{text} The partitions are too noisy to show a loss (± {last['margin']:.2f})."
    unclear = table.index[table["loss"] <= table["margin"]]
    onset = table.index[table.index > unclear.max()][0]
    return (
        f"{text} The loss is clear with {1 - onset:.0%} planted or less: there it is {table.at[onset, 'loss']:.2f} "
        f"(± {table.at[onset, 'margin']:.2f})."
    )


def _select_comparable_targets(summary: pd.DataFrame) -> pd.DataFrame:
    """Keep each trait's targets that were scored at the most fractions, since small targets skip some."""
    fractions = summary.groupby(["trait", "target"])["test_fraction"].transform("nunique")
    return summary[fractions == fractions.groupby(summary["trait"]).transform("max")]


def _summarise_sources(trait: str, enrichment: pd.DataFrame) -> str:
    significant = enrichment[enrichment["verdict"].isin(["helps", "hurts"])]
    if significant.empty:
        return f"{trait}: no other trial, added alone, clearly helps or hurts."
    findings = [f"{row.source} {row.verdict} in {row.target}" for row in significant.itertuples()]
    rest = " The rest are too close to call." if len(significant) < len(enrichment) else ""
    return f"{trait}, adding one source at a time: {format_names(findings)}.{rest}"


@encode_figure
def _plot_scores_by_fraction(summary: pd.DataFrame) -> Figure:
    panel_keys = [(trait, metric) for trait in summary["trait"].unique()[:MAX_PANELS] for metric in _PLOTTED_METRICS]
    figure, all_axes = create_panels((trait for trait, _ in panel_keys), 3, height=1.9, right=1.2)
    means = (
        _select_comparable_targets(summary)
        .groupby(["trait", "metric", "model", "test_fraction"])[["mean", "se"]]
        .mean()
        .fillna(0)
        .reset_index(level=3)
    )
    models, handles = list(summary["model"].unique()), {}
    for (trait, metric), axes in zip(panel_keys, all_axes, strict=True):
        for index, model in enumerate(models):
            if (trait, metric, model) in means.index:
                subset = means.loc[[(trait, metric, model)]]
                handles[model] = axes.errorbar(
                    subset["test_fraction"], subset["mean"], subset["se"], markersize=4, **get_series_style(index)
                )
        axes.set(xlabel="share left unplanted", ylabel=format_heading(metric), xticks=summary["test_fraction"].unique())
        axes.xaxis.set_major_formatter("{x:.0%}")
        axes.locator_params("y", nbins=4)
    add_legend(figure, list(handles.values()), handles)
    return figure


@encode_figure
def _plot_source_gains(enrichment: pd.DataFrame) -> Figure:
    groups = list(enrichment.groupby(["trait", "target"], sort=False))[:MAX_PANELS]
    height = 0.2 * max(len(subset) for _, subset in groups) + 0.4
    figure, all_axes = create_panels(
        (f"{format_label(trait)} in {format_label(target)}" for (trait, target), _ in groups),
        height=height,
        left=get_label_margin(enrichment["source"]),
    )
    for (_, subset), axes in zip(groups, all_axes, strict=True):
        axes.hlines(range(len(subset)), subset["lower"], subset["upper"], color=COLOURS[0])
        axes.plot(subset["gain_in_cor"], range(len(subset)), "o", color=COLOURS[0])
        axes.axvline(0, color=GREY, linewidth=1)
        axes.set(
            yticks=range(len(subset)),
            yticklabels=[format_label(name) for name in subset["source"]],
            xlabel="gain in correlation",
        )
        axes.set_ylim(len(subset) - 0.5, -0.5)
        axes.locator_params("x", nbins=5)
    return figure
