"""One name for each line that several files contain."""

from collections.abc import Mapping, Sequence

import pandas as pd

from fieldcast.preprocessing.name_matching import match_names


def unify_line_names(names_by_file: Sequence[pd.Index], synonyms: Mapping[str, str]) -> list[pd.Index]:
    """Rename the lines of each file so that a line has the same name in all. Names stay unique within a file.

    Args:
        names_by_file: The unique names in each file.
        synonyms: Of two names that it pairs, the value is kept. Otherwise the earlier file's spelling is.
    """
    unified: list[pd.Index] = []
    for names in names_by_file:
        known = {name for earlier in unified for name in earlier}
        matched = match_names([name for name in names if name not in known], known - set(names), synonyms)
        unique = {earlier: name for name, earlier in matched.items()}
        preferred = {earlier: name for earlier, name in unique.items() if synonyms.get(earlier) == name}
        renamed = {name: earlier for earlier, name in unique.items() if earlier not in preferred}
        unified = [*(_rename_lines(earlier, preferred) for earlier in unified), _rename_lines(names, renamed)]
    return unified


def _rename_lines(names: pd.Index, new_names: Mapping[str, str]) -> pd.Index:
    return pd.Index([new_names.get(name, name) for name in names], dtype="str") if new_names else names
