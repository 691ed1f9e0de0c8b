"""What a sweep may ask for."""

from runner.contracts.errors import InputError

MOST_RUNS = 200_000
MOST_STEPS = 10_000_000
MOST_BATCH = 65_536
MOST_LENGTH = 1_000_000
MOST_LAYERS = 256
MOST_SECONDS = 10_000_000


def require(what: str, amount: int, most: int) -> None:
    if amount > most:
        raise InputError(f"{what} is {amount:,}; the limit is {most:,}.")
