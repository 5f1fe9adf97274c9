"""What scripts rely on: the commands' flags and JSON, and the paths of the manual's scripts."""

import json
import re
import shutil
from itertools import product, takewhile
from typing import Any

from local_server import ROOT
from promises.fixtures import GRAPH_JOB, GREETER, make_fixtures
from promises.shapes import require_same_fields
from promises.trial import (
    Build,
    Trial,
    describe,
    document,
    require,
    require_kept,
    require_same,
    run,
)

USAGE_ERROR = 2
# Command lines that are well formed and end at once, most for want of a file. A flag is added to
# the first with which the release takes it.
LINES = {
    "calrt-bench": ["absent --device fake", "absent", "--suite tracing"],
    "calrt-device": ["list --sysfs sysfs"],
    "calrt-device list": ["--sysfs sysfs", ""],
    "calrt-device check": ["fake absent", "fake"],
    "calrt-device serve": [
        "--device replay:path=absent --socket absent/npu.sock",
        "--device replay:path=absent",
        "--socket absent/npu.sock",
    ],
    "calrt-inspect": ["absent"],
    "calrt-pack": ["absent out"],
    "calrt-run": [
        "absent --device fake --tokens 1",
        "absent --device fake --prompt Hi",
        "absent --device fake",
        "absent --tokens 1",
    ],
    "calrt-serve": ["absent --device fake --port 0", "absent --device fake"],
}
# Values to try, by the flag or else by the word that stands for its value in the help.
VALUES = {
    "--suite": "tracing",
    "--socket": "absent/npu.sock",
    "--host": "127.0.0.1",
    "--port": "0",
    "--max-body-bytes": "65536",
    "--prompt-file": "-",
    "--sysfs": "sysfs",
    "N": "16",
    "X": "0.5",
    "SECONDS": "1.5",
    "OCTAL": "660",
    "URI": "replay:path=absent",
    "JSON": "{}",
    "1,2,3": "1,2,3",
    "NAME=FILE": "a=absent",
    "NAME=N": "a=1",
    "FOLDER": "absent",
    "BLOCK=FILE": "0=absent",
}


def flags_in(help_text: str) -> list[str]:
    """Each spelling of each flag, with a value, or with each of its choices."""
    found = []
    for names, word in re.findall(r"^  (-[\w,-]+)(?: (\S+))?", help_text, re.MULTILINE):
        for name, choice in product(names.split(","), word.split("|")):
            value = VALUES.get(name) or VALUES.get(choice, "absent" if choice.isupper() else choice)
            found.append(f"{name} {value}".strip())
    return found


def make_sysfs(trial: Trial) -> None:
    card = trial.work / "sysfs/bus/pci/devices/0000:01:00.0"
    card.mkdir(parents=True, exist_ok=True)
    files = {
        "vendor": "0x20f5",
        "device": "0xc001",
        "current_link_speed": "16.0 GT/s PCIe",
        "current_link_width": "4",
    }
    for name, text in files.items():
        (card / name).write_text(text + "\n")


def check_flags(trial: Trial) -> None:
    make_sysfs(trial)
    old, new = trial.old, trial.new
    commands = sorted(program.name for program in old.folder.glob("bin/calrt-*"))
    for command in commands:
        help_text = trial.command(old, f"{command} --help").stdout
        subcommands = help_text.partition("Subcommands:\n")[2].partition("\n\n")[0]
        commands += [f"{command} {line.split()[0]}" for line in subcommands.splitlines()]
        flags = flags_in(help_text)
        with trial.check(f"{command} takes its {len(flags)} flags and choices"):
            require(flags, "its help shows no flag")
            refused = []
            for flag in flags:
                lines = (f"{command} {flag} {rest}" for rest in LINES[command])
                taken = (x for x in lines if trial.command(old, x, "Hi").returncode != USAGE_ERROR)
                line = next(taken, "")
                require(line, f"the release takes {flag} with none of the lines tried")
                outcome = trial.command(new, line, "Hi")
                if outcome.returncode == USAGE_ERROR or outcome.returncode < 0:
                    refused.append(describe(outcome))
            require(not refused, "\n".join(refused))
            outcome = trial.command(new, f"{command} --no-such-flag {LINES[command][0]}")
            require(outcome.returncode == USAGE_ERROR, "any flag passes: " + describe(outcome))

    with trial.check("calrt-bench has every suite"):
        texts = (trial.command(build, "calrt-bench --help").stdout for build in (old, new))
        lists = (re.findall(r"One of ([\w, -]+)", text)[0] for text in texts)
        require_kept(*(set(names.strip().split(", ")) for names in lists))


JSON_LINES = [
    "calrt-inspect qwen3-shaped",
    "calrt-inspect two-inputs",
    "calrt-inspect untyped",
    "calrt-inspect sampling",
    "calrt-inspect damaged --check",
    "calrt-inspect small-llm --memory",
    "calrt-inspect small-llm --diff tiled",
    "calrt-inspect small-llm --diff damaged",
    "calrt-inspect absent",
    "calrt-run small-llm --device fake --tokens 1,2,1,2 --max-new-tokens 4 --speculate 2",
    "calrt-run small-llm --device fake:job_ms=0.1,link_mbps=900,weights=discard --tokens 1",
    f"calrt-run chat --device {GREETER} --prompt Hello",
    f"calrt-run chat --device {GREETER} --chat",
    f"calrt-run chat --device {GREETER},fault=error@1 --chat --retries 0",
    f"calrt-run {GRAPH_JOB} --device fake --output sum=sum.bin",
    "calrt-run small-llm --device fake:fault=nan@1 --tokens 1",
    "calrt-run small-llm --device flake --tokens 1",
    "calrt-pack reference/llama packed --force",
    "calrt-device list --sysfs sysfs",
    "calrt-device check fake",
    "calrt-bench small-llm --device fake --jobs 4",
    "calrt-bench two-inputs --device fake --jobs 4",
    "calrt-bench --suite tracing",
]


def check_json(trial: Trial) -> None:
    make_fixtures(trial)
    make_sysfs(trial)
    damaged = shutil.copytree(trial.work / "small-llm", trial.work / "damaged")
    (damaged / "param_blk0.bin").write_bytes(b"short")
    for line in JSON_LINES:
        with trial.check(line):
            builds = (trial.old, trial.new)
            old, new = (trial.command(build, line + " --json", "Hi\nMore\n") for build in builds)
            require(old.returncode == new.returncode, f"{describe(old)}\n{describe(new)}")
            require_same_fields(document(old), document(new))
            require_same(*(document(each).get("error", {}).get("code") for each in (old, new)))

    for line in (
        "calrt-serve small-llm --device fake --port 0",
        "calrt-device serve --device fake --socket npu.sock",
    ):
        with trial.check(line):
            require_same_fields(*(greeting(trial, b, line) for b in (trial.old, trial.new)))


def greeting(trial: Trial, build: Build, line: str) -> Any:
    """The document that a server prints once it is ready."""
    with trial.background(build, line + " --json") as output:
        return json.loads("".join(takewhile(lambda text: text != "}\n", output)) + "}")


def check_scripts(trial: Trial) -> None:
    pages = [trial.source / "README.md", *trial.source.glob("docs/*.md")]
    text = "".join(page.read_text() for page in pages)
    scripts = sorted(set(re.findall(r"\btools/[\w/-]+\.(?:sh|py)\b", text)))
    require(scripts, "the release's manual names no script")
    for script in scripts:
        with trial.check(f"{script} starts, from another folder too"):
            for path, folder in ((script, ROOT), (ROOT / script, trial.work)):
                output = run(path, "--help", cwd=folder, timeout=60)
                require("usage:" in output.lower(), f"--help printed {output!r}")
