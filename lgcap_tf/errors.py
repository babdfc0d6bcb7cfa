"""The exceptions that users are meant to see."""


class InputError(ValueError):
    """Something that the user supplied is wrong. The message is one line that names the cause."""


class Diverged(InputError):
    """Training reached a loss or a weight that is not finite."""
