#!/usr/bin/env python3
"""Counts the cases of a test run, and says why each skipped one was skipped."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree


class Case(NamedTuple):
    name: str
    outcome: str
    reason: str = ""


def reported_cases(file: Path) -> Iterator[Case]:
    for case in ElementTree.parse(file).iter("testcase"):
        name = f"{file.stem}: {case.get('name')}"
        if case.find("failure") is not None or case.find("error") is not None:
            yield Case(name, "failed")
        elif (skip := case.find("skipped")) is not None:
            yield Case(name, "skipped", skip.get("message", ""))
        else:
            yield Case(name, "passed")


def all_cases(folder: Path) -> Iterator[Case]:
    """A suite that is left out, or that fails outside its cases, counts as one case."""
    for suite in ElementTree.parse(folder / "CTest.xml").iter("testcase"):
        name = suite.attrib["name"]
        file = folder / f"{name}.xml"
        cases = list(reported_cases(file)) if file.exists() else []
        yield from cases
        # CTest also marks a program that is missing as skipped, with another message.
        skip = suite.find("skipped")
        if skip is not None and skip.get("message", "").startswith("SKIP_"):
            if not cases:
                reason = suite.findtext("system-out", "").strip().removeprefix("SKIPPED: ")
                yield Case(f"{name}: the whole suite", "skipped", reason)
        elif suite.get("status") != "run" and all(case.outcome != "failed" for case in cases):
            yield Case(f"{name}: the suite itself", "failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the test-results folder of a build")
    folder = parser.parse_args().folder
    if not (folder / "CTest.xml").exists():
        return

    cases = list(all_cases(folder))
    groups = defaultdict(list)
    for case in sorted(cases, key=lambda case: (case.outcome == "failed", case.reason, case.name)):
        if case.outcome != "passed":
            heading = "Failed" if case.outcome == "failed" else f"Skipped ({case.reason})"
            groups[heading].append(case.name)
    for heading, names in groups.items():
        print(f"\n{heading}:", *names, sep="\n  ")
    outcomes = [case.outcome for case in cases]
    print()
    print(", ".join(f"{outcomes.count(each)} {each}" for each in ["passed", "failed", "skipped"]))


if __name__ == "__main__":
    main()
