"""What the scripts that drive calrt-serve share: starting it, and the fake device's formula."""

import argparse
import http.client
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# A server that keeps a client waiting for this many seconds has hung.
PATIENCE = 60
FIRST_HASH = 2166136261


def next_hash(state: int, token: int, position: int) -> int:
    """The fake device's hash of a KV row, after one more token."""
    return ((state ^ token) * 16777619 ^ position) * 16777619 & 0xFFFFFFFF


def formula_tokens(prompt: list[int], count: int, vocabulary: int) -> list[int]:
    """The tokens that greedy decoding on the fake device adds to a prompt."""
    history = list(prompt)
    state = FIRST_HASH
    for position in range(len(prompt) + count - 1):
        state = next_hash(state, history[position], position)
        if position >= len(prompt) - 1:
            history.append((state >> 8) % vocabulary)
    return history[len(prompt) :]


def add_programs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--programs",
        type=Path,
        default=ROOT / "build/bin",
        help="the folder with calrt-serve (default build/bin)",
    )


@dataclass
class Server:
    pid: int
    port: int

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def metrics(self) -> dict[str, float]:
        with closing(self.connect()) as connection:
            connection.request("GET", "/metrics")
            lines = connection.getresponse().read().decode().splitlines()
        pairs = (line.split() for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in pairs}


@contextmanager
def serving(programs: Path, package: Path, *options: str) -> Iterator[Server]:
    """Runs calrt-serve on a free loopback port, and requires that it drains cleanly."""
    log = package.with_suffix(".log")
    command = [str(programs / "calrt-serve"), str(package), "--port", "0", *options]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        try:
            assert process.stdout
            if line := process.stdout.readline():
                yield Server(process.pid, int(line.rsplit(b":", 1)[1]))
                process.terminate()
            process.wait(PATIENCE)
        finally:
            status = process.poll()
            process.kill()
            if status:
                raise SystemExit(
                    f"calrt-serve ended with status {status}:\n{log.read_text()[-8000:]}"
                )
