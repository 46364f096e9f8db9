"""The part of the predict report on the correlations between traits."""

import pandas as pd

from fieldcast.reporting.page import Section


def create_trait_correlation_section(correlations: pd.DataFrame) -> Section:
    """Return the section that shows the table `correlations`."""
    text = (
        "Selection on one trait moves another as far as their genetic correlation. The residual one is what they share "
        "in the same environment or plot. A cell is empty where the data do not identify it."
    )
    return Section("Correlations between traits", text, table=correlations)
