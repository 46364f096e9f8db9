import pytest

from fieldcast.config.columns import ColumnOptions
from fieldcast.config.layout import LayoutOptions


def build_numbered_table(header):
    """Return two rows in which every cell is a different number."""
    width = header.count(",") + 1
    return "\n".join([header, *(",".join(str(100 * row + n) for n in range(width)) for row in (1, 2))])


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("LINE,loc,Env", {"line": "LINE", "environment": "Env", "location": "loc"}),
        ("germplasmDbId,germplasm name", {"line": "germplasm name"}),
        ("Entry,Name,locationName,studyName", {"line": "Name", "environment": "studyName", "location": "locationName"}),
        (
            "GID,Site,Trial,Year",
            {"line": "GID", "environment": "Site", "year": "Year", "trial": "Trial", "location": "Site"},
        ),
        ("line,trial", {"line": "line", "trial": "trial"}),
        ("id,Range,Pass", {"line": "id", "row": "Range", "column": "Pass"}),
        ("id,Range,Row", {"line": "id", "row": "Row", "column": "Range"}),
        ("SeedID,plot_id,Rep.No,TPE", {"line": "SeedID", "replicate": "Rep.No", "region": "TPE", "plot": "plot_id"}),
    ],
)
def test_usual_names_and_their_precedence(read_texts, header, expected):
    phenotypes = read_texts(build_numbered_table(f"{header},yield"))
    assert phenotypes.notes["files"][0]["columns"] == expected
    assert list(phenotypes.values) == ["yield"]


def test_metadata_is_not_a_trait(read_texts):
    header = ",line,Plot,entry,Unnamed: 0,PC1,plot_length,locationDbId,Lat,OLEIC ACID,plot_yield,HeadingDate,y"
    assert list(read_texts(build_numbered_table(header)).values) == ["OLEIC ACID", "plot_yield", "HeadingDate", "y"]


@pytest.mark.parametrize(
    ("header", "both", "setting"),
    [
        ("line,genotype,y", "'line', 'genotype'", "columns.line"),
        ("line,Loc,location,y", "'Loc', 'location'", "columns.environment"),
        ("line,rep,Replicate,y", "'rep', 'Replicate'", "layout.replicate"),
    ],
)
def test_a_tie_names_both_columns_and_the_setting(get_error, header, both, setting):
    message = get_error(build_numbered_table(header))
    assert both in message
    assert setting in message


def test_identical_columns_are_no_tie(read_texts):
    assert read_texts("line,genotype,y\na,a,1\nb,b,2").keys["line"].tolist() == ["a", "b"]


def test_settings_name_any_column(read_texts, get_rows):
    phenotypes = read_texts(
        "Sorte,Ort,Wdh,Block,y\na,Kiel,2,9,1",
        columns=ColumnOptions(line="sorte", environment="Ort"),
        layout=LayoutOptions(replicate="Wdh", ignore="Block"),
    )
    assert get_rows(phenotypes, "line", "environment", "replicate", "block") == [["a", "Kiel", "2", "", 1]]


def test_an_absent_column_lists_those_present(get_error):
    message = get_error("line,Famly,y\na,F,1", columns=ColumnOptions(family="Family"))
    assert "Did you mean 'Famly'? Set columns.family to one of 'line', 'Famly', 'y'" in message
    assert "columns.line to one of 'Sorte', 'y'" in get_error("Sorte,y\na,1")


def test_a_named_trait_is_not_taken_for_the_design(read_texts, get_rows):
    assert get_rows(read_texts("line,row number\na,14", traits=["row number"]), "row") == [["", 14]]


def test_ontology_traits_match_without_their_codes(read_texts, get_error):
    text = "line,dry yield|CO_334:0000014,height|CO_1:1,height|CO_1:2\na,1,2,3"
    assert read_texts(text, traits=["height|CO_1:2", "Dry yield"]).values.iloc[0].to_dict() == {
        "height|CO_1:2": 3,
        "Dry yield": 1,
    }
    assert "Name it in full" in get_error(text, traits=["height"])
    assert "Did you mean 'dry yield'?" in get_error(text, traits=["dry yeild"])
