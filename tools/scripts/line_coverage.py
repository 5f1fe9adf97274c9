"""Prints the share of the product's lines that ran, from the counts in a coverage build.

tools/test.sh --coverage runs this from the repository's root.
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

PRODUCT_FOLDERS = ("calrt", "device", "llm", "tools")


def lines_by_folder(build: Path) -> dict[str, dict[tuple[Path, int], bool]]:
    """For each folder, whether each of its lines ran in any object that holds it."""
    root = Path.cwd().resolve()
    folders: dict[str, dict[tuple[Path, int], bool]] = defaultdict(dict)
    # Notes exist for every object, and counts only for those that ran.
    for notes in sorted(build.rglob("*.gcno")):
        command = ["gcov", "--json-format", "--stdout", str(notes)]
        report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        for source in report["files"]:
            path = (build / source["file"]).resolve()
            parts = path.relative_to(root).parts if path.is_relative_to(root) else ("",)
            if parts[0] not in PRODUCT_FOLDERS:
                continue
            lines = folders["/".join(parts[:2]) if parts[0] == "tools" else parts[0]]
            for line in source["lines"]:
                key = (path, line["line_number"])
                lines[key] = lines.get(key, False) or line["count"] != 0
    return folders


def main() -> None:
    counts = {
        folder: (sum(lines.values()), len(lines))
        for folder, lines in sorted(lines_by_folder(Path(sys.argv[1])).items())
    }
    if not counts:
        sys.exit(f"{sys.argv[1]} holds no coverage data; run tools/test.sh --coverage")
    counts["all"] = (sum(ran for ran, _ in counts.values()), sum(n for _, n in counts.values()))
    for folder, (ran, total) in counts.items():
        print(f"{folder:14} {ran:6} of {total:6} lines  {ran / total:6.1%}")


if __name__ == "__main__":
    main()
