import pytest
import xlsxwriter

from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError
from fieldcast.io.workbook import read_sheet


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for reference, value in cells.items():
                sheet.write(reference, value)
    return path


TABLE = {"B3": "line", "AA3": "y", "B4": "007", "AA4": 1.5, "B9": "b", "AA9": 2}


def get_filled_rows(path, **options):
    rows = {
        number: [cell for cell in cells if cell.strip()] for number, cells in read_sheet(path, ReaderOptions(**options))
    }
    return {number: cells for number, cells in rows.items() if cells}


@pytest.mark.parametrize("reference", ["A1", "Z1048576", "XFD2"])
@pytest.mark.parametrize("is_on_other_sheet", [False, True])
def test_a_distant_cell_adds_no_rows_or_columns(tmp_path, reference, is_on_other_sheet):
    sheets = {"plots": TABLE, "notes": {reference: " "}} if is_on_other_sheet else {"plots": TABLE | {reference: " "}}
    path = write_workbook(tmp_path / "trial.xlsx", **sheets)
    assert get_filled_rows(path) == {3: ["line", "y"], 4: ["007", "1.5"], 9: ["b", "2"]}
    assert sum(len(cells) for _, cells in read_sheet(path, ReaderOptions())) <= 9 * 27


def test_a_distant_cell_keeps_its_value_and_row_number(tmp_path):
    path = write_workbook(tmp_path / "trial.xlsx", plots=TABLE | {"Z900000": "note"})
    assert get_filled_rows(path)[900000] == ["note"]


def test_several_tables_need_a_sheet_name(tmp_path):
    path = write_workbook(tmp_path / "trial.xlsx", first=TABLE, second=TABLE | {"AA9": 3})
    with pytest.raises(InputError, match="'first', 'second' all hold tables"):
        get_filled_rows(path)
    with pytest.raises(InputError, match="Did you mean 'second'"):
        get_filled_rows(path, sheet="secnd")
    assert get_filled_rows(path, sheet="second")[9] == ["b", "3"]
