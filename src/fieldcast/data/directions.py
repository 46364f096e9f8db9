"""The direction in which each trait improves."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from fieldcast.errors import InputError, require_known

type Direction = Literal["higher", "lower"]
type Directions = dict[str, Direction]


def match_trait_names(setting: str, names: Iterable[str], traits: Collection[str]) -> dict[str, str]:
    """Map each of `names` to the trait that it denotes, ignoring letter case and ontology codes if unambiguous.

    Raises:
        InputError: A name denotes no trait. The message names `setting`.
    """
    matched = {}
    for name in names:
        similar = [trait for trait in traits if name.casefold() in _get_spellings(trait)]
        matched[name] = similar[0] if len(similar) == 1 else name
    require_known(setting, "trait", matched.values(), traits)
    return matched


def _get_spellings(trait: str) -> tuple[str, str]:
    return trait.casefold(), trait.partition("|")[0].strip().casefold()


def parse_directions(
    higher_is_better: Iterable[str], lower_is_better: Iterable[str], traits: Collection[str]
) -> Directions:
    """Return the directions that the settings `higher_is_better` and `lower_is_better` give to `traits`."""
    higher = match_trait_names("higher_is_better", higher_is_better, traits).values()
    lower = match_trait_names("lower_is_better", lower_is_better, traits).values()
    if both := set(higher) & set(lower):
        raise InputError(f"The trait {min(both)!r} is in both higher_is_better and lower_is_better. Remove one.")
    directions: Directions = dict.fromkeys(higher, "higher")
    directions.update(dict.fromkeys(lower, "lower"))
    return directions


def infer_directions(
    traits: Iterable[str], directions: Mapping[str, Direction], weighted: Collection[str]
) -> Directions:
    """Return the direction of each of `traits` that has one.

    Args:
        traits: The traits.
        directions: The listed directions, which take precedence.
        weighted: The traits that have an index weight. Like yield traits, they default to "higher".
    """
    return {
        trait: directions.get(trait, "higher")
        for trait in traits
        if trait in directions or trait in weighted or is_yield_trait(trait)
    }


def is_yield_trait(trait: str) -> bool:
    """Whether the name `trait` denotes a yield, and not a loss or reduction of it."""
    name = trait.casefold()
    return "yield" in name and "loss" not in name and "reduction" not in name


def get_sign(directions: Mapping[str, Direction], trait: str) -> int:
    """Return -1 if lower values of `trait` are better. A trait without a direction is ordered from the highest."""
    return -1 if directions.get(trait) == "lower" else 1
