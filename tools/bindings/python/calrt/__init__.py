"""Runs compiled models on Calculet NPUs, or on a stand-in for one. docs/python.md is the manual."""

from calrt import _native
from calrt._device import Device, FakeDevice
from calrt._errors import (
    ContextFullError,
    DeviceError,
    Error,
    InputError,
    PackageError,
    UnsupportedError,
)

__version__: str = _native.version()

__all__ = [
    "ContextFullError",
    "Device",
    "DeviceError",
    "Error",
    "FakeDevice",
    "InputError",
    "PackageError",
    "UnsupportedError",
]
