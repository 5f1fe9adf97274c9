"""The stubs, the docstrings and the exceptions."""

import inspect
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import calrt


def test_the_stubs_are_those_of_the_module(tmp_path):
    fresh = tmp_path / "_native.pyi"
    command = ["-m", "nanobind.stubgen", "--quiet", "--module", "calrt._native", "-o", fresh]
    subprocess.run([sys.executable, *command], check=True)
    kept = Path(calrt.__file__).with_name("_native.pyi")
    assert kept.read_text() == fresh.read_text(), "build the target calrt_python_stubs"


@pytest.mark.parametrize("name", calrt.__all__)
def test_every_public_name_has_a_docstring(name):
    public = getattr(calrt, name)
    assert public.__doc__
    for member, value in vars(public).items():
        if not member.startswith("_") and (inspect.isfunction(value) or type(value) is property):
            assert value.__doc__, member


def test_an_error_has_its_class_and_code_and_survives_pickling():
    with pytest.raises(calrt.InputError, match="nonesuch") as caught:
        calrt.Device("nonesuch")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, ValueError)
    assert (type(copy), copy.code, str(copy)) == (calrt.InputError, "usage", str(caught.value))


def test_a_pip_build_names_every_missing_package(root, tmp_path):
    command = ["cmake", "-GNinja", "-S", root, "-B", tmp_path]
    command += ["-DSKBUILD=2", "-DCALRT_WITH_USB=OFF"]
    hidden = os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    done = subprocess.run(command, env=hidden, capture_output=True, text=True)
    assert done.returncode != 0
    (advice,) = (line.split() for line in done.stderr.splitlines() if "apt install" in line)
    assert {"libedit-dev", "libmicrohttpd-dev", "libpcre2-dev"} <= set(advice)
    assert not {"libfmt-dev", "libusb-1.0-0-dev"} & set(advice)
