"""Prints what each stage of the compiler has made, if RECURBENCH_DEBUG asks for it.

The variable holds any of the words in `STAGES`, with commas between them.
"""

import os
import sys
from collections.abc import Callable

from runner.contracts.errors import InputError

STAGES = ("forward", "backward", "vectors", "loops", "llvm", "assembly")


def show(stage: str, listing: Callable[[], object]) -> None:
    """Print a stage's listing to standard error. The listing is made only if it is wanted."""
    wanted = os.environ.get("RECURBENCH_DEBUG", "").replace(",", " ").split()
    if unknown := [word for word in wanted if word not in STAGES]:
        raise InputError(f"RECURBENCH_DEBUG has no {unknown[0]!r}: use any of {', '.join(STAGES)}")
    if stage in wanted:
        print(f"==== {stage} ====\n{listing()}", file=sys.stderr)
