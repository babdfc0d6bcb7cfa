"""Users' names, made to fit a plot."""

_LONGEST = 28


def shorten(name: str) -> str:
    return name if len(name) <= _LONGEST else f"{name[: _LONGEST - 1]}…"
