"""Reads the official layout of CLEVR and CLEVR-CoGenT."""

QUESTION_TYPES = ("count", "exist", "compare integer", "query attribute", "compare attribute")

_ATTRIBUTES = ("size", "color", "material", "shape")
_LAST_FUNCTIONS = (
    ["count"],
    ["exist"],
    ["equal_integer", "less_than", "greater_than"],
    [f"query_{attribute}" for attribute in _ATTRIBUTES],
    [f"equal_{attribute}" for attribute in _ATTRIBUTES],
)
_TYPE_IDS = {function: index for index, functions in enumerate(_LAST_FUNCTIONS) for function in functions}


def question_type(last_function: str) -> int:
    """The index in `QUESTION_TYPES` of a question whose program ends with this function."""
    return _TYPE_IDS[last_function]
