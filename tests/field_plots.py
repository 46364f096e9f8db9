"""Small simulated fields without markers."""

import numpy as np
import pandas as pd

from fieldcast.data.phenotypes import Phenotypes
from fieldcast.preprocessing.line_means import compute_line_means


def create_keys(lines, environment="E", **design):
    labels = {name: np.asarray(codes).astype(str) for name, codes in design.items()}
    return pd.DataFrame({"line": [f"L{line:05}" for line in lines], "environment": environment, **labels})


def create_plots(keys, values):
    return Phenotypes(keys, pd.DataFrame({"value": np.asarray(values, dtype=float)}, index=keys.index))


def compute_tables(keys, values):
    return compute_line_means(create_plots(keys, values))


def compute_means(keys, values):
    return compute_tables(keys, values)["line_means"]["value"].to_numpy()


def plan_replicated(rng, line_count=48):
    plots = np.arange(2 * line_count)
    order = np.concatenate([rng.permutation(line_count), rng.permutation(line_count)])
    return order, {"replicate": plots // line_count, "block": plots // 6}


def plan_augmented(rng):
    order = np.concatenate([rng.permutation([0, 1, 2, *range(3 + 12 * block, 15 + 12 * block)]) for block in range(8)])
    return order, {"block": np.arange(120) // 15, "column": np.arange(120) % 15}


def plan_partly_replicated(rng, repeat_count=12):
    order = rng.permutation([*range(120 - repeat_count), *range(repeat_count)])
    return order, {"row": np.arange(120) // 12, "column": np.arange(120) % 12}


def plan_unreplicated(rng):
    return plan_partly_replicated(rng, 0)


def simulate_field(rng, plan, design_sd=0.8, environment="E"):
    """Return the keys, the values and the lines' true values. The line and error variances are 1."""
    lines, design = plan
    true_values = rng.normal(size=lines.max() + 1)
    values = 20 + true_values[lines] + rng.normal(size=len(lines))
    for codes in design.values():
        values += design_sd * rng.normal(size=codes.max() + 1)[codes]
    return create_keys(lines, environment, **design), values, true_values


def create_incidence(labels):
    return pd.get_dummies(labels).to_numpy(float)
