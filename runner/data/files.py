"""Bytes to text."""

import unicodedata
from pathlib import Path

from charset_normalizer import from_bytes

from runner.contracts.errors import InputError

MOST_BYTES = 100_000_000
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""With more candidates than these, short Windows files are taken for something else."""


def read_text(file: Path, encoding: str | None = None) -> str:
    """A file's text, with `\\n` for line ends and each accented letter in one form (NFC)."""
    if not file.is_file():
        raise InputError(f"{file} is not a file." if file.exists() else f"{file} does not exist.")
    if (size := file.stat().st_size) > MOST_BYTES:
        raise InputError(
            f"{file.name} has {size / 1e6:,.0f} MB, and the limit is {MOST_BYTES // 10**6} MB. "
            "Use a part of it."
        )
    try:
        data = file.read_bytes()
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    # Tables of numbers look like noise to the library, so no text is turned down for that.
    match = from_bytes(data, cp_isolation=[encoding] if encoding else ENCODINGS, threshold=9).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError(
            f"{file.name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "Save it as plain text or CSV, or name its encoding, as in encoding=shift_jis."
        )
    if not text or text.isspace():
        raise InputError(f"{file.name} is empty.")
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))
