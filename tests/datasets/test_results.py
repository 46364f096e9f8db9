import numpy as np
import pandas as pd

from fieldcast.datasets.results import TableDataset, describe_dtypes, read_table


def test_a_table_is_restored_exactly_from_csv_and_its_dtypes(tmp_path):
    table = pd.DataFrame(
        {
            "year": pd.array(["007", "", None, "NA", 'a,"b"\nc'], dtype="str"),
            "split": pd.Categorical(["2", "1", None, "1", "2"], ["2", "unused", "1"]),
            "single": np.float32([0.1, np.nan, 1, 2, 3]),
            "double": [0.1 + 0.2, np.inf, 1e-300, 2, 3],
            "position": pd.array([1, None, 3, 4, 5], dtype="Int64"),
            "selected": [True, False, True, True, False],
        }
    )
    for expected in (table, table.iloc[:0]):
        TableDataset(filepath=str(tmp_path / "table.csv")).save(expected)
        actual = read_table(tmp_path / "table.csv", describe_dtypes(expected))
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)
