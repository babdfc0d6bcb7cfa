"""One spelling for an answer, however its file has it."""

import re
import unicodedata

from lgcap_tf.data.records import UNKNOWN

# Not three zeros, since 1.000 may be a thousand.
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]00?")
_BOOLEANS = {"true": "yes", "false": "no"}  # JSON's, and a spreadsheet's TRUE and FALSE


def answer_text(value: str | bool | int | float | None) -> str:
    """In lower case, without stray spaces. Booleans become yes and no, and 2.0 becomes 2."""
    if value is None:
        return UNKNOWN
    text = " ".join(unicodedata.normalize("NFC", str(value)).lower().split())
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else _BOOLEANS.get(text, text)
