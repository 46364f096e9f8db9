import pytest

from fieldcast.config.layout import LayoutOptions


def build_table(column, cells):
    return "\n".join([f"line,{column},y", *(f"L{n},{cell},{n * 7 % 5}.5" for n, cell in enumerate(cells))])


@pytest.mark.parametrize(
    ("column", "cells", "is_trait"),
    [
        ("Sl. No.", [1, 2], False),
        ("S.No", [1, 2], False),
        ("#", [1, 2], False),
        ("FIELDMAP RANGE", [1, 2], False),
        ("n_plots", [2, 3], False),
        ("n", [2, 3], False),
        ("Lfd", [*range(101, 110), *range(201, 210)], False),
        ("Lfd", [n * 5 % 12 + 1 for n in range(12)], False),
        ("N", range(1, 13), False),
        ("N", [2.1, 1.9], True),
        ("N", [120, 95], True),
        ("S", [0.1, 0.2], True),
        ("nitrogen level", [2.1, 1.9, 2.4], True),
        ("score", [*range(1, 10), 3, 3, 7], True),
        ("lodging", ["35%", "5 %"], True),
    ],
)
def test_serial_numbers_and_design_columns_are_not_traits(read_texts, column, cells, is_trait):
    assert read_texts(build_table(column, cells)).notes["traits"] == [column] * is_trait + ["y"]


def test_percentages(read_texts, get_error):
    assert read_texts("line;y\na;35%\nb;2,5 %\nc;0").values["y"].tolist() == [35, 2.5, 0]
    assert "line 3, column 'y': a percentage" in get_error("line,y\na,0.2\nb,35%")


def test_every_unused_column_has_a_reason(read_texts):
    text = "line,plot,rep,No,colour,blank,irrigation,cost,h,y\na,1,1,1,red,,wet,3,4,5"
    notes = read_texts(text, layout=LayoutOptions(ignore="cost"), traits=["Y"]).notes
    assert {entry["column"]: entry["reason"] for entry in notes["unused_columns"]} == {
        "cost": "listed in layout.ignore",
        "No": "design or record-keeping column",
        "colour": "text, not numbers",
        "blank": "no values",
        "irrigation": "a growing condition that divides no environment",
        "h": "not among the requested traits",
    }
    assert all(entry["file"].endswith("file1.csv") for entry in notes["unused_columns"])


@pytest.mark.parametrize(
    "text",
    [
        "line,plot,Height,yield|CO_1:1,colour\na,1,2,3,red",
        "line,trait,value\na,Height,2\na,yield|CO_1:1,3\na,colour,red",
        "line,trait,E1,E2\na,Height,2,3\na,yield|CO_1:1,3,4\na,colour,red,red",
    ],
)
def test_available_traits_include_those_not_requested(read_texts, text):
    layout = LayoutOptions(shape="environments" if "E1" in text else None)
    assert read_texts(text, layout=layout, traits=["yield"]).notes["available_traits"] == ["yield", "Height"]
    notes = read_texts(text, layout=layout).notes
    assert notes["available_traits"] == notes["traits"] == ["Height", "yield|CO_1:1"]
    assert [entry["column"] for entry in notes["unused_columns"]] == ["colour"]
