"""A pointer to a released function still compiles, whether its type is written or deduced."""

import json
import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from promises.trial import Build, Trial, require, run

# By qualified name: each overload's type, and whether a program may name it.
Functions = dict[str, dict[str, bool]]


def add_functions(node: Any, scope: str, functions: Functions) -> None:
    is_public = node.get("tagUsed") != "class"
    for child in node.get("inner", []):
        kind, name = child["kind"], f"{scope}::{child.get('name')}"
        if kind == "AccessSpecDecl":
            is_public = child["access"] != "private"
        elif kind == "FunctionTemplateDecl":
            functions[name][f"template {child['inner'][-1].get('type')}"] = False
        elif kind in ("FunctionDecl", "CXXMethodDecl") and not child.get("isImplicit"):
            functions[name][child["type"]["qualType"]] = is_public
        elif kind in ("NamespaceDecl", "CXXRecordDecl") and not child.get("isImplicit"):
            add_functions(child, name, functions)
    for base in node.get("bases", []):
        for name, overloads in list(functions.items()):
            owner, _, member = name.rpartition("::")
            if owner == "calrt::" + base["type"]["qualType"].removeprefix("calrt::"):
                functions.setdefault(f"{scope}::{member}", overloads)


def functions_of(build: Build, header: str) -> Functions:
    """All that a program sees which includes only this header."""
    dump = ["-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=calrt"]
    command = ["clang++", "-std=c++20", f"-I{build.prefix}/include", "-fsyntax-only", *dump]
    text = run(*command, "-xc++", "-", stdin=f"#include <{header}>")
    functions: Functions = defaultdict(dict)
    while text := text.lstrip():
        node, end = json.JSONDecoder().raw_decode(text)
        if node["kind"] == "NamespaceDecl":
            add_functions(node, node["name"], functions)
        text = text[end:]
    return functions


def breaks(old: Functions, new: Functions) -> set[str]:
    found = set()
    for name, overloads in old.items():
        for signature in (each for each, is_public in overloads.items() if is_public):
            if not new[name].get(signature):
                found.add(f"{name} is no longer {signature}")
            elif len(overloads) == 1 and len(new[name]) > 1:
                found.add(f"{name} has become overloaded; give the new form a name of its own")
    return found


def check_signatures(trial: Trial) -> None:
    include = trial.old.prefix / "include"
    headers = [str(path.relative_to(include)) for path in include.rglob("*.h")]
    with trial.check("each function keeps its type, and one that had no overload has none"):
        require(trial.new.prefix.exists(), "nothing is installed")
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            old = list(pool.map(lambda header: functions_of(trial.old, header), headers))
            new = list(pool.map(lambda header: functions_of(trial.new, header), headers))
        require(any(old), "the release has no function, so nothing was compared")
        found = set().union(*map(breaks, old, new))
        require(not found, "\n".join(sorted(found)))
