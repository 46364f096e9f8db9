import pytest

from fieldcast.errors import InputError
from fieldcast.io.genetic_map import read_genetic_map
from fieldcast.io.pedigree import read_parent_pairs


def write_file(directory, text):
    (directory / "input.csv").write_text(text)
    return directory / "input.csv"


@pytest.mark.parametrize(
    "text",
    [
        "marker,chromosome,position_cm\n007,1A,0.5\nm2,01,12.25\nm3,0,0\nm4,1A,\n",
        "Consensus map\n\nSNP;Chr;bp;Position (cM)\n007;1A;1000;0,5\n\nm2;01;90000;12,25\n",
        "LG\tLocus\tPos\n1A\t007\t0.5\n01\tm2\t12.25\n01\tm2\t12.25\n",
        '"","chr","cM"\n"007","1A",0.5\n"m2","01",12.25\n',
    ],
)
def test_usual_layouts_give_the_same_map(tmp_path, text):
    positions = read_genetic_map(write_file(tmp_path, text)).positions
    assert positions.reset_index().to_numpy().tolist() == [["007", "1A", 0.5], ["m2", "01", 12.25]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("marker,chromosome,position\nm1,1,5\nm2,1,3321482\n", "line 3: the position 3321482 is in base pairs"),
        ("marker,chromosome,position_cm\nm1,1,5\nm1,2,5\n", "line 3: 'm1' has a second position"),
        ("marker,chromosome,position_cm\nm1,1,5\nm2,1,far\n", "line 3, column 'position_cm': 'far'"),
        ("marker,position_cm\nm1,5\n", "no column has a usual name for the chromosome"),
    ],
)
def test_an_invalid_map_is_an_error_with_its_location(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_genetic_map(write_file(tmp_path, text))


def test_pairs_keep_their_names_as_text_and_need_both_parents(tmp_path):
    pairs = read_parent_pairs(write_file(tmp_path, "Crossing block\nPar2;Par1\n007;NA\n"))
    assert pairs[["female", "male"]].to_numpy().tolist() == [["NA", "007"]]
    with pytest.raises(InputError, match="line 3: a cross needs two parents"):
        read_parent_pairs(write_file(tmp_path, "female,male\na,b\nc,\n"))
