import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldcast.config.layout import LayoutOptions
from fieldcast.errors import InputError
from fieldcast.io.phenotypes import read_phenotypes

CLEAN = "line,env,rep,yield\n007,São,1,1.5\nNA,São,1,\n1E5,São,2,3\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        gzip.compress(CLEAN.encode("utf-8-sig"), mtime=0),
        "Yield trial, 2023\nLine,all\n\n" + CLEAN + ",,,\n# checked\n",
        "".join(f",{row},,\n" for row in CLEAN.splitlines()),
        CLEAN.replace("1,\n", "1,n/a\n").replace(",", " , "),
        CLEAN.replace("1,\n", "1.0,-999\n"),
        '"line" "env" "rep" "yield"\n"1" "007" "São" 1 1.5\n"2" "NA" "São" 1 NA\n"3" "1E5" "São" 2 3',
    ],
)
def test_encoding_separator_and_titles_do_not_change_the_result(read_texts, get_rows, text):
    expected = [["007", "São", "1", 1.5], ["1E5", "São", "2", 3], ["NA", "São", "1", None]]
    assert get_rows(read_texts(text), "line", "environment", "replicate") == expected


def test_every_dropped_row_is_counted(read_texts):
    header = "plot,line,y\n"
    phenotypes = read_texts(f"{header}1,a,1\n1,a,1\n2,,5\n{header}3,b,2\n# rain\n4,c,\n,Mean,1.5")
    note = phenotypes.notes["files"][0]
    assert phenotypes.keys["line"].tolist() == ["a", "b", "c"]
    assert (note["rows"], note["rows_without_values"]) == (8, 1)
    reasons = [
        "comment",
        "identical repeat of a plot",
        "no line name",
        "repeated header",
        "summary of other rows",
    ]
    assert note["dropped_rows"] == dict.fromkeys(reasons, 1)


def test_identical_rows_without_a_plot_name_are_replicates(read_texts):
    assert len(read_texts("line,y\na,1\na,1").keys) == 2


def test_codes_for_missing_values(read_texts, get_rows):
    assert get_rows(read_texts("line,y\na,-999\nb,-640")) == [[-999], [-640]]
    assert get_rows(read_texts("line,y\na,dead\nb,2", layout=LayoutOptions(missing_value="Dead"))) == [[None], [2]]
    assert get_rows(read_texts("line;y\na;-9,0\nb;2,5\nc;-9", layout=LayoutOptions(missing_value="-9"))) == [
        [None],
        [2.5],
        [None],
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("line,h,y\na,1,2\nb,1,dead\nc,1,3", "line 3, column 'y': 'dead' is not a number. Correct it"),
        ("line,y\na,1\nb,Inf", "line 3, column 'y': 'Inf'"),
        ("line,y\na,1\nb,1e999", "line 3, column 'y': '1e999'"),
        ("line;y\na;1,234\nb;2,345", "reading.decimal"),
        ("line,env,y\na,E,1\nb,E,2\nc,E", "line 4: 2 cells, but the header has 3"),
        ("line,y\na,1,5\nb,2,5", "line 2: 3 cells, but the header has 2"),
        ("line,h,y\na,1,2\nb,1,5,\nc,1,2", "line 3: 4 cells, but the header has 3"),
        ("line,y,y\na,1,2", "two columns are named 'y'"),
        ("line,env,y\na,E,1\nb,,2", "line 3: values with no environment"),
        ("line,y\na,1\n,2\nb,1\n,2\nc,1\n,2", "line 3: the first of 3 rows that name no line"),
        ("line,y\n,1\n,2", "Fill in the column 'line'"),
        ("line,y\na,tall\nb,short", "no trait has numbers"),
        ("line,y\n", "no rows below"),
        ("", "no rows below"),
        pytest.param("line" + ",m" * 6000 + "\na" + ",0" * 6000, "not the markers", id="marker table"),
    ],
)
def test_errors_give_the_file_the_location_and_the_fix(get_error, text, expected):
    message = get_error(text)
    assert "file1.csv" in message
    assert expected in message


def test_a_named_trait_must_hold_numbers(get_error):
    assert "line 2, column 'y': 'tall'" in get_error("line,y\na,tall\nb,short", traits=["y"])
    assert "'y' has no values" in get_error("line,h,y\na,1,NA", traits=["y"])


SAMPLES = [
    CLEAN,
    "line,family,loc,year,plot,trait,value\na,F,X,2021,1,h,1\na,,X,2022,1,y,2\nb,G,X,2022,2,y,3\n",
    ",E1,E2\na,1,2\nb,3,4\n",
    "<Phenotype>\ntaxa\tdata\nTaxa\th\na\t1\nb\t-999\n",
]
edits = st.tuples(st.integers(0, 90), st.integers(0, 9), st.sampled_from(["", *',;\t\n"#0x', "line", "trait", "NA"]))


@settings(max_examples=200)
@given(st.sampled_from(SAMPLES), st.lists(edits, min_size=1, max_size=3), st.sampled_from([(), ("h",)]))
def test_a_mutated_file_gives_valid_plots_or_an_input_error(tmp_path_factory, text, changes, traits):
    for start, length, insert in changes:
        start %= len(text) + 1
        text = text[:start] + insert + text[start + length :]
    path = tmp_path_factory.getbasetemp() / "mutated.csv"
    path.write_text(text, encoding="utf-8")
    try:
        phenotypes = read_phenotypes([path], traits=traits)
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert (phenotypes.keys[["line", "environment"]] != "").all(axis=None)
        assert phenotypes.keys.notna().all(axis=None)
        assert np.isfinite(phenotypes.values).any(axis=None)
        assert json.loads(json.dumps(phenotypes.notes)) == phenotypes.notes


def test_plots_keep_their_names_and_row_numbers(read_texts, get_rows):
    phenotypes = read_texts("Trial\n\nplot,line,site,y\n007,b,Kiel,1\n\n008,a,Kiel,2")
    assert get_rows(phenotypes, "plot", "location", "source_row") == [["008", "Kiel", "6", 2], ["007", "Kiel", "4", 1]]


@pytest.mark.parametrize("column", ["rep", "family"])
def test_labels_on_only_the_first_row_of_each_group_are_an_error(get_error, column):
    message = get_error(f"{column},line,y\n1,a,1\n,b,2\n,c,1\n2,d,3\n,e,5\n,f,1")
    assert f"line 3: the column {column!r}" in message
