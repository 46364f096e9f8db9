"""Matching of line names between files."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping

import pandas as pd

from fieldcast.errors import InputError, quote_names


def match_names(
    names: Collection[str], known_names: Collection[str], synonyms: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Map `names` to `known_names`: exactly, then through `synonyms`, then ignoring letter case if that is unique."""
    known_names, synonyms = set(known_names), synonyms or {}
    symmetric = {**{second: first for first, second in synonyms.items()}, **synonyms}
    matched = {name: name for name in names if name in known_names}
    matched |= {
        name: symmetric[name] for name in names if name not in known_names and symmetric.get(name) in known_names
    }
    case_counts = Counter(map(str.casefold, names))
    unmatched = [name for name in names if name not in matched and case_counts[name.casefold()] == 1]
    return matched | _match_by_key(unmatched, known_names - set(matched.values()), str.casefold)


def find_near_matches(names: Iterable[str], known_names: Iterable[str]) -> dict[str, str]:
    """Map `names` to the `known_names` that differ only in punctuation, leading zeros or R's prefix X."""
    return _match_by_key(names, known_names, _normalize_line_name)


def create_no_match_error(
    first_file: str, first_names: pd.Index, second_file: str, second_names: pd.Index
) -> InputError:
    """Create the error for two files whose line names are disjoint."""
    return InputError(
        f"{first_file} and {second_file} share no line name. The first has {quote_names(first_names)}, and the second "
        f"has {quote_names(second_names)}. Name the right column with columns.line or columns.sample, or give a table "
        "of synonyms."
    )


def _normalize_line_name(name: str) -> str:
    return re.sub(r"^x(?=\d)|(?<!\d)0+(?=\d)|[\W_]", "", name.casefold())


def _match_by_key(names: Iterable[str], known_names: Iterable[str], get_key: Callable[[str], str]) -> dict[str, str]:
    by_key: dict[str, list[str]] = {}
    for name in known_names:
        by_key.setdefault(get_key(name), []).append(name)
    matches = {name: by_key.get(get_key(name), []) for name in names}
    return {name: found[0] for name, found in matches.items() if len(found) == 1}
