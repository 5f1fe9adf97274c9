"""What tools/test.sh and the other scripts take from tools/scripts/setup/common.sh."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BUILD"])


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def call(*words):
    common = ROOT / "tools/scripts/setup/common.sh"
    return run("bash", "-euo", "pipefail", "-c", 'source "$0" && "$@"', common, *words)


@pytest.mark.parametrize(
    ("system", "version", "bits", "problem"),
    [
        ("debian", "12", "64", ""),
        ("debian", "13", "64", ""),
        ("debian", None, "64", ""),
        ("ubuntu", "24.04", "64", ""),
        ("linuxmint", "22", "64", ""),
        ("debian", "11", "64", "debian 11 are too old"),
        ("ubuntu", "20.04", "64", "ubuntu 20.04 are too old"),
        ("ubuntu", "22.04", "64", "ubuntu 22.04 are too old"),
        ("raspbian", "12", "32", "64-bit system"),
    ],
)
def test_a_system_that_cannot_build_is_told_so(tmp_path, system, version, bits, problem):
    release = tmp_path / "os-release"
    release.write_text(f"ID={system}\n" + (f'VERSION_ID="{version}"\n' if version else ""))
    done = call("check_system", release, bits)
    assert (done.returncode, "docs/building.md" in done.stderr) == (bool(problem), bool(problem))
    assert problem in done.stderr


def test_a_warning_stops_no_build_and_fails_the_tests_until_it_is_mended(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.25)
project(warned LANGUAGES CXX)
set(CALRT_BUILD_TESTS ON)
set(CALRT_UNITY_BUILD OFF)
include("{ROOT}/cmake/Targets.cmake")
add_library(warned STATIC warned.cpp)
calrt_configure_target(warned)
""")
    folder = tmp_path / "my build"

    def build(source, *options):
        (tmp_path / "warned.cpp").write_text(source)
        assert run("cmake", "-GNinja", "-S", tmp_path, "-B", folder, *options).returncode == 0
        return run("cmake", "--build", folder)

    warned = "int one() { int spare; return 1; }"
    built = build(warned)
    assert (built.returncode, "spare" in built.stdout) == (0, True)
    checked = call("fail_on_warnings", folder)
    assert (checked.returncode, "spare" in checked.stderr) == (1, True)

    assert build("int one() { return 1; }").returncode == 0
    assert call("fail_on_warnings", folder).returncode == 0

    assert build("int one() {").returncode != 0
    assert build(warned, "-DCALRT_WARNINGS_AS_ERRORS=ON").returncode != 0


def test_a_run_counts_each_case_as_what_it_was(tmp_path):
    results = tmp_path / "test-results"
    results.mkdir()
    shown = json.loads(run("ctest", "--test-dir", BUILD, "--show-only=json-v1").stdout)
    real = {test["name"]: test["properties"] for test in shown["tests"]}
    lines = []

    def add(name, like, *command):
        """Adds a suite that CTest takes for skipped when it would take a real one so."""
        lines.append(f"add_test({name} {' '.join(f'[=[{word}]=]' for word in command)})")
        for each in real[like]:
            if each["name"].startswith("SKIP_"):
                value = each["value"][0] if isinstance(each["value"], list) else each["value"]
                lines.append(
                    f"set_tests_properties({name} PROPERTIES {each['name']} [=[{value}]=])"
                )

    for name, cases in [
        ("mixed", "passes,skips twice"),
        ("idle", "skips"),
        ("wrong", "fails*"),
        ("killed", "is killed"),
    ]:
        program = BUILD / "test-bin/every-outcome"
        add(name, "support", program, f"-tc={cases}", f"--results={results}/{name}.xml")
    add("missing", "support", tmp_path / "absent")
    skipping = "import pytest\ndef test_skips(): pytest.skip('no NumPy')\n"
    for name, source in [("py-idle", skipping), ("py-mixed", skipping + "def test_passes(): ...")]:
        file = tmp_path / f"{name}.py"
        file.write_text(source)
        add(name, "scripts", sys.executable, "-mpytest", f"--junitxml={results}/{name}.xml", file)
    (tmp_path / "CTestTestfile.cmake").write_text("\n".join(lines))

    done = call("run_tests", tmp_path, "-j1")
    assert done.returncode != 0
    skipped = [line.split()[2] for line in done.stdout.splitlines() if line.endswith("(Skipped)")]
    assert skipped == ["idle", "py-idle"]
    assert done.stdout.endswith("""
Skipped (a part):
  mixed: skips twice

Skipped (no <board> & no "model"):
  idle: skips

Skipped (no NumPy):
  py-idle: test_skips
  py-mixed: test_skips

Failed:
  killed: the suite itself
  missing: the suite itself
  wrong: fails after a skip

2 passed, 3 failed, 4 skipped
""")
