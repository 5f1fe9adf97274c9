"""Comparing a kernel's output with a reference, and making packages for the fake device."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from numpy.typing import ArrayLike

from calrt import _native
from calrt._arrays import plain_array
from calrt._device import StrPath
from calrt._errors import InputError

__all__ = ["Graph", "assert_close", "build_language_package", "build_package"]


def assert_close(
    actual: ArrayLike,
    expected: ArrayLike,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    max_ulp: int | None = None,
    min_cosine: float | None = None,
    min_psnr: float | None = None,
    type: str | None = None,
    name: str = "actual",
    html: StrPath | None = None,
) -> dict[str, Any]:
    """Compares as `calrt-run --expect` does, and raises AssertionError with its message.

    `expected` is first converted to the type of `actual`, or both to `type`, such as "bf16". With
    no tolerance all values must be equal, and otherwise each that is given must hold. `html` names
    a page to write, with a histogram and maps of the errors. Returns the metrics.
    """
    __tracebackhide__ = True
    if max_ulp is not None and max_ulp < 0:
        raise InputError(f"max_ulp is {max_ulp}, and must not be negative")
    given, reference = plain_array(actual, "actual"), plain_array(expected, "expected")
    if given.shape != reference.shape:
        raise AssertionError(f"{name} has the shape {given.shape}, and expected {reference.shape}")
    message, text, page = _native.compare(
        name, given, reference, type, atol, rtol, max_ulp, min_cosine, min_psnr, html is not None
    )
    if html is not None:
        Path(html).write_text(page, encoding="utf-8")
    metrics: dict[str, Any] = json.loads(text)
    if not metrics["passed"]:
        raise AssertionError(message.rstrip())
    return metrics


@dataclass(frozen=True)
class Graph:
    """A graph for build_package(). Tensors are given by name, as {"x": "32x32x16xbf16"}."""

    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    csrs: Sequence[str] = ()


def build_package(
    folder: StrPath,
    graphs: Mapping[str, Graph],
    *,
    chips: int = 1,
    shared_slots: bool = False,
    weight_bytes: int = 4096,
) -> Path:
    """Writes real manifests around placeholder payloads, and returns the folder.

    It replaces a package that was built so, and refuses to replace any other. With `shared_slots`
    ping and pong have one address, so jobs cannot overlap.
    """
    listed = [
        (name, list(graph.inputs.items()), list(graph.outputs.items()), graph.csrs)
        for name, graph in graphs.items()
    ]
    _native.build_package(folder, listed, chips, shared_slots, weight_bytes)
    return Path(folder)


def build_language_package(
    folder: StrPath,
    *,
    vocabulary: int = 1000,
    context_length: int = 256,
    prefill_chunk: int = 16,
    kv_rows: int = 1,
    chips: int = 1,
    graphs: Literal["prefill_and_decode", "decode_only", "forward"] = "prefill_and_decode",
    logits_type: Literal["bf16", "f32"] = "bf16",
    tiled: bool = False,
    row_per_token: bool = False,
    shared_slots: bool = False,
    samples_on_device: bool = False,
    rewindable: bool = False,
    weight_bytes: int = 4096,
) -> Path:
    """As build_package(), for a language model. docs/testing.md explains the options."""
    if graphs not in (choices := _native.LanguageGraphs.__members__):
        raise InputError(f"graphs is one of {list(choices)}, not {graphs!r}")
    _native.build_language_package(
        folder,
        vocabulary,
        context_length,
        prefill_chunk,
        kv_rows,
        chips,
        choices[graphs],
        logits_type,
        tiled,
        row_per_token,
        shared_slots,
        samples_on_device,
        rewindable,
        weight_bytes,
    )
    return Path(folder)
