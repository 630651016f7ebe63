"""The error for bad input, worded for Python or for the command line."""

import re

from thermolib.options import PARAMETERS


def with_flags(text: str) -> str:
    """`text` with each `parameter` named as the command's option instead."""
    for flag, parameter in PARAMETERS.items():
        text = text.replace(f"`{parameter}`", flag)
    return text


class InputError(ValueError):
    """Bad input. The message is one sentence, which says what is wrong and what to do.

    It may be written with the command's flags, which become the parameters' names. `with_flags` turns them back.
    """

    def __init__(self, message: str) -> None:
        def parameter(flag: re.Match[str]) -> str:
            return f"`{PARAMETERS[flag[0]]}`" if flag[0] in PARAMETERS else flag[0]

        super().__init__(re.sub(r"(?<!\S)--[a-z]+(-[a-z]+)*", parameter, message))


def require_positive(**values: float | None) -> None:
    """Refuses any of the parameters that is given and is not a finite number above zero."""
    for name, value in values.items():
        if value is not None and not 0 < value < float("inf"):
            raise InputError(f"`{name}` must be a positive number, not {value}.")
