"""What a sweep may ask for."""

from runner.contracts.errors import InputError

MOST_RUNS = 200_000
MOST_LENGTH = 1_000_000
MOST_LAYERS = 256


def require(what: str, amount: int, most: int) -> None:
    if amount > most:
        raise InputError(f"{what} is {amount:,}; the limit is {most:,}.")
