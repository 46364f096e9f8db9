"""The location and the year in the name of an environment."""

import re

_SEPARATORS = " _./-"
_YEAR_AT_EITHER_END = re.compile(r"^((?:19|20)\d\d)(?!\d)|(?<!\d)((?:19|20)\d\d)$")


def remove_year(name: str, year: str) -> str:
    """Return `name` without its known `year`, as IAH1 from IAH1_2019, or AID from AID16. It may be empty."""
    if not year:
        return name
    patterns = [rf"(?<!\d){re.escape(year)}(?!\d)"]
    if re.fullmatch(r"\d{4}", year):
        patterns.append(rf"(?<!\d){year[2:]}$|^{year[2:]}(?!\d)")
    for pattern in patterns:
        if len(parts := re.split(pattern, name, maxsplit=1)) == 2:
            return "_".join(filter(None, (part.strip(_SEPARATORS) for part in parts)))
    return name


def find_year(name: str) -> str:
    """Return the four-digit year at the start or the end of `name`, or an empty string."""
    return match[0] if (match := _YEAR_AT_EITHER_END.search(name)) else ""
