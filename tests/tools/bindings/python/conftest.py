"""What the Python package's tests share. ctest runs them, with the build on PYTHONPATH."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from calrt.testing import Graph, build_package

import calrt

ROOT = Path(__file__).resolve().parents[4]
BUILD = Path(calrt.__file__).parents[2]


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def package(tmp_path):
    """Makes a package whose graph "g" has an input x and an output y."""

    def make(x="4xf32", y=None, name="package", **options):
        return build_package(tmp_path / name, {"g": Graph({"x": x}, {"y": y or x})}, **options)

    return make


@pytest.fixture
def echo(package):
    """Makes a session whose output is its input."""

    def make(form="4xf32", **options):
        fake = calrt.FakeDevice(graphs={"g": lambda x: x}, **options)
        return calrt.Session(package(form), fake)

    return make


@pytest.fixture
def real_package(tmp_path):
    """Copies real manifests and adds placeholder payloads. Gives that and the board's folder."""

    def make(name):
        shared = ROOT.parent / "shared"
        if not (shared / "board" / name).exists():
            pytest.skip("the board's files are not in ../shared")
        graph = tmp_path / name / f"{name}_pkg"
        graph.mkdir(parents=True)
        for manifest in (shared / "packages" / name).rglob("*.txt"):
            shutil.copyfile(manifest, tmp_path / manifest.relative_to(shared / "packages"))
        for slot, core in [("ping", 0), ("pong", 1)]:
            (graph / f"cpu_chip0_{slot}.bin").write_bytes(bytes(4))
            (graph / f"ccu{core}_chip0.elf").write_bytes(b"\x7fELF placeholder")
        return graph.parent, shared / "board" / name

    return make


@pytest.fixture
def program():
    """Finds a program of this build."""

    def find(name):
        found = shutil.which(name, path=f"{BUILD}/bin:{BUILD}/test-bin")
        return found or pytest.skip(f"{name} is not built")

    return find


@pytest.fixture
def python(tmp_path):
    """Runs Python in the test's folder. A crash, a hang or anything on stderr fails the test."""

    def run(*arguments, status=0, **environment):
        done = subprocess.run(
            [sys.executable, *(textwrap.dedent(str(each)) for each in arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert (done.returncode, done.stderr) == (status, ""), done.stdout
        return done.stdout

    return run
