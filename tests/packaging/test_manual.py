"""Runs the manual's shell blocks, a page at a time. docs/building.md says how to mark one."""

import contextlib
import functools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BUILD"])
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
MODEL = "models/SmolLM2-135M-Instruct"

# A page finds no other program, so one that is not marked cannot reach a board or the system.
TOOLS = "bash cat cp curl dd dirname env gzip ls mkdir mv readlink rm sed sleep tar"


@dataclass
class Block:
    line: int  # Of its opening fence, from 1.
    language: str
    mark: str
    text: str

    @property
    def runs(self):
        return self.language in ("sh", "console") and not re.match("not run: .", self.mark)


def blocks_of(page):
    text = (ROOT / page).read_text()
    fenced = re.compile(r"^(?:<!-- (.*) -->\n)? *(```)(\w*)\n((?s:.*?))^ *```$", re.M)
    return [
        Block(text.count("\n", 0, found.start(2)) + 1, found[3], found[1] or "", found[4])
        for found in fenced.finditer(text)
    ]


def write_model(folder):
    """A random model that stands in for SmolLM2, with its kind of tokenizer."""
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "testdata/tokenizers/qwen.json", folder / "tokenizer.json")
    small = ROOT / "testdata/reference/llama"
    config = json.loads((small / "config.json").read_text())
    config |= {"vocab_size": 1024, "max_position_embeddings": 1024}
    template = "{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}"
    for name, content in {
        "config": config,
        "generation_config": {},
        "tokenizer_config": {"chat_template": template, "eos_token": "<|im_end|>"},
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(content))

    file = (small / "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(file[:8], "little")
    header, data = {}, b""
    for name, tensor in json.loads(file[8:start]).items():
        if name == "__metadata__":
            continue
        values = file[start:][slice(*tensor["data_offsets"])]
        if name in ("model.embed_tokens.weight", "lm_head.weight"):
            tensor["shape"][0] = config["vocab_size"]
            random = np.random.default_rng(0).normal(0, 0.1, tensor["shape"])
            values = random.astype(ml_dtypes.bfloat16).tobytes()
        header[name] = tensor | {"data_offsets": [len(data), len(data) + len(values)]}
        data += values
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + data)


@pytest.fixture
def checkout(tmp_path):
    """A copy of what the pages use of a built checkout."""
    for folder in ["testdata", "examples", "device/include", "tools/scripts/setup"]:
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "tools/scripts/fetch-model.sh", tmp_path / "tools/scripts")
    write_model(tmp_path / "build" / MODEL)
    for folder in ["bin", "test-bin"]:
        (tmp_path / "build" / folder).symlink_to(BUILD / folder)
    (tmp_path / "path").mkdir()
    for tool in TOOLS.split():
        (tmp_path / "path" / tool).symlink_to(shutil.which(tool))
    return tmp_path


def script_of(blocks):
    """Each command keeps its line's number. Each block's output goes to a file of that name."""
    lines = []
    for block in blocks:
        outside = re.search(r"(?<![\w.:/}~-])/(?!dev/(null|std))\w\S*", block.text)
        assert block.language == "console" or not outside, f"{outside[0]} is outside the copy"
        lines += [""] * (block.line - 1 - len(lines)) + ["{"]
        for line in block.text.splitlines():
            if block.language == "console":
                line = line[2:] if line.startswith("$ ") else ""
            lines.append(line)
        # A command that fails before && does not stop the shell.
        lines.append(f"}} >output-{block.line}; (exit $?)")
    return "\n".join(lines)


@pytest.mark.parametrize("page", [page for page in PAGES if any(b.runs for b in blocks_of(page))])
def test_the_commands_work(page, checkout):
    if page == "docs/constraints.md" and os.environ["HAS_XGRAMMAR"] == "0":
        pytest.skip("no XGrammar; run tools/scripts/build-xgrammar.sh")
    for block in blocks_of(page):
        if block.mark.startswith("saved as "):
            (checkout / block.mark.removeprefix("saved as ")).write_text(block.text)
    blocks = [block for block in blocks_of(page) if block.runs]
    given = Path(__file__).with_name("manual_given.sh")
    environment = {name: os.environ[name] for name in ["BUILD", "CMAKE", "CC", "CXX"]} | {
        "PATH": f"{checkout}/build/bin:{checkout}/path",
        "HOME": checkout,
        "WHOLE_PATH": os.environ["PATH"],
        "PYTHON": sys.executable,
        "ROOT": ROOT,
    }
    with (checkout / "errors").open("w+") as errors:
        shell = subprocess.Popen(
            ["bash", "-c", f'source "{given}"; {script_of(blocks)}', page],
            cwd=checkout,
            env=environment,
            stdin=subprocess.DEVNULL,
            stderr=errors,
            start_new_session=True,
        )
        try:
            status = shell.wait(300)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        errors.seek(0)
        assert status == 0, f"{errors.read()}\nMend it, or mark it <!-- not run: REASON -->"

    for block in blocks:
        if block.language == "console":
            shown = re.sub(r"(?m)^\$ .*\n", "", block.text)
            pattern = ".*".join(map(re.escape, re.split(r"(?m)^\.\.\.\n", shown)))
            printed = (checkout / f"output-{block.line}").read_text()
            assert re.fullmatch(pattern, printed, re.S), f"{page}:{block.line} prints\n{printed}"


@functools.cache
def help_of(*command):
    done = subprocess.run(
        [BUILD / "bin" / command[0], *command[1:], "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0, f"{command}: {done.stderr}"
    return done.stdout


def commands_of(page):
    """The words of each calrt-* command, in the blocks that do not run and in the text too."""
    texts = [block.text for block in blocks_of(page) if block.language == "sh"]
    texts += re.findall(r"`([^`\n]+)`", (ROOT / page).read_text())
    for text in texts:
        text = re.sub(r"""\\\n|'[^']*'|"[^"]*"| #.*""", " ", text)
        for found in re.finditer(r"(?m)(?:^ *|bin/|[;&|] )(calrt-[a-z]+ [^\n;&|]*)", text):
            yield found[1].split()


def test_every_flag_exists():
    checked, unknown = 0, []
    for page in PAGES:
        for program, *words in commands_of(page):
            if program == "calrt-fuzz":  # It is in a build of its own.
                continue
            verb = [word for word in words[:1] if program == "calrt-device" and word.isalpha()]
            known = re.findall(r"(?<![\w-])--?\w[\w-]*", help_of(program, *verb))
            flags = [word.split("=")[0] for word in words if re.match(r"--?[a-z]", word)]
            checked += len(flags)
            unknown += [f"{page}: {program} {flag}" for flag in flags if flag not in known]
    assert checked > 100
    assert unknown == []
