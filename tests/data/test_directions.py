import pytest

from fieldcast.data.directions import infer_directions, match_trait_names, parse_directions
from fieldcast.errors import InputError


def test_only_yields_and_weighted_traits_have_a_default_direction():
    traits = ["Grain_Yield", "yield_loss", "YieldReduction", "moisture", "oil", "straw yield"]
    expected = {"Grain_Yield": "higher", "oil": "higher", "straw yield": "lower"}
    assert infer_directions(traits, {"straw yield": "lower"}, {"oil": 1}) == expected


def test_letter_case_is_ignored_unless_it_tells_traits_apart():
    assert match_trait_names("traits", ["HEIGHT", "ph"], ["Height", "ph", "PH"]) == {"HEIGHT": "Height", "ph": "ph"}
    with pytest.raises(InputError, match="traits names 'Ph'"):
        match_trait_names("traits", ["Ph"], ["ph", "PH"])


def test_a_trait_cannot_have_both_directions():
    with pytest.raises(InputError, match="'height' is in both"):
        parse_directions(["Height"], ["height"], ["height"])
