"""Size limits of input files. A file that exceeds one is more likely corrupt than valid."""

from pathlib import Path

from fieldcast.errors import InputError

MAX_COUNTS = {
    "lines": 1_000_000,
    "markers": 20_000_000,
    "rows": 100_000_000,
    "calls": 20_000_000_000,
    "lines in a kinship": 100_000,
    "characters in one row": 2**28,
    "bytes unpacked": 2**40,
    "bytes unpacked in a workbook or R file": 2**33,
}


def check_limit(path: Path | str, quantity: str, count: int) -> None:
    """Raise an `InputError` if `count` exceeds its limit.

    Args:
        path: The input, for the message.
        quantity: A key of `MAX_COUNTS`.
        count: The amount read so far.
    """
    if count > MAX_COUNTS[quantity]:
        raise InputError(
            f"{path}: more than {MAX_COUNTS[quantity]:,} {quantity}, which is the maximum that fieldcast reads. "
            "Check that this is the correct file, or filter or split it."
        )


def check_size(path: Path | str, line_count: int, marker_count: int) -> None:
    """Raise an `InputError` that names `path` if a `line_count` × `marker_count` matrix exceeds a limit."""
    check_limit(path, "lines", line_count)
    check_limit(path, "markers", marker_count)
    check_limit(path, "calls", line_count * marker_count)
