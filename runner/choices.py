"""What commands share with the settings. It stands apart so that `--help` loads no pydantic."""

from pathlib import Path
from typing import Literal, TypeAlias

DEFAULT_FOLDER = Path("results/default")

EngineChoice: TypeAlias = Literal["auto", "compiled", "torch"]
