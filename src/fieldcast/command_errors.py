"""Conversion of the errors that a user can correct to short messages without a traceback."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

import click

from fieldcast.errors import InputError, sanitize_text

_FIXES = {
    (errno.ENOSPC, errno.EDQUOT, errno.EFBIG): "Free some space, or choose another output directory.",
    (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY): (
        "Check its permissions, close it in other programs, or choose another output directory."
    ),
    (errno.EEXIST, errno.ENOTDIR): "A file has the name of a directory. Move it, or choose another output directory.",
}


class CommandError(InputError, click.ClickException):
    """An `InputError` that both `fieldcast` and `kedro` print without a traceback."""

    def __init__(self, message: object) -> None:
        click.ClickException.__init__(self, sanitize_text(message))


def find_correctable_cause(error: BaseException | None) -> BaseException | None:
    """Return the first `InputError`, `OSError` or `MemoryError` among `error` and its causes, which Kedro wraps."""
    while error and not isinstance(error, InputError | OSError | MemoryError):
        error = error.__cause__
    return error


@contextmanager
def translate_errors() -> Iterator[None]:
    """Raise each error that the user can correct as a `CommandError`."""
    try:
        yield
    except Exception as error:
        match cause := find_correctable_cause(error):
            case InputError():
                raise CommandError(cause) from None
            case OSError():
                location = f"{cause.filename}: " if cause.filename else ""
                fix = next((text for codes, text in _FIXES.items() if cause.errno in codes), "")
                raise CommandError(f"{location}{str(cause.strerror or cause).rstrip('.')}. {fix}".strip()) from None
            case MemoryError():
                raise CommandError(f"Out of memory: {cause}. Use fewer jobs, traits, lines or markers.") from None
        raise
