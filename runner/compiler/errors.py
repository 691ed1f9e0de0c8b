"""How the compiler declines."""


class UnsupportedError(Exception):
    """These stages cannot be compiled. The message says why, in one line."""
