"""The fixture calrt_device. pytest finds it by itself once calrt is installed."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from calrt import Device, FakeDevice, _native

_LONGEST_NAME = 150


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("calrt").addoption(
        "--calrt-record",
        metavar="FOLDER",
        type=Path,
        help="record each test's device there, to replay with CALRT_DEVICE=replay:path=FOLDER",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "calrt_fake(**options): the options of FakeDevice, where calrt_device is the fake",
    )


def _recording_of(test: pytest.Item, folder: Path) -> Path:
    name = f"{test.path.stem}.{test.nodeid.partition('::')[2]}"
    plain = re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    if plain != name:
        plain += "-" + hashlib.sha256(name.encode()).hexdigest()[:8]
    return folder / f"{plain}.rec"


@pytest.fixture
def calrt_device(request: pytest.FixtureRequest) -> Iterator[Device]:
    """The device that $CALRT_DEVICE names, or the fake, opened for this test alone.

    In "replay:path=FOLDER", the folder has a recording for each test, made with --calrt-record.
    """
    started_in = request.config.invocation_params.dir
    uri = os.environ.get("CALRT_DEVICE", "").strip() or "fake"
    name, options = _native.parse_uri(uri)
    record = None
    if folder := request.config.getoption("--calrt-record"):
        (started_in / folder).mkdir(parents=True, exist_ok=True)
        record = _recording_of(request.node, started_in / folder)
    if name == "replay" and "path" in options and (started_in / options["path"]).is_dir():
        recording = _recording_of(request.node, started_in / options["path"])
        uri = f"replay:path={str(recording).replace(',', ',,')}"

    marker = request.node.get_closest_marker("calrt_fake")
    if name == "fake" and marker is not None:
        merged: dict[str, Any] = options | marker.kwargs
        with FakeDevice(record=record, **merged) as fake:
            yield fake
    else:
        with Device(uri, record=record) as device:
            yield device
