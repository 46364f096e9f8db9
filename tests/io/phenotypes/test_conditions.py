import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldcast.config.columns import ColumnOptions
from fieldcast.config.layout import LayoutOptions
from fieldcast.io.phenotypes import read_phenotypes


def build_crossed_table(column, levels, line_count=4):
    """Return a table with each line at each of the `levels` of `column`, in one environment."""
    rows = [
        f"L{n},X,{level},{index * 10 + n * 0.37:.2f}" for index, level in enumerate(levels) for n in range(line_count)
    ]
    return "\n".join([f"line,env,{column},y", *rows])


def get_environments(phenotypes):
    return sorted(set(phenotypes.keys["environment"]))


@pytest.mark.parametrize(
    ("column", "levels"),
    [
        ("Site", ["Ames", "Kiel"]),
        ("LOCATION_NAME", ["Ames", "Kiel"]),
        ("TRIAL_INSTANCE", ["1", "2"]),
        ("Occ", ["1", "2"]),
        ("season", ["Kharif", "Rabi"]),
        ("Cropping season", ["dry", "wet"]),
        ("Cycle", ["A", "B"]),
        ("treatment", ["fungicide", "none"]),
        ("Management", ["high", "low"]),
        ("Irrigation (mm)", ["0", "200"]),
        ("water_regime", ["WS", "WW"]),
        ("Nitrogen level", ["0", "120"]),
        ("N_rate_kg_ha", ["0", "120"]),
        ("N", ["0", "120"]),
        ("water", ["dry", "wet"]),
        ("Sowing date", ["2024-04-01", "2024-05-01"]),
        ("TOS", ["early", "late"]),
        ("fertilizer", ["20-10-10", "20-10-10 + Zn"]),
    ],
)
def test_levels_of_a_condition_are_separate_environments(read_texts, column, levels):
    phenotypes = read_texts(build_crossed_table(column, levels))
    assert get_environments(phenotypes) == [f"X_{level}" for level in levels]
    assert phenotypes.notes["traits"] == ["y"]
    assert phenotypes.notes["unused_columns"] == []


plots = st.lists(st.tuples(*map(st.sampled_from, ["ab", "XY", "PQ", ["2021", "2022"], "WD", "IR"])), min_size=1)


@settings(max_examples=20)
@given(plots)
def test_environments_are_the_combinations_of_conditions(tmp_path_factory, plots):
    path = tmp_path_factory.getbasetemp() / "conditions.csv"
    rows = [",".join([*plot, f"{index}.5"]) for index, plot in enumerate(plots)]
    path.write_text("\n".join(["line,study,site,year,season,irrigation,y", *rows]), encoding="utf-8")
    phenotypes = read_phenotypes([path])
    pairs = {
        (name, plots[int(y)][1:])
        for name, y in zip(phenotypes.keys["environment"], phenotypes.values["y"], strict=True)
    }
    assert len(pairs) == len(get_environments(phenotypes)) == len({plot[1:] for plot in plots})


def test_only_environments_with_several_sites_are_renamed(read_texts, get_rows):
    phenotypes = read_texts("line,study,loc,y\na,S,Ames,1\nb,S,Kiel,2\nb,S,KIEL,3\nb,S,Kiel,4\na,T,Ames,5\nb,T,,6")
    assert {tuple(row[:2]) for row in get_rows(phenotypes, "environment", "location")} == {
        ("S_Ames", "Ames"),
        ("S_Kiel", "Kiel"),
        ("T", "Ames"),
    }
    assert phenotypes.notes["notices"] == ["Environments were split by 'loc': 'S_Ames', 'S_Kiel'."]


def test_conditions_are_compared_across_files(read_texts):
    phenotypes = read_texts("line,env,trt,y\na,X,dry,1", "line,env,Treatment,y\na,X,wet,2")
    assert get_environments(phenotypes) == ["X_dry", "X_wet"]


def test_a_blank_level_is_an_error(get_error):
    assert "line 3: no 'treatment'" in get_error("line,treatment,y\na,dry,1\na,,2")
    assert "line 4: no 'site'" in get_error("line,env,site,y\na,X,P,1\na,X,Q,2\nb,X,,3")


@pytest.mark.parametrize(
    "text",
    [
        "line,env,trt,y\na,X,1,5\nb,X,2,7\nc,X,3,6\na,X,1,4",
        "line,env,location,y\na,X,A1,5\nb,X,A2,7\nc,X,B1,6",
        "line,env,cycle,y\na,X,C0,5\nb,X,C0,7\nc,X,C1,6",
        "line,env,planting_date,y\na,X,2024-05-01,5\nb,X,2024-05-01,7\na,X,2024-05-02,6",
        "line,env,trial,planting_date,y\na,X,A,2024-04-01,5\nb,X,A,2024-04-01,7\na,X,B,2024-05-01,6",
    ],
    ids=["entry number", "position", "selection cycle", "two days of sowing", "one date for each trial"],
)
def test_columns_that_are_no_conditions(read_texts, text):
    assert get_environments(read_texts(text)) == ["X"]


@pytest.mark.parametrize("levels", [["trocken", "nass"], ["0", "50"]])
def test_a_crossed_column_with_an_unknown_name_needs_a_setting(read_texts, get_error, levels):
    text = build_crossed_table("Stufe", levels, line_count=12)
    assert "'Stufe'" in get_error(text)
    assert len(get_environments(read_texts(text, layout=LayoutOptions(conditions="stufe")))) == 2
    assert get_environments(read_texts(text, layout=LayoutOptions(ignore="Stufe"))) == ["X"]
    assert get_environments(read_texts(text, layout=LayoutOptions(replicate="Stufe"))) == ["X"]


def test_the_location_setting(read_texts, get_rows):
    phenotypes = read_texts("line,Ort,year,y\na,Kiel,2021,1\na,Kiel,2022,2", columns=ColumnOptions(location="Ort"))
    assert get_rows(phenotypes, "environment", "location") == [["Kiel_2021", "Kiel", 1], ["Kiel_2022", "Kiel", 2]]


def test_numbered_sites_with_tied_values_are_columns_of_environments(read_texts):
    assert get_environments(read_texts("line,Site1,Site2\na,1,2\nb,1,2\nc,3,2")) == ["Site1", "Site2"]


def test_studies_within_a_named_environment_are_trials(read_texts):
    keys = read_texts("line,env,studyName,studyDbId,y\na,X,S,1,5\na,X,T,2,6").keys
    assert keys[["environment", "trial"]].to_numpy().tolist() == [["X", "S"], ["X", "T"]]
