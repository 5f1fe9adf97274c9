"""Runs compiled models on Calculet NPUs, or on a stand-in for one. docs/python.md is the manual."""

from calrt import _native, testing
from calrt._device import Device, FakeDevice
from calrt._errors import (
    ContextFullError,
    DeviceError,
    Error,
    InputError,
    PackageError,
    UnsupportedError,
)
from calrt._llm import LLM
from calrt._package import inspect
from calrt._replies import Function, Logprob, Piece, Reply, ToolCall, Usage
from calrt._session import Session, TensorInfo, Timing
from calrt._stream import Stream

__version__: str = _native.version()

__all__ = [
    "ContextFullError",
    "Device",
    "DeviceError",
    "Error",
    "FakeDevice",
    "Function",
    "InputError",
    "LLM",
    "Logprob",
    "PackageError",
    "Piece",
    "Reply",
    "Session",
    "Stream",
    "TensorInfo",
    "Timing",
    "ToolCall",
    "UnsupportedError",
    "Usage",
    "inspect",
    "testing",
]
