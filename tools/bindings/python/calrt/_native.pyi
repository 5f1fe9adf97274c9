from collections.abc import Mapping, Sequence
import os
from typing import overload


def version() -> str: ...

def bf16_bits(tensor: object) -> object: ...

class Package:
    def __init__(self, folder: str | os.PathLike) -> None: ...

class Device:
    @overload
    def __init__(self, uri: str) -> None: ...

    @overload
    def __init__(self, weak_owner: object, options: Mapping[str, str], script: Sequence[tuple[Sequence[int], Sequence[int]]], graphs: Sequence[str], has_logits: bool) -> None: ...

    @property
    def name(self) -> str:
        """The back end that does the work, such as 'fake'."""

    @property
    def is_hardware(self) -> bool:
        """Whether jobs run on a real NPU."""

def record_device(device: Device, file: str | os.PathLike) -> None: ...

def close_device(device: Device) -> None: ...

def fake_job_count(device: Device) -> int: ...

def fake_busy_seconds(device: Device) -> float: ...

def default_uri(package: Package) -> str: ...
