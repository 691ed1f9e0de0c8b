"""Ready experiments. Each is a file in library/: a question, sweeps, a figure and claims."""

import tomllib
from pathlib import Path

LIBRARY = Path(__file__).with_name("library")


def available() -> dict[str, str]:
    """Each study's question, by name."""
    files = sorted(LIBRARY.glob("*.toml"))
    return {file.stem: tomllib.loads(file.read_text("utf-8"))["question"] for file in files}
