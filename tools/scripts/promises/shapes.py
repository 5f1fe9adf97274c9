"""The fields of a JSON document, with their types."""

from collections.abc import Iterator
from typing import Any

from promises.trial import require_kept


def fields(value: Any, path: str = "$") -> Iterator[tuple[str, str]]:
    yield path, type(value).__name__
    if isinstance(value, dict):
        for key, member in value.items():
            yield from fields(member, f"{path}.{key}")
    elif isinstance(value, list):
        for element in value:
            yield from fields(element, f"{path}[]")


def require_same_fields(old: Any, new: Any) -> None:
    offered = {f"{path} ({kind})" for path, kind in fields(new)}
    # Whoever reads a fraction can read a whole number, and a null may have gained a value.
    offered |= {f"{path} (float)" for path, kind in fields(new) if kind == "int"}
    offered |= {f"{path} (NoneType)" for path, _ in fields(new)}
    require_kept({f"{path} ({kind})" for path, kind in fields(old)}, offered)
