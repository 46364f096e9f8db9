import numpy as np
import pytest
import xlsxwriter

from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError
from fieldcast.io.numbers import parse_numbers
from fieldcast.io.text import read_rows


def test_rows_keep_their_line_numbers_across_quoted_breaks_and_empty_rows(text_file):
    path = text_file('a,b,c\n\n"x, ""y""","two\nlines", 3\n,,\n5" tall,"q",\n')
    assert list(read_rows(path, ReaderOptions())) == [
        (1, ["a", "b", "c"]),
        (3, ['x, "y"', "two lines", "3"]),
        (6, ['5" tall', "q", ""]),
    ]


def test_another_encoding_is_read_when_named(text_file):
    path = text_file("line,site\nŽatec,Łódź\n", encoding="cp1250")
    assert list(read_rows(path, ReaderOptions(encoding="cp1250")))[1] == (2, ["Žatec", "Łódź"])


def test_a_workbook_of_several_tables_needs_a_sheet(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        for year in (2023, 2024):
            sheet = book.add_worksheet(str(year))
            sheet.write_row(1, 0, ["line", "year", "yield"])
            sheet.write_row(2, 0, ["007", year, 1.5])
    assert list(read_rows(path, ReaderOptions(sheet=2024)))[1] == (3, ["007", "2024", "1.5"])
    with pytest.raises(InputError, match=r"reading\.sheet"):
        list(read_rows(path, ReaderOptions()))


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["1.234", "NA", "", "−2e1"], None, [1.234, np.nan, np.nan, -20]),
        (["1,234", "0,5"], None, [1.234, 0.5]),
        (["1.234,5", "1 000"], None, [1234.5, 1000]),
        (["1,234.5", "2,000"], None, [1234.5, 2000]),
        (["1,234"], "comma", [1.234]),
        (["1,234"], "point", [1234]),
    ],
)
def test_numbers_are_parsed_with_either_decimal_mark(cells, decimal, expected):
    np.testing.assert_array_equal(parse_numbers(cells, ReaderOptions(decimal=decimal), str), expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["7", "1,234"], r"row 1: '1,234'.*reading\.decimal"),
        (["1.5", "2,5"], r"row 1: '2,5'.*reading\.decimal"),
        (["1", "2", "tall"], "row 2: 'tall' is not a number"),
        (["inf"], "row 0: 'inf' is not a number"),
    ],
)
def test_ambiguous_numbers_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        parse_numbers(cells, ReaderOptions(), "row {}".format)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Müller", "José", "Ærø–1", "Ñandú", "Šumava", "20 °C", "é"])
def test_names_are_decoded_in_the_detected_encoding(text_file, name, encoding):
    path = text_file("line,m1\n" + "L1,A/G\n" * 50 + f"0,{name}", encoding=encoding)
    assert list(read_rows(path, ReaderOptions()))[-1][1] == ["0", name]


@pytest.mark.parametrize("name", ["−", "½", "°"])
def test_a_utf8_symbol_is_not_decoded_as_windows_1252(text_file, name):
    path = text_file(f"line,m0,m1\n{name},0,1\nL1,2,1\n")
    assert list(read_rows(path, ReaderOptions()))[1][1][0] == name
