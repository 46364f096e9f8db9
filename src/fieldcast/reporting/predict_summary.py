"""The sentences that summarise a ranking."""

from typing import Any

import pandas as pd

from fieldcast.config.predict import PredictOptions
from fieldcast.models.artifact import ModelArtifact
from fieldcast.models.registry import get_unweighted_model_name
from fieldcast.reporting.page import format_count, format_direction_settings, format_names
from fieldcast.reporting.tables import choose_decimals, format_number
from fieldcast.selection.ranking import INDEX
from fieldcast.selection.selection import get_selection_count

# Layout: further traits are only named.
MAX_SUMMARY_TRAITS = 3
# A convention: two standard errors of a correlation over about 180 lines.
_MIN_USEFUL_CORRELATION = 0.15


def summarise_ranking(model: ModelArtifact, tables: dict[str, pd.DataFrame], options: PredictOptions) -> list[str]:
    """Return the summary lines. The parameters are those of `create_predict_report`."""
    ranking, accuracy = tables["ranking"], tables["accuracy"]
    traits, lines = list(ranking["trait"].unique()), ranking.groupby("line")["tested"].any()
    untested_count = int((~lines).sum())
    never_tested = f" ({untested_count:,} never tested)" if untested_count else ""
    target = format_names(options.target) if options.target else "the environments with data"
    summary_lines = [
        f"{model.name} ranked {format_count(len(lines), 'candidate')}{never_tested} by their mean over {target}."
    ]
    for trait in traits[:MAX_SUMMARY_TRAITS]:
        sentence = _describe_first_line(ranking[ranking["trait"] == trait], model.directions.get(trait) == "lower")
        summary_lines.append(
            sentence if trait == INDEX else f"{sentence} {_describe_accuracy(accuracy[accuracy['trait'] == trait])}"
        )
    if len(traits) > MAX_SUMMARY_TRAITS:
        summary_lines.append(f"Also ranked: {format_names(traits[MAX_SUMMARY_TRAITS:])}.")
    if selected_by := [trait for trait in traits if trait == INDEX or trait in model.directions]:
        requested_count = min(get_selection_count(len(lines), options), len(lines))
        summary_lines.append(_describe_selection(tables["selection"], selected_by, requested_count, len(traits) > 1))
    summary_lines += _describe_gains(tables["expected_gain"])
    if undirected := [trait for trait in traits if trait not in selected_by]:
        summary_lines.append(
            f"No line is selected on {format_names(undirected)}, since it is not known whether high or low values are "
            f"better. Give {format_direction_settings(undirected[0])}."
        )
    if unconverged := [trait for trait, fit in model.fits.items() if not fit.summary.converged]:
        summary_lines.append(
            f"The fit of {format_names(unconverged)} stopped at its iteration limit before it converged."
        )
    return summary_lines


def _describe_first_line(ranking: pd.DataFrame, lower_is_better: bool) -> str:
    first, decimals = ranking.iloc[0], choose_decimals(ranking["value"])
    value, lower, upper = (format_number(first[column], decimals) for column in ("value", "lower", "upper"))
    if len(ranking) > 1 and ranking["value"].nunique() == 1:
        return f"{first['trait']}: every line is predicted at {value}, so their order means nothing."
    text = f"{first['trait']}: {first['line']} is {'lowest' if lower_is_better else 'highest'}, at {value}"
    if pd.notna(first["reliability"]):
        text += f" (90% interval {lower} to {upper}, reliability {first['reliability']:.2f})"
    return text + "."


def _describe_accuracy(accuracy: pd.DataFrame) -> str:
    scored = accuracy.dropna(subset="cor_overall")
    if scored.empty:
        return "Too few lines were tested to check the predictions by cross-validation."
    held_out, within, overall = scored.iloc[0][["held_out", "cor_within_families", "cor_overall"]]
    figures = f"{overall:z.2f}" if pd.isna(within) else f"{within:z.2f} within families and {overall:z.2f} overall"
    text = f"For {held_out} hidden from training, predictions correlated with field results at {figures}."
    if overall < _MIN_USEFUL_CORRELATION and not within >= _MIN_USEFUL_CORRELATION:
        return f"{text} That is too weak for choosing among untested lines."
    if within < _MIN_USEFUL_CORRELATION:
        return f"{text} That is too weak for choosing among untested lines of one family."
    return text


def _describe_selection(
    selection: pd.DataFrame, traits: list[str], requested_count: int, has_several_traits: bool
) -> str:
    selected_count = int((selection["trait"] == traits[0]).sum())
    by = (
        " by the index"
        if INDEX in traits
        else f" for {'each of ' * (len(traits) > 1)}{format_names(traits)}" * has_several_traits
    )
    if selected_count < requested_count:
        requested = format_count(requested_count, "line")
        return f"The thresholds and family caps leave {selected_count} of the {requested} requested{by}."
    return f"{format_count(selected_count, 'line')} selected{by}: see selection.csv or ranking.xlsx."


def _describe_gains(gains: pd.DataFrame) -> list[str]:
    sentences = []
    for criterion, rows in list(gains.groupby("selected_by", sort=False))[:MAX_SUMMARY_TRAITS]:
        rows = rows.sort_values("trait", key=lambda traits: traits != criterion, kind="stable")
        changes = [
            f"{row.trait} {row.expected_gain:+z.{max(choose_decimals(pd.Series([row.expected_gain])) - 1, 0)}f}"
            + ("" if pd.isna(row.gain_percent) else f" ({row.gain_percent:+z.1f}%)")
            for row in rows.itertuples()
        ]
        sentences.append(
            f"Expected change against the candidates' average, selecting by {criterion}: "
            f"{format_names(changes, MAX_SUMMARY_TRAITS + 1)}."
        )
    return sentences


def list_warnings(model: ModelArtifact, predictions: pd.DataFrame, matching: dict[str, Any]) -> list[str]:
    """Return what limits the `predictions` of `model`, given the `matching` counts of a new file."""
    warnings = []
    if matching.get("markers_absent"):
        warnings.append(
            f"This file lacks {matching['markers_absent']:,} of the model's {matching['model_markers']:,} markers, "
            "which makes the predictions less reliable."
        )
    if matching.get("markers_imputed"):
        warnings.append(f"Imputed from the model's panels: {format_count(matching['markers_imputed'], 'marker')}.")
    if matching.get("lines_dropped"):
        warnings.append(f"Left out for missing calls: {format_count(matching['lines_dropped'], 'line')}.")
    if matching.get("unknown_parents"):
        warnings.append(
            f"Counted as unrelated, since the model does not know them: "
            f"{format_count(matching['unknown_parents'], 'parent')} ({matching['unknown_parent_names']})."
        )
    if matching and get_unweighted_model_name(model.name):
        warnings.append(
            f"A saved {model.name} is not refitted, so lines that were not genotyped in training get its "
            "unweighted fit. To weight the markers for them, train again with their genotypes in the file."
        )
    if without_data := list(predictions.loc[predictions["deviation_only"], "environment"].unique()):
        subject = "some traits" if len(model.fits) > 1 else "this trait"
        warnings.append(
            f"There are no data for {subject} in {format_names(without_data)}, so the mean there is unknown. Those "
            "predictions are deviations from it, marked deviation_only in predictions.csv."
        )
    return warnings
