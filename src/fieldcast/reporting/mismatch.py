"""The report of the mismatch study."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fieldcast.arrays import subsample_evenly
from fieldcast.covariance.distance import DISTANCE_SCALE
from fieldcast.evaluation.summary import average_scores
from fieldcast.models.registry import get_unweighted_model_name
from fieldcast.reporting.environments import create_environment_sections
from fieldcast.reporting.page import Report, Section
from fieldcast.reporting.plots import (
    COLOURS,
    GREY,
    MAX_PANELS,
    MAX_POINTS,
    create_panels,
    encode_figure,
    format_label,
    label_points,
)

# Layout: more labels than this do not fit in a panel.
_MAX_LABELLED_FAMILIES = 40


def create_mismatch_report(tables: dict[str, pd.DataFrame], is_auto_multi_environment: bool) -> Report:
    """Create the report.

    Args:
        tables: The study's results and scores, by name.
        is_auto_multi_environment: Whether `Auto` trained on all environments at once.
    """
    summary, metrics = tables["summary"], tables["metrics"]
    scores = average_scores(summary, ["trait", "model"])
    best_models = scores.loc[scores.groupby("trait", sort=False)["cor"].idxmax()].set_index("trait")["model"]
    summary_lines = [
        _summarise_trait(trait, subset.set_index("model"), best_models[trait])
        for trait, subset in scores.groupby("trait", sort=False)
    ]
    if is_auto_multi_environment and (scores["model"] == "Auto").any() and metrics["environment"].nunique() > 1:
        summary_lines.append(
            "The held-out family is hidden in every environment. The paper's models train on one environment at "
            "a time, while Auto sees the other families in all of them."
        )
    best_models = best_models.iloc[:MAX_PANELS]
    gains = summary[(summary["metric"] == "nrmse_sd") & summary["gain_over_twin_percent"].notna()]
    sections = [
        Section(
            "Ranking accuracy and error",
            "Means over held-out families and environments, with standard errors. The correlation says whether the "
            "ranking within a family holds; Mean gives every line the training mean, and so scores 0. The error "
            "(NRMSE) is mostly the miss on the family's mean. Orange models weight the markers.",
            _plot_scores(summary, list(best_models.index)),
            scores,
        ),
        Section(
            "The paper's gain from weighting",
            "How much lower the error is than without weights. Shrinking towards the mean also lowers it, so "
            "read this beside the correlation.",
            table=gains[["trait", "model", "twin", "gain_over_twin_percent"]],
        ),
        Section(
            "Accuracy against distance from training",
            f"One point for each family. {DISTANCE_SCALE}",
            _plot_accuracy_by_distance(metrics, tables["families"], best_models),
        ),
        Section(
            "Observed against predicted",
            "Both as deviations from their environment's mean. On the grey line, they are equal.",
            _plot_observed_by_predicted(tables["predictions"], best_models),
        ),
    ]
    if len(tables["marker_weights"]):
        text = "Mean |β| over splits: the markers that tell a family from the rest. Only these enter the weighted fits."
        sections.append(Section("The discriminator's weights", text, _plot_marker_weights(tables["marker_weights"])))
    sections += create_environment_sections(tables["heritability"], tables["genetic_correlations"])
    sections.append(Section("Skipped", table=tables["skipped"]))
    summary_table = scores[scores.columns.intersection(["trait", "model", "cor", "nrmse_sd", "nrmse_mean"])]
    return Report("Predicting a family that was never in the field", summary_lines, sections, summary_table)


def _summarise_trait(trait: str, scores: pd.DataFrame, best_model: str) -> str:
    best_scores = scores.loc[best_model]
    if best_scores["cor"] <= 0:
        return f"{trait}: no model ranks the lines of a new family better than chance."
    return (
        f"{trait}: {best_model} ranks the lines of a new family best, with a correlation of "
        f"{best_scores['cor']:.2f}. Its top fifth holds {best_scores['pm_20']:.0f}% of the observed top fifth, against "
        f"{scores.loc['Mean', 'pm_20']:.0f}% by chance. "
        f"Its error is {best_scores['nrmse_sd']:.2f} SDs, against "
        f"{scores.loc['Mean', 'nrmse_sd']:.2f} for guessing the training mean."
    )


@encode_figure
def _plot_scores(summary: pd.DataFrame, traits: list[str]) -> Figure:
    notes = {"cor": "correlation, higher is better", "nrmse_sd": "error in SDs, lower is better"}
    panel_keys = [(trait, metric) for trait in traits for metric in notes]
    titles = [f"{format_label(trait, 16)}: {notes[metric]}" for trait, metric in panel_keys]
    figure, all_axes = create_panels(titles, height=0.22 * summary["model"].nunique() + 0.3, left=1.2, bottom=0.3)
    for (trait, metric), axes in zip(panel_keys, all_axes, strict=True):
        subset = summary[(summary["trait"] == trait) & (summary["metric"] == metric)]
        colours = [
            GREY if name == "Mean" else COLOURS[2 if name == "Auto" else bool(get_unweighted_model_name(name))]
            for name in subset["model"]
        ]
        axes.barh(
            np.arange(len(subset)),
            subset["mean"],
            xerr=subset["se"].fillna(0),
            color=colours,
            tick_label=subset["model"],
        )
        axes.axvline(subset.loc[subset["model"] == "Mean", "mean"].sum(), color=GREY, linestyle="--", linewidth=1)
        axes.invert_yaxis()
        axes.locator_params("x", nbins=6)
    return figure


@encode_figure
def _plot_accuracy_by_distance(metrics: pd.DataFrame, families: pd.DataFrame, best_models: pd.Series) -> Figure:
    figure, all_axes = create_panels(f"{format_label(trait)}: {model}" for trait, model in best_models.items())
    for (trait, model), axes in zip(best_models.items(), all_axes, strict=True):
        subset = metrics[(metrics["trait"] == trait) & (metrics["model"] == model)].groupby("family")["cor"].mean()
        distance = families.set_index("family")["distance"].reindex(subset.index)
        axes.plot(distance, subset, "o", color=COLOURS[0])
        axes.axhline(0, color=GREY, linewidth=1)
        axes.set(xlabel="distance from training", ylabel="correlation")
        axes.margins(0.1)
        label_points(axes, pd.concat([distance, subset], axis="columns").head(_MAX_LABELLED_FAMILIES))
    return figure


@encode_figure
def _plot_observed_by_predicted(predictions: pd.DataFrame, best_models: pd.Series) -> Figure:
    figure, all_axes = create_panels(f"{format_label(trait)}: {model}" for trait, model in best_models.items())
    for (trait, model), axes in zip(best_models.items(), all_axes, strict=True):
        subset = predictions[(predictions["trait"] == trait) & (predictions["model"] == model)]
        values = subset[["predicted", "observed"]].sub(
            subset.groupby("environment")["observed"].transform("mean"), axis=0
        )
        axes.plot(
            *values.iloc[subsample_evenly(np.arange(len(subset)), MAX_POINTS)].to_numpy().T,
            ".",
            color=COLOURS[0],
            alpha=0.4,
        )
        axes.axline((0, 0), slope=1, color=GREY, linewidth=1)
        axes.set(xlabel="predicted", ylabel="observed")
    return figure


@encode_figure
def _plot_marker_weights(weights: pd.DataFrame) -> Figure:
    subset = weights[weights["model"] == weights["model"].iloc[0]]
    fit_count = subset.groupby(["trait", "environment", "held_out"]).ngroups
    means = (subset.groupby("file_order")["weight"].sum() / fit_count).nlargest(MAX_POINTS)
    figure, (axes,) = create_panels([subset["model"].iloc[0]], height=2)
    separators = np.full(len(means), np.nan)
    axes.plot(
        np.repeat(means.index, 3),
        np.column_stack([0 * means, means, separators]).ravel(),
        color=COLOURS[0],
        linewidth=1,
    )
    axes.set(xlabel="markers, in the order of the file", ylabel="mean |β|")
    return figure
