"""This process's part in keras-tuner's parallel mode, which environment variables set."""

import os
from typing import Literal

from lgcap_tf.errors import InputError

type Role = Literal["alone", "chief", "worker"]
_VARIABLES = ("KERASTUNER_TUNER_ID", "KERASTUNER_ORACLE_IP", "KERASTUNER_ORACLE_PORT")


def find_role() -> Role:
    if not any(name in os.environ for name in _VARIABLES):
        return "alone"
    if missing := [name for name in _VARIABLES if not os.environ.get(name)]:
        raise InputError(f"a parallel study also needs {' and '.join(missing)} to be set")
    tuner_id, _, port = (os.environ[name] for name in _VARIABLES)
    if not port.isdecimal() or not 0 < int(port) < 2**16:
        raise InputError(f"KERASTUNER_ORACLE_PORT is {port}, which is not a port")
    return "chief" if "chief" in tuner_id else "worker"


def chief_address() -> str:
    return f"{os.environ['KERASTUNER_ORACLE_IP']}:{os.environ['KERASTUNER_ORACLE_PORT']}"
