"""The exceptions."""


class Error(Exception):
    """Any failure of CALRT's. The message says what failed, where, and what to do.

    `code` is the kind as the commands' JSON spells it, such as "bad_package".
    """

    __module__ = "calrt"
    code: str = "internal"


class InputError(Error, ValueError):
    """An argument, a device URI, an array or a request is wrong, or beyond a limit."""

    __module__ = "calrt"
    code = "invalid_argument"


class ContextFullError(InputError):
    """The tokens do not fit the model's context."""

    __module__ = "calrt"
    code = "context_full"


class PackageError(Error):
    """A package is missing, malformed or incomplete."""

    __module__ = "calrt"
    code = "bad_package"


class UnsupportedError(Error):
    """The input is valid, but uses something that CALRT or the device does not implement."""

    __module__ = "calrt"
    code = "unsupported"


class DeviceError(Error):
    """The device cannot be had, refused a call, failed a job, timed out or was lost."""

    __module__ = "calrt"
    code = "device_failed"


_CLASSES: dict[str, type[Error]] = {
    **dict.fromkeys(("invalid_argument", "usage", "bad_input", "limit_exceeded"), InputError),
    "context_full": ContextFullError,
    "bad_package": PackageError,
    "unsupported": UnsupportedError,
}


def error_of(code: str, message: str) -> Error:
    """The exception for an error of the C++ libraries."""
    error = _CLASSES.get(code, DeviceError if code.startswith("device_") else Error)(message)
    error.code = code
    return error
