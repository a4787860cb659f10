"""The one exception that users are meant to read."""


class InputError(ValueError):
    """Something that the user supplied cannot be used. The message names it and the cause."""
