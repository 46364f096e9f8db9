"""The order in which traits are reported."""

from collections.abc import Sequence

from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.directions import is_yield_trait
from fieldcast.preprocessing.observations import find_usable_traits


def order_traits(dataset: BreedingDataset, named_traits: Sequence[str]) -> list[str]:
    """Return the usable traits of `dataset` in the order of `named_traits`, or if it is empty, with yield first."""
    usable = find_usable_traits(dataset, named_traits)
    if named_traits:
        order = [name.casefold() for name in named_traits]
        return sorted(
            usable, key=lambda trait: order.index(trait.casefold()) if trait.casefold() in order else len(order)
        )
    return sorted(usable, key=lambda trait: not is_yield_trait(trait))
