"""Reads a text file in whichever of the common encodings it was saved."""

import unicodedata
from pathlib import Path

from charset_normalizer import from_bytes

from runner.contracts.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""With more candidates than these, short Windows files are taken for something else."""


def read_text(file: Path, encoding: str | None = None, most_mb: int = 100) -> str:
    """A file's text, with `\\n` for line ends and each accented letter in one form (NFC)."""
    if not file.is_file():
        raise InputError(f"{file} is not a file." if file.exists() else f"{file} does not exist.")
    if (size := file.stat().st_size) > most_mb * 10**6:
        raise InputError(
            f"{file.name} has {size / 1e6:,.0f} MB, and the limit is {most_mb} MB. "
            "Use a part of it."
        )
    try:
        data = file.read_bytes()
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    # Tables of numbers look like noise to the library, so its scores of how likely a text is have
    # no say: the first of the encodings that fits the bytes is taken.
    allowed = [encoding.lower().removesuffix("-sig")] if encoding else ENCODINGS
    matches = from_bytes(data, cp_isolation=allowed, threshold=99, preemptive_behaviour=False)
    match = min(matches, key=lambda match: match.encoding == ENCODINGS[-1], default=None)
    if match is None or (text := str(match)).count("\0") > len(text) / 100:
        raise InputError(
            f"{file.name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "Save it as plain text or CSV, or name its encoding, as in encoding=shift_jis."
        )
    if not text or text.isspace():
        raise InputError(f"{file.name} is empty.")
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    return unicodedata.normalize("NFC", text)
