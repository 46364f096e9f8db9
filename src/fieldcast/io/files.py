"""Access to plain or compressed files as bytes or as lines of text."""

import bz2
import gzip
import hashlib
import io
import lzma
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes

from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError
from fieldcast.io.limits import MAX_COUNTS, check_limit

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
# The empty block that ends every BGZF file (SAM specification, section 4.1.2).
_BGZF_EOF = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
# Genotype files can exceed the memory, so only this many bytes are passed to the encoding detector.
_MAX_DETECTION_BYTES = 2**23


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open `path` as a stream of decompressed bytes. I/O errors are raised as `InputError`."""
    if not path.is_file():
        problem = "this is a directory, not a file" if path.is_dir() else "there is no such file"
        raise InputError(f"{path}: {problem}. Check the path.")
    try:
        with path.open("rb", buffering=2**18) as stream:
            start = stream.read(16)
            stream.seek(max(0, path.stat().st_size - len(_BGZF_EOF)))
            if start[:4] + start[12:] == _BGZF_EOF[:4] + _BGZF_EOF[12:16] and stream.read() != _BGZF_EOF:
                raise EOFError("the BGZF end-of-file marker is absent")
            stream.seek(0)
            decompress = next((opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None)
            yield decompress(stream) if decompress else stream
    except PermissionError:
        raise InputError(f"{path}: no permission to read it. Close it if it is open elsewhere.") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path}: the file is truncated or corrupt ({error}). Copy it again.") from None


def read_first_bytes(path: Path, count: int = 8) -> bytes:
    """Return the first `count` decompressed bytes of `path`."""
    with open_bytes(path) as stream:
        return stream.read(count)


def read_lines(path: Path, reading: ReaderOptions) -> Iterator[tuple[int, str]]:
    """Yield each line's 1-based number and its normalized text, without the line terminator.

    Args:
        path: A plain or compressed text file.
        reading: Supplies `encoding`, which is detected if unset.
    """
    encoding = reading.encoding or _detect_encoding(path)
    with open_bytes(path) as stream:
        line_number = character_count = 0
        try:
            text = io.TextIOWrapper(stream, encoding)
            while line := text.readline(MAX_COUNTS["characters in one row"] + 1):
                line_number += 1
                character_count += len(line)
                check_limit(path, "characters in one row", len(line))
                check_limit(path, "bytes unpacked", character_count)
                check_limit(path, "rows", line_number)
                if "\0" in line:
                    raise UnicodeError
                yield line_number, normalize_text(line.removesuffix("\n"))
        except LookupError:
            raise InputError(f"reading.encoding: {encoding!r} is not an encoding. Try cp1250.") from None
        except UnicodeError:
            raise InputError(
                f"{path}: the content after line {line_number} is not text in {encoding}. Check that it is the "
                "correct file, save it as UTF-8, or set reading.encoding (to cp1252, for example)."
            ) from None


def normalize_text(text: str) -> str:
    """Return `text` in Unicode NFC, without byte order marks or no-break spaces, so that equal names match."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text.replace("\ufeff", "").replace("\u00a0", " "))


def _detect_encoding(path: Path) -> str:
    with open_bytes(path) as stream:
        content = stream.read(_MAX_DETECTION_BYTES)
        if stream.read(1):  # Do not end inside a UTF-8 sequence.
            content = content.rstrip(bytes(range(128, 256)))
    # Other code pages would garble names. So would the noise score, which is meant for prose and rates
    # a UTF-8 minus sign below its Windows-1252 misreading: the other arguments disable it.
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], steps=1, chunk_size=1, threshold=100).best()
    return match.encoding if match else "utf_8"


def compute_checksum(path: Path) -> str:
    """Return the SHA-256 of the bytes stored at `path`."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
