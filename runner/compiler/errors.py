"""How the compiler declines, so that its callers can fall back on torch."""

from collections.abc import Iterator
from contextlib import contextmanager

from runner.contracts.errors import InputError


class UnsupportedError(Exception):
    """These stages cannot be compiled. The message says why, in one line."""


@contextmanager
def failure_as_unsupported(what_happened: str = "the compiler failed") -> Iterator[None]:
    """Turn any unexpected exception into an UnsupportedError that names it.

    The compiler rests on llvmlite and on private parts of torch. Callers import and use it inside
    this, so that when one of those breaks, the work still gets done on torch.
    """
    try:
        yield
    except (UnsupportedError, InputError):
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise UnsupportedError(f"{what_happened} ({cause})") from error
