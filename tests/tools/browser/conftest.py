"""Debian's Chromium, kept off the network, and servers for it to look at."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
PROGRAMS = Path(os.environ.get("CALRT_PROGRAMS", ROOT / "build/bin"))
END = 128
# Playwright turns most background services off. These two get no server, and any other no host.
OFFLINE = [
    "--autofill-server-url=data:,",
    "--component-updater=url-source=data:",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]


def require_only_loopback(net_log):
    events = json.loads(net_log.read_text())
    names = {number: name for name, number in events["constants"]["logEventTypes"].items()}
    addresses = set()
    for event in events["events"]:
        assert names[event["type"]] not in ("UDP_BYTES_SENT", "HOST_RESOLVER_MANAGER_JOB"), event
        if names[event["type"]] == "TCP_CONNECT_ATTEMPT" and "address" in event.get("params", {}):
            addresses.add(event["params"]["address"].rsplit(":", 1)[0])
    assert addresses <= {"127.0.0.1"}


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    api = pytest.importorskip("playwright.sync_api", reason="tools/test.sh installs playwright")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed; tools/test.sh installs it")
    api.expect.set_options(timeout=30_000)
    net_log = tmp_path_factory.mktemp("chromium") / "net.json"
    with api.sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=chromium, args=[*OFFLINE, f"--log-net-log={net_log}"]
        )
        yield launched
        launched.close()
    require_only_loopback(net_log)


@pytest.fixture(scope="session")
def expect(browser):
    from playwright.sync_api import expect

    return expect


@pytest.fixture
def page(browser):
    """Its `requests` are all that it asked for, and `complaints` what its policy refused."""
    with browser.new_context(viewport={"width": 1100, "height": 700}) as context:
        page = context.new_page()
        page.requests, page.complaints, errors = [], [], []
        page.on("request", lambda request: page.requests.append(request))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Policy" in line.text and page.complaints.append(line.text))
        yield page
        assert not errors


@pytest.fixture
def run(tmp_path):
    def run(program, *arguments):
        command = [PROGRAMS / program, *arguments]
        return subprocess.run(command, cwd=tmp_path, stdout=subprocess.DEVNULL).returncode

    return run


@pytest.fixture
def start(tmp_path):
    """Starts a program, with its stderr as its `stdout` too."""
    started = []

    def start(program, *arguments):
        command = [PROGRAMS / program, *arguments]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen(command, cwd=tmp_path, **output))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Four KV rows of 256, and a tokenizer whose ids are ASCII codes."""
    monkeypatch.syspath_prepend(ROOT / "tests/tools/bindings/python")
    from llm_rig import with_ascii_text

    return with_ascii_text(tmp_path / "chat")


@pytest.fixture
def serve(start, package, tmp_path):
    """Serves `replies`, which are by the question, and gives the process with its `url`."""

    def serve(*options, replies=None, fake="job_ms=0"):
        script = [
            {"after": list(f"{question};>".encode()), "reply": [*reply.encode(), END]}
            for question, reply in (replies or {}).items()
        ]
        (tmp_path / "script.json").write_text(json.dumps(script))
        device = ["--device", f"fake:script=script.json,{fake}"] if fake else []
        server = start("calrt-serve", package, "--port", "0", *device, *options)
        line = next(line for line in server.stdout if "http://" in line)
        server.url = re.search(r"http://[\d.:]+", line)[0]
        return server

    return serve
