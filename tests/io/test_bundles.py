import json
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.config.predict import Bounds, PredictOptions
from fieldcast.data.simulation import simulate
from fieldcast.io.bundles import load_bundle, save_bundle

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
NESTED = st.recursive(
    SCALARS, lambda items: st.lists(items) | st.tuples(items, items) | st.dictionaries(SCALARS, items), max_leaves=10
)
TABLE = pd.DataFrame(
    {
        "text": pd.array(["007", None, "NA"], dtype="str"),
        "objects": pd.Series(["a", 1, None], dtype=object),
        "text_objects": pd.Series(["a", "b", ""], dtype=object),
        "nullable": pd.array([1, None, 3], dtype="Int64"),
        "single": np.float32([0.1, np.nan, 3]),
        "category": pd.Categorical(["b", "a", None], ["b", "unused", "a"], ordered=True),
        7: [True, False, True],
    }
)
RESPONSES = pd.MultiIndex.from_product([["yield"], ["007", "NA", "x"]], names=["trait", "environment"])


@pytest.fixture(scope="module")
def round_trip(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundles") / "value.zip"
    return lambda value: save_bundle(value, path) or load_bundle(path)


@given(NESTED)
def test_builtin_values_round_trip(round_trip, value):
    assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize(
    "table",
    [TABLE, TABLE.iloc[:0], TABLE[[]], TABLE.set_axis(RESPONSES), pd.DataFrame(np.eye(3), [5, 5, 1], RESPONSES)],
)
def test_tables_round_trip_exactly(round_trip, table):
    pd.testing.assert_frame_equal(round_trip(table), table, check_exact=True)
    for _, column in table.items():
        pd.testing.assert_series_equal(round_trip(column), column)


def test_dataclasses_and_options_round_trip(round_trip):
    genotypes = simulate(families=2, family_size=3, markers=20, seed=1).genotypes
    others = [PredictOptions(thresholds={"a": Bounds(max=1)}), Path("a"), np.float32(0.1), {1, 2}]
    loaded, *loaded_others = round_trip([genotypes, *others])
    np.testing.assert_array_equal(loaded.dosages, genotypes.dosages, strict=True)
    pd.testing.assert_index_equal(loaded.lines, genotypes.lines)
    assert repr(loaded_others) == repr(others)


def test_shared_objects_stay_shared_and_arrays_retain_their_order(round_trip):
    array, names = np.asfortranarray(np.arange(6.0).reshape(2, 3)), np.array([["a", "007"]], dtype=object)
    first, (second,), loaded_names = round_trip([array, (array,), names])
    assert first is second
    assert first.flags.f_contiguous
    assert first.flags.writeable
    np.testing.assert_array_equal(loaded_names, names, strict=True)


def test_foreign_classes_are_rejected(round_trip, tmp_path):
    @dataclass
    class Foreign:
        value: int

    with pytest.raises(TypeError, match="Foreign"):
        round_trip(Foreign(1))
    with ZipFile(tmp_path / "bundle.zip", "w") as archive:
        objects = [["list"], ["dict", [0], [0]], ["instance", "fieldcast.io.bundles:Path", [1]]]
        archive.writestr("structure.json", json.dumps({"objects": objects, "root": [2]}))
    with pytest.raises(TypeError, match="Path"):
        load_bundle(tmp_path / "bundle.zip")
