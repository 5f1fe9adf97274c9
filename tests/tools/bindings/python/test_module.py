"""The stubs, the docstrings and the exceptions."""

import inspect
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
