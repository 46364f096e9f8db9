import numpy as np
import pytest
from field_plots import create_keys, create_plots

from fieldcast.errors import InputError
from fieldcast.preprocessing.units import check_units


def create_environments(means, sds, **columns):
    codes = np.repeat(np.arange(len(means)), 60)
    keys = create_keys(np.arange(len(codes)) % 60, [f"E{code}" for code in codes]).assign(source="plots.csv")
    keys = keys.assign(**{name: np.array(labels)[codes] for name, labels in columns.items()})
    return create_plots(keys, np.random.default_rng(0).normal(np.array(means)[codes], np.array(sds)[codes]))


@pytest.mark.parametrize("factor", [1000, 100, 15, 10, 0.1, 0.01, 0.001])
def test_an_environment_in_other_units_is_named(factor):
    plots = create_environments([90, 100, 95 * factor, 110], [7, 9, 8 * factor, 8])
    with pytest.raises(
        InputError, match=r"plots.csv, environment 'E2': 'value' seems to be in other units.*accept_scales"
    ):
        check_units(plots)
    check_units(plots, ["value"])


def test_deviations_in_other_units_are_named():
    with pytest.raises(InputError, match="'E1'"):
        check_units(create_environments([0, 0, 0], [0.5, 600, 0.7]))


def test_a_whole_file_is_named():
    plots = create_environments([6, 4, 7, 5200, 3000], [0.6, 0.9, 0.5, 700, 400], source=["a.csv"] * 3 + ["b.csv"] * 2)
    with pytest.raises(InputError, match=r"^b.csv, environment 'E3', 'E4':"):
        check_units(plots)


def test_a_trial_within_an_environment_is_named():
    plots = create_environments([6, 6000, 5], [0.6, 600, 0.5], environment=["E"] * 3, trial=["A", "B", "C"])
    with pytest.raises(InputError, match="environment 'E', trial 'B':"):
        check_units(plots)


@pytest.mark.parametrize(
    ("means", "sds"),
    [([10, 11, 0.8], [1.5, 1.6, 0.4]), ([0.001, 0.5, -3], [1, 1, 1]), ([2, 3, 45], [1, 1.5, 20]), ([5, 50], [0, 0])],
    ids=["drought", "centred", "epidemic", "constant"],
)
def test_real_differences_are_accepted(means, sds):
    check_units(create_environments(means, sds))


def test_counts_of_lodged_plants_are_accepted():
    keys = create_environments([0, 0], [1, 1]).keys
    check_units(create_plots(keys, np.random.default_rng(1).negative_binomial(np.repeat([0.3, 30], 60), 0.3)))
