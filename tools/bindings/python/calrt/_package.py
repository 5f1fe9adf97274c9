"""Reading a package, with no device."""

import json
from collections.abc import Mapping
from typing import Any

from calrt import _native
from calrt._checks import word
from calrt._device import StrPath


def load(
    folder: StrPath, tensors: Mapping[str, str] | None, weight_files: Mapping[str, StrPath] | None
) -> _native.Package:
    for name, form in (tensors or {}).items():
        if not isinstance(form, str):
            raise TypeError(f'tensors[{name!r}] is a string such as "32x32x16xbf16", not {form!r}')
    return _native.Package(folder, list((tensors or {}).items()), dict(weight_files or {}))


def inspect(
    package: StrPath,
    *,
    tensors: Mapping[str, str] | None = None,
    weight_files: Mapping[str, StrPath] | None = None,
    vocabulary_size: int | None = None,
    logits_type: str | None = None,
) -> dict[str, Any]:
    """The report of `calrt-inspect --json`: a package's "submodels", "findings" and "plan".

    What is wrong with a package is a finding. Only one that cannot be read raises PackageError.
    `tensors` and `weight_files` are as for a Session. The other two say of a language model what
    its manifests do not.
    """
    loaded = load(package, tensors, weight_files)
    if vocabulary_size is not None:
        vocabulary_size = word("vocabulary_size", vocabulary_size)
    report: dict[str, Any] = json.loads(_native.inspect(loaded, vocabulary_size, logits_type))
    return report
