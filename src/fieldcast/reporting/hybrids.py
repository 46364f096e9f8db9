"""The parts of the predict report on hybrids."""

import pandas as pd

from fieldcast.evaluation.hybrid_accuracy import TESTED_PARENT_LABELS
from fieldcast.reporting.page import Section


def summarise_hybrid_accuracy(accuracy: pd.DataFrame) -> list[str]:
    """Return a sentence for each trait of `accuracy` whose hybrids were cross-validated."""
    sentences = []
    for _, row in accuracy.iterrows():
        figures = [
            f"{row[f'cor_{label}']:z.2f} with {label.replace('_', ' ')}"
            for label in TESTED_PARENT_LABELS.values()
            if pd.notna(row.get(f"cor_{label}"))
        ]
        if figures:
            sentences.append(f"{row['trait']}: for untested hybrids, the correlation was {', '.join(figures)}.")
    return sentences


def create_combining_ability_section(combining_ability: pd.DataFrame) -> Section:
    """Return the section that shows the table `combining_ability`."""
    text = "How far a parent's hybrids lie from those of the average tested parent of its pool."
    return Section("General combining ability", text, table=combining_ability)
