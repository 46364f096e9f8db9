"""The part of the ingestion report on several genotype files."""

import pandas as pd

from fieldcast.reporting.page import Section, format_count


def create_panel_sections(tables: dict[str, pd.DataFrame]) -> list[Section]:
    """Create the sections from the result `tables` of ingestion. They are empty for a single file."""
    shared_lines, pairs = tables["shared_lines"], tables["panel_agreement"]
    return [
        Section("Marker panels", "QC ran on each. Reversed markers counted the other allele.", table=tables["panels"]),
        Section(
            "Agreement between genotype files",
            "The fraction of equal calls in two samples of one line, and in samples of two lines.",
            table=pairs[pairs["shared_markers"] > 0],
        ),
        Section(
            "Lines whose samples disagree",
            "One sample may be mislabelled. The one with more calls was used.",
            table=shared_lines[shared_lines["is_discordant"].astype(bool)].drop(columns="is_discordant"),
        ),
    ]


def summarise_panel_merge(tables: dict[str, pd.DataFrame]) -> list[str]:
    """Return the summary sentences from the result `tables` of ingestion."""
    panels, shared_lines, sentences = tables["panels"], tables["shared_lines"].dropna(subset="equal_calls"), []
    if len(panels) > 1:
        sentences.append(f"Merged {len(panels)} marker panels, and imputed the markers that a line's panels lack.")
    if len(shared_lines):
        calls = shared_lines["compared_calls"]
        sentences.append(
            f"Genotyped in several files: {format_count(shared_lines['line'].nunique(), 'line')}, with "
            f"{(shared_lines['equal_calls'] * calls).sum() / calls.sum():.1%} of calls equal."
        )
    return sentences


def list_panel_notices(tables: dict[str, pd.DataFrame]) -> list[str]:
    """Return a warning if the result `tables` of ingestion list lines whose samples disagree."""
    shared_lines = tables["shared_lines"]
    count = shared_lines.loc[shared_lines["is_discordant"].astype(bool), "line"].nunique()
    return [f"The samples of {format_count(count, 'line')} disagree between files: see shared_lines.csv."] * bool(count)
