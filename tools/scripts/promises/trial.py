"""What the checks share: the two builds, running programs, and keeping the score."""

import json
import os
import re
import select
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

Word = str | Path
Outcome = subprocess.CompletedProcess[str]
# A user's own settings would change what the commands do.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("CALRT_")}


class Broken(Exception):
    """A check failed."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Broken(complaint)


def require_same(old: object, new: object) -> None:
    require(old == new, f"the release gives {old!r}\ntoday's build gives {new!r}")


def require_kept(old: set[str], new: set[str]) -> None:
    require(old, "the release has none, so nothing was compared")
    require(old <= new, "gone: " + ", ".join(sorted(old - new)))


def attempt(
    *command: Word, cwd: Path | None = None, stdin: str = "", timeout: int = 900, **variables: Word
) -> Outcome:
    return subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=ENVIRONMENT | {name: str(value) for name, value in variables.items()},
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )


def describe(outcome: Outcome) -> str:
    output = (outcome.stdout[-1500:] + outcome.stderr[:1500]).strip()
    return f"{shlex.join(outcome.args)}\nended with status {outcome.returncode}:\n{output}"


def run(*command: Word, **options: Any) -> str:
    """The output of a command that must succeed."""
    outcome = attempt(*command, **options)
    require(outcome.returncode == 0, describe(outcome))
    return outcome.stdout


def document(outcome: Outcome) -> Any:
    require(outcome.stdout.startswith("{"), describe(outcome))
    return json.loads(outcome.stdout)


@dataclass
class Build:
    folder: Path
    install_to: Path

    def program(self, name: str) -> Path:
        return self.folder / "bin" / name

    @cached_property
    def cache(self) -> dict[str, str]:
        text = (self.folder / "CMakeCache.txt").read_text()
        return dict(re.findall(r"^(\w+):\w+=(.*)", text, re.MULTILINE))

    @cached_property
    def prefix(self) -> Path:
        """Where its libraries and headers are installed."""
        run("cmake", "--install", self.folder, "--prefix", self.install_to, "--component=libraries")
        return self.install_to

    @property
    def libraries(self) -> Path:
        return self.prefix / self.cache["CMAKE_INSTALL_LIBDIR"]

    @property
    def cc(self) -> list[Word]:
        return [self.cache["CMAKE_C_COMPILER"]]

    @property
    def cxx(self) -> list[Word]:
        return [self.cache["CMAKE_CXX_COMPILER"], "-std=c++20"]

    def pkg_config(self, *arguments: str) -> list[str]:
        path = f"{self.libraries}/pkgconfig:{ENVIRONMENT.get('PKG_CONFIG_PATH', '')}"
        return shlex.split(run("pkg-config", *arguments, PKG_CONFIG_PATH=path))

    def flags(self, *modules: str) -> list[str]:
        return self.pkg_config("--cflags", "--libs", *modules)


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0


@dataclass
class Trial:
    """One group of checks, of one release against today's build."""

    title: str
    source: Path  # The release's.
    old: Build
    new: Build
    work: Path
    tally: Tally

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Work that is reported only if it fails."""
        try:
            yield
        # A missing file or field is as much a broken promise as a wrong value.
        except (Exception, SystemExit) as error:
            self.tally.failed += 1
            reason = str(error) if isinstance(error, Broken) else repr(error)
            print(f"FAILED {self.title}: {name}", *reason.splitlines(), sep="\n    ", flush=True)

    @contextmanager
    def check(self, name: str) -> Iterator[None]:
        with self.step(name):
            yield
            self.tally.passed += 1
            print(f"ok     {self.title}: {name}", flush=True)

    def command(self, build: Build, line: str, stdin: str = "") -> Outcome:
        """Runs one of a build's programs in the work folder."""
        name, *arguments = shlex.split(line)
        return attempt(build.program(name), *arguments, cwd=self.work, stdin=stdin, timeout=120)

    def result(self, build: Build, line: str) -> Any:
        """The JSON of a command that must succeed."""
        outcome = self.command(build, line + " --json")
        require(outcome.returncode == 0, describe(outcome))
        return document(outcome)

    @contextmanager
    def background(self, build: Build, line: str) -> Iterator[IO[str]]:
        """Runs a server in the work folder, gives its output, and requires that it ends cleanly."""
        name, *arguments = shlex.split(line)
        with (
            (self.work / f"{name}.log").open("w") as log,
            subprocess.Popen(
                [str(build.program(name)), *arguments],
                cwd=self.work,
                env=ENVIRONMENT,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            ) as process,
        ):
            try:
                assert process.stdout
                require(select.select([process.stdout], [], [], 60)[0], f"{name} says nothing")
                yield process.stdout
                process.terminate()
                require(process.wait(60) == 0, f"{name} failed; see {log.name}")
            finally:
                process.kill()
