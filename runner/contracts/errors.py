"""The one error that is the user's to fix."""


class InputError(ValueError):
    """Bad input. The message names the cause in a line or two and is shown without a traceback."""
