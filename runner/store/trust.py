"""Which code this user has trained with, and so may be run from its copy in a results folder.

A results folder may come from a stranger. Each fingerprint is an empty file in the user's own data
folder, which no results folder can add to.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from runner.sources import Source


def remember(sources: Iterable[Source]) -> None:
    with suppress(OSError):  # without a home to write to, stored code must be trusted by a flag
        for source in sources:
            if source.is_code:
                _folder().mkdir(parents=True, exist_ok=True)
                (_folder() / source.digest).touch()


def is_trusted(digest: str) -> bool:
    return digest.isalnum() and (_folder() / digest).is_file()


def _folder() -> Path:
    return user_data_path("recurbench", appauthor=False) / "trusted"
