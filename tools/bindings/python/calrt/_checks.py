"""Checks of arguments that the native code would refuse with no reason."""

import math
import operator

from calrt._errors import InputError

_LONGEST_TIMEOUT = 1e6


def word(name: str, value: int) -> int:
    if not 0 <= operator.index(value) < 2**32:
        raise InputError(f"{name} is {value}, and must be from 0 to {2**32 - 1}")
    return operator.index(value)


def timeout_in_ms(timeout: float | None) -> int | None:
    if timeout is not None and not 0 < timeout <= _LONGEST_TIMEOUT:
        raise InputError(f"timeout is {timeout}; give up to {_LONGEST_TIMEOUT:.0f} seconds")
    return None if timeout is None else math.ceil(timeout * 1000)
