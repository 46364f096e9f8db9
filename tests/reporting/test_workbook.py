import io

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from fieldcast.reporting import workbook as workbook_module
from fieldcast.reporting.workbook import create_workbook


def read_sheets(content):
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    return {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names}


def test_cell_types_follow_the_column_dtypes():
    names = ["007", "1-2", "=1+1"]
    table = pd.DataFrame({"line": names, "rank": [1, 2, 3], "value": [0.5, np.nan, 2], "tested": [True, False, True]})
    assert read_sheets(create_workbook({"ranking": table})) == {
        "ranking": [list(table), ["007", 1, 0.5, True], ["1-2", 2, "", False], ["=1+1", 3, 2, True]]
    }


@pytest.mark.parametrize(
    ("row_count", "expected_names"),
    [
        (0, ["ranking"]),
        (3, ["ranking"]),
        (4, ["ranking (1 of 2)", "ranking (2 of 2)"]),
        (9, ["ranking (1 of 3)", "ranking (2 of 3)", "ranking (3 of 3)"]),
    ],
)
def test_rows_above_the_limit_continue_on_numbered_sheets(row_count, expected_names, monkeypatch):
    monkeypatch.setattr(workbook_module, "MAX_DATA_ROWS", 3)
    sheets = read_sheets(create_workbook({"ranking": pd.DataFrame({"rank": np.arange(row_count)})}))
    assert list(sheets) == expected_names
    assert all(rows[0] == ["rank"] for rows in sheets.values())
    assert [value for rows in sheets.values() for (value,) in rows[1:]] == list(range(row_count))
