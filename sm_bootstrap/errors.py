"""The errors that users are meant to see. Anything else is a bug and keeps its traceback."""


class InputError(ValueError):
    """A file, option or parameter cannot be used. The message is one line that names the cause."""


class Cancelled(Exception):
    """Raised by a progress callback to end a long computation."""
