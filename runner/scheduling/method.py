"""The training method: the part of our own code that decides a run's result."""

import hashlib
from pathlib import Path

from runner.sources import Source

_PACKAGE = Path(__file__).resolve().parents[1]
_PARTS = ("contracts", "network", "training", "compiler", "data")


def training_method() -> Source:
    """The sources that build and train a run, as they are on disk now."""
    paths = [path for part in _PARTS for path in (_PACKAGE / part).rglob("*.py")]
    names = sorted(path.relative_to(_PACKAGE).as_posix() for path in paths)
    digest = hashlib.sha256()
    for name in [
        "architecture.py",
        "settings.py",
        *names,
    ]:  # read as text, so that line ends do not matter
        digest.update((name + (_PACKAGE / name).read_text(encoding="utf-8")).encode())
    return Source("<training method>", str(_PACKAGE), digest.hexdigest())
