import pandas as pd
import pytest
import rdata
import xlsxwriter
from shared_data import shared

from fieldcast.errors import InputError
from fieldcast.io.pedigree import read_pedigree

EXPECTED = [["007", "", ""], ["C", "007", "B"], ["D", "C", ""]]


@pytest.fixture
def read_text(tmp_path):
    def read_text(text):
        path = tmp_path / "pedigree.csv"
        path.write_text(text, encoding="utf-8")
        return read_pedigree(path)

    return read_text


def get_rows(pedigree):
    return pedigree[["line", "female", "male"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        "line,female,male\n007,,\nC,007,B\nD,C,",
        "ID;Sire;Dam\n007;0;0\nC;B;007\nD;0;C",
        "Crosses,2024\n\nProgeny name,Female parent,Male parent,type\n007,NA,NA,\nC,007,B,F1\nD,c,unknown,open\n",
        "genotype P1 P2\n007 - -\nC 007 B\nC 007 B\nD C ?",
        "GID,name,mother,mother_id,father\n1,007,,,\n2,C,007,1,B\n3,D,C,2,",
        '"parent1" "parent2"\n"007" NA NA\n"C" "007" "B"\n"D" "C" NA',
    ],
)
def test_usual_headers_and_unknown_parents(read_text, text):
    assert get_rows(read_text(text)) == EXPECTED


def test_identical_rows_keep_the_first_row_number(read_text):
    pedigree = read_text("line,female,male\n\nA,B,0\nA,B,NA\nB,,")
    assert pedigree.to_numpy().tolist() == [["A", "B", "", "3"], ["B", "", "", "5"]]


def test_a_line_may_be_named_like_a_missing_value(read_text):
    assert get_rows(read_text("line,female,male\nND,,\nA,ND,none"))[1] == ["A", "ND", ""]


def test_integer_parents_written_as_floats_match_their_lines(read_text):
    assert get_rows(read_text("id,dam,sire\n1,,\n2,1.0,0.0")) == [["1", "", ""], ["2", "1", ""]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("line,female,male\nA,B,C\nB,,\nA,B,D", r"line 4: 'A' has the parents 'B' and 'D' here, .*'C' in .*line 2"),
        ("line,female,male\nA,B,C\n,B,D", "line 3: parents with no line"),
        ("line,female,other\nA,B,C", "no column has a usual name for the male parent"),
        ("line,female,dam,male\nA,B,C,D", "'female', 'dam' could each be the female parent"),
        ("Sorte,female,male\nA,B,C", "no column has a usual name for the line"),
    ],
)
def test_errors_name_the_file_and_the_cause(read_text, text, expected):
    with pytest.raises(InputError, match=rf"pedigree\.csv.*{expected}"):
        read_text(text)


def test_workbook_and_r_file(tmp_path):
    frame = pd.DataFrame(EXPECTED, columns=["line", "female", "male"], dtype=object)
    rdata.write_rda(tmp_path / "trial.RData", {"ped": frame, "pheno": frame[["line"]]})
    with xlsxwriter.Workbook(tmp_path / "pedigree.xlsx") as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([list(frame), *EXPECTED]):
            sheet.write_row(index + 2, 1, row)
    assert get_rows(read_pedigree(tmp_path / "trial.RData")) == EXPECTED
    assert get_rows(read_pedigree(tmp_path / "pedigree.xlsx")) == EXPECTED


@pytest.mark.parametrize("name", ["soynam", "potato_wisconsin"])
def test_public_pedigrees(name):
    path = shared(f"data/{name}/pedigree.csv.gz")
    assert get_rows(read_pedigree(path)) == get_rows(pd.read_csv(path, dtype=str, keep_default_na=False))
