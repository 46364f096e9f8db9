"""The error type for invalid input, and helpers that format its messages."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice


class InputError(ValueError):
    """An error that the user can correct. Its message gives the file, the location and the fix."""


def quote_names(names: Iterable[object], max_count: int = 4) -> str:
    """Format the first `max_count` names with quotes, so that whitespace and control characters are visible."""
    quoted = [repr(str(name)) for name in islice(names, max_count + 1)]
    return ", ".join(quoted[:max_count]) + (", ..." if len(quoted) > max_count else "")


def require_known(setting: str, kind: str, names: Iterable[str], valid_names: Collection[str]) -> None:
    """Raise an `InputError` for the first of `names` that is not in `valid_names`.

    Args:
        setting: The key that supplied `names`.
        kind: What the names denote, such as "trait".
        names: The names to validate.
        valid_names: The accepted names.
    """
    valid = set(valid_names)
    for name in names:
        if name not in valid:
            raise InputError(
                f"{setting} names {name!r}, which is no {kind}.{format_suggestion(name, valid_names)} "
                f"There are {quote_names(valid_names, 12)}."
            )


def sanitize_text(text: object) -> str:
    """Replace the control characters in `text`, except newlines, so that a terminal or SVG cannot interpret them."""
    return "".join(char if char.isprintable() or char == "\n" else "\N{REPLACEMENT CHARACTER}" for char in str(text))


def format_suggestion(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the valid name closest to `name`, or an empty string."""
    by_folded = {candidate.casefold(): candidate for candidate in valid_names}
    closest = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[closest[0]]!r}?" if closest else ""
