"""The packages and files that the checks use. The release makes them, never today's build."""

import shutil
from pathlib import Path

from promises.trial import Trial, run

# After the line feed that ends a chat prompt, one says "Hi" and the other calls a tool.
GREETER = "fake:follow=10/72/105/258"
TOOL_CALLER = "fake:follow=10/259/258"
GRAPH_JOB = "two-inputs --input left=left.bin --input right=right.bin"


def make_fixtures(trial: Trial) -> None:
    """Fills the work folder with the release's synthetic packages, and inputs for them."""
    work, source = trial.work, trial.source
    if (work / "right.bin").exists():
        return
    run(
        *trial.old.cxx,
        Path(__file__).with_name("make_packages.cpp"),
        source / "tests/harness/byte_tokenizer.cpp",
        f"-I{source}/tests",
        f"-I{source}/calrt/internal",
        *trial.old.flags("calrt-device"),
        f"-o{work}/make-packages",
    )
    run(work / "make-packages", cwd=work)
    for name in ("qwen3-shaped", "small-llm", "two-inputs", "reference"):
        shutil.copytree(source / "testdata" / name, work / name, dirs_exist_ok=True)
    (work / "left.bin").write_bytes(bytes(range(128)))
    (work / "right.bin").write_bytes(bytes(range(128, 256)))
