import numpy as np
import pandas as pd
import pytest
from field_plots import compute_tables, create_keys, create_plots

from fieldcast.data.phenotypes import Phenotypes
from fieldcast.preprocessing.batches import SortedRecords
from fieldcast.preprocessing.field_layout import FieldLayout
from fieldcast.preprocessing.gross_errors import find_gross_errors
from fieldcast.preprocessing.line_means import compute_line_means

LAYOUTS = {"one mean": (1, 1), "replicates": (1, 3), "environments": (4, 1)}


def simulate_records(environment_count, replicate_count, mean=6.0, sd=0.6, line_count=100, seed=0):
    rng, lines = np.random.default_rng(seed), np.tile(np.arange(line_count), environment_count * replicate_count)
    rounds = np.arange(len(lines)) // line_count
    keys = create_keys(lines, (rounds // replicate_count).astype(str), replicate=rounds % replicate_count)
    return keys, mean + sd * np.sqrt(0.5) * (rng.normal(size=line_count)[lines] + rng.normal(size=len(lines))), lines


def find_error_rows(keys, values):
    records = SortedRecords.from_values(FieldLayout(keys), np.asarray(values, dtype=float))
    return sorted(records.row_indices[find_gross_errors(records) > 0])


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("error_count", [1, 10])
@pytest.mark.parametrize(
    ("factor", "offset"), [(0, 9999), (0, -999), (0, -9), (0, 0), (10, 0), (0.1, 0), (1000, 0), (-1, 0)]
)
def test_codes_and_misplaced_decimal_points_are_found(layout, error_count, factor, offset):
    keys, values, _ = simulate_records(*layout)
    values[:error_count] = factor * values[:error_count] + offset
    assert find_error_rows(keys, values.round(2)) == list(range(error_count))


def test_errors_of_several_kinds_do_not_mask_each_other():
    keys, values, _ = simulate_records(1, 1, line_count=40)
    values[:6] = [9999, 61.6, 0.62, 0, -999, 17.2]
    assert find_error_rows(keys, values) == list(range(6))


@pytest.mark.parametrize(
    ("mean", "sd", "error"), [(5000, 600, 9999), (8.5, 1.8, 0), (0, 1, 99), (3, 1, 33), (60, 2, 160)]
)
def test_an_error_is_found_on_any_scale(mean, sd, error):
    keys, values, _ = simulate_records(2, 1, mean, sd)
    values = values.round(0 if error == 33 else 2)
    values[0] = error
    assert find_error_rows(keys, values) == [0]


def test_an_error_is_found_in_an_environment_of_three_lines():
    keys, values, _ = simulate_records(30, 1, line_count=3)
    values[4] *= 10
    assert find_error_rows(keys, values) == [4]


def test_replicates_expose_a_smaller_error():
    keys, values, _ = simulate_records(1, 3, mean=90, sd=4)
    values[0] = 190
    assert find_error_rows(keys, values) == [0]
    values[[100, 200]] = 185, 193
    assert find_error_rows(keys, values) == []


REAL_TRAITS = {
    "tall check": lambda rng, lines: np.where(lines == 0, 160, 85) + rng.normal(0, 5, len(lines)),
    "susceptible scores": lambda rng, lines: np.where(lines < 14, 9, 1 + rng.binomial(2, 0.1, len(lines))),
    "one resistant score": lambda rng, lines: np.where(lines == 0, 0, 9 - rng.binomial(2, 0.1, len(lines))),
    "susceptible percentages": lambda rng, lines: np.where(lines < 8, 12, 1) * rng.gamma(5, 1, len(lines)),
    "resistant percentages": lambda rng, lines: np.where(
        lines < 12, rng.integers(0, 20, len(lines)), rng.normal(70, 7, len(lines))
    ),
    "counts": lambda rng, lines: rng.poisson(5, len(lines)),
    "censored at zero": lambda rng, lines: np.maximum(rng.normal(20, 10, len(lines)), 0),
    "lognormal": lambda rng, lines: rng.lognormal(0, 1.2, len(lines)),
    "zero-inflated counts": lambda rng, lines: rng.negative_binomial(0.2, 0.1, len(lines)),
    "germination": lambda rng, lines: (
        100 - (rng.lognormal(1, 0.9, 100)[lines] * rng.lognormal(0, 0.2, len(lines))).clip(0, 80).round()
    ),
    "standardised": lambda rng, lines: rng.standard_t(5, 100)[lines] + rng.normal(size=len(lines)),
}


@pytest.mark.parametrize("draw_values", REAL_TRAITS.values(), ids=REAL_TRAITS)
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_real_extremes_stay(layout, draw_values):
    keys, _, lines = simulate_records(*layout)
    for seed in range(10):
        assert find_error_rows(keys, draw_values(np.random.default_rng(seed), lines)) == []


def test_a_line_that_is_zero_in_every_plot_stays_but_a_repeated_code_does_not():
    keys, values, lines = simulate_records(1, 3)
    assert find_error_rows(keys, np.where(lines == 0, 0, values)) == []
    assert find_error_rows(keys, np.where(lines == 0, 9999, values)) == [0, 100, 200]


def test_a_failed_trial_is_compared_with_itself():
    keys, values, lines = simulate_records(1, 1, line_count=300)
    assert find_error_rows(keys.assign(trial=(lines < 10).astype(str)), np.where(lines < 10, 0.1, 1) * values) == []


def test_an_error_has_no_weight_and_is_listed_with_its_location():
    keys, values, _ = simulate_records(2, 2)
    keys = keys.assign(source="plots.csv", source_row=(keys.index + 2).astype(str))
    tables = compute_tables(keys, np.where(keys.index == 3, 9999, values))
    expected = compute_tables(keys, np.where(keys.index == 3, np.nan, values))
    for name in ("line_means", "trials"):
        pd.testing.assert_frame_equal(tables[name], expected[name])
    listed = tables["outliers"].query("action == 'excluded'")[["source", "source_row", "line", "trait", "value"]]
    assert listed.to_numpy().tolist() == [["plots.csv", "5", "L00003", "value", 9999]]


def test_an_exempted_trait_keeps_every_value():
    keys, values, _ = simulate_records(1, 1)
    values[0] = 9999
    tables = compute_line_means(Phenotypes(keys, create_plots(keys, values).values, {"unscreened_traits": ["value"]}))
    assert tables["line_means"]["value"].max() == 9999
    assert tables["outliers"]["action"].tolist() == ["kept"]
