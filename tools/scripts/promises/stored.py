"""What users stored with the release: recordings, packed packages and calrt.json."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from promises.fixtures import GRAPH_JOB, make_fixtures
from promises.trial import Outcome, Trial, describe, document, require, require_same

SHORT = "--tokens 5,6,7 --max-new-tokens 12"
LONG = f"--tokens {','.join(map(str, range(1, 41)))} --max-new-tokens 12"
SAMPLED = "--temperature 1.5 --top-k 40 --top-p 0.95 --repetition-penalty 1.1 --seed 7"
# The fake goes round 1 to 6. The prompt leaves that round, so the first drafts are partly wrong.
ROUND = "follow=1/2/3/4/5/6/1"
DRAFTED = "--tokens 1,2,3,4,9,8,5,6,7,1,2 --max-new-tokens 60 --speculate 4"
TURNS = "Hello\nAnd then?\n/reset\nHello again\nGo on\n"
UNFINISHED = "made only"


@dataclass
class Run:
    name: str
    arguments: str
    fake: str = ""  # The recorded device's options.
    stdin: str = ""


def recorded_runs() -> Iterator[Run]:
    yield Run("a short prompt", f"small-llm {SHORT}")
    shapes = "small-llm tiled decode-only shared-slots forward untyped sampling qwen3-shaped"
    for package in shapes.split():
        yield Run(f"a long prompt on {package}", f"{package} {LONG}")
    yield Run("a device without strides", f"tiled {LONG}", "strided_read=off,copy=off")
    yield Run("a device without KV", f"small-llm {SHORT}", "keeps_kv=off")
    yield Run("sampling with a seed", f"small-llm {LONG} {SAMPLED}")
    yield Run("an end id", "small-llm --tokens 1 --eos-id 5", ROUND)
    yield Run("a stop string", "chat --prompt Hello --stop i!", "follow=10/72/105/33/34")
    yield Run("a full context", "small-llm --tokens 5,6,7")
    for package in ("chat", "chat-no-rewind"):
        chat = f"{package} --chat --max-new-tokens 6"
        yield Run(f"turns of {package}", chat, "follow=10/72/105/258", TURNS)
        yield Run(f"turns of {package}, cut short", chat, stdin=TURNS)
    yield Run("a plain graph", f"{GRAPH_JOB} --output sum=output.bin")
    for package in ("small-llm", "tiled"):
        yield Run(f"speculation on {package}", f"{package} {DRAFTED}", ROUND)
    yield Run("speculation with sampling", f"small-llm {DRAFTED} --temperature 0.6 --seed 3", ROUND)
    yield Run("speculation on a slow device", f"small-llm {DRAFTED}", f"{ROUND},job_ms=3")

    for kind in ("error", "hang", "unplug", "nan"):

        def faults(*jobs: int, kind: str = kind) -> str:
            return "fault=" + "/".join(f"{kind}@{job}" for job in jobs)

        yield Run(f"{kind} in a prompt", f"small-llm {LONG}", faults(3 if kind == "nan" else 2))
        yield Run(f"{kind} in an answer", f"small-llm {LONG}", faults(6))
        yield Run(f"{kind} twice, apart", f"small-llm {SHORT}", faults(3, 8))
        yield Run(f"{kind} five times, apart", f"small-llm {SHORT}", faults(2, 5, 8, 11, 14))
        yield Run(f"{kind} three times in a row", f"small-llm {SHORT}", faults(3, 4, 5))
        yield Run(f"{kind} for good", f"small-llm {SHORT}", faults(*range(3, 20)))
        yield Run(f"{kind} with --retries 0", f"small-llm {SHORT} --retries 0", faults(3))
        yield Run(f"{kind} with shared slots", f"shared-slots {LONG}", faults(2, 7))
        yield Run(f"{kind} on decode-only", f"decode-only {SHORT}", faults(2, 9))
        yield Run(f"{kind} while sampling", f"small-llm {SHORT} {SAMPLED}", faults(4))
        yield Run(f"{kind} in speculation", f"small-llm {DRAFTED}", f"{ROUND},{faults(5, 9)}")
        yield Run(f"{kind} in turns", "chat --chat --max-new-tokens 6", faults(4, 14, 15), TURNS)
        if kind != "nan":
            yield Run(f"{kind} in a plain graph", f"{GRAPH_JOB} --output sum=output.bin", faults(1))
    yield Run("mixed faults", f"small-llm {LONG}", "fault=error@2/hang@7/unplug@13")


def answer(trial: Trial, outcome: Outcome) -> dict[str, Any]:
    """What a run gave its user, without timings and wording."""
    result = document(outcome)
    output = trial.work / "output.bin"
    written = output.read_bytes() if output.exists() else None
    output.unlink(missing_ok=True)
    fields = ("prompt_tokens", "tokens", "text", "finish_reason")
    return {
        "status": outcome.returncode,
        "error": result.get("error", {}).get("code"),
        "turns": [[turn.get(field) for field in fields] for turn in result.get("turns", [result])],
        "output": written,
    }


def require_meaningful(run: Run, outcome: Outcome) -> None:
    """A recording proves nothing unless the run met what it was made to meet."""
    if "fault=" in run.fake:
        met = outcome.returncode == 3 or "recovering" in outcome.stderr
        require(met, "the release met no fault: " + describe(outcome))
        return
    require(outcome.returncode == 0, describe(outcome))
    if "--speculate" in run.arguments:
        stats = document(outcome)["stats"]
        mixed = 0 < stats["accepted_tokens"] < stats["drafted_tokens"]
        require(mixed, "the release did not both accept and reject drafts")


def check_recordings(trial: Trial) -> None:
    make_fixtures(trial)
    old, new = trial.old, trial.new
    for number, run in enumerate(recorded_runs()):
        with trial.check(run.name):
            line = f"calrt-run {run.arguments} --json --timeout 0.2 --device"
            fake = f"fake:{run.fake}" if run.fake else "fake"
            recorded = trial.command(old, f"{line} {fake} --record {number}.rec", run.stdin)
            expected = answer(trial, recorded)
            require_meaningful(run, recorded)
            played = trial.command(new, f"{line} replay:path={number}.rec", run.stdin)
            actual = answer(trial, played)
            require(actual == expected, f"the release gives {expected}\n{describe(played)}")
            require(UNFINISHED not in played.stderr, describe(played))

    with trial.check("a replay that stops early still warns, as the checks above assume"):
        line = "calrt-run small-llm --tokens 5,6,7 --max-new-tokens 2 --device replay:path=0.rec"
        played = trial.command(new, line)
        require(UNFINISHED in played.stderr, describe(played))
    with trial.check("calrt-device check"):
        recorded_checks = trial.result(old, "calrt-device check fake --record check.rec")["checks"]
        played = trial.command(new, "calrt-device check replay:path=check.rec --json")
        require(played.returncode == 0 and UNFINISHED not in played.stderr, describe(played))
        statuses = {check["name"]: check["status"] for check in document(played)["checks"]}
        for check in recorded_checks:
            require_same(check["status"], statuses.get(check["name"]))


def check_packages(trial: Trial) -> None:
    make_fixtures(trial)

    def compare(package: str, options: str = "") -> None:
        # A graph that samples takes no seed.
        seed = "" if package == "sampling" else "--seed 7"
        for sampling in ("--temperature 0", f"--temperature 0.7 {seed}"):
            line = f"calrt-run {package} {LONG} {options} {sampling}"
            old, new = (trial.result(build, line)["tokens"] for build in (trial.old, trial.new))
            require(old, "the release gives no token")
            require_same(old, new)
        line = f"calrt-inspect {package} --check"
        old, new = (trial.result(build, line)["settings"] for build in (trial.old, trial.new))
        require_same(old, {key: new.get(key) for key in old})

    models = trial.work / "reference"
    sources = [path.parent for path in models.glob("*/model.safetensors")]
    packings = [path.name for path in sorted([*sources, *models.glob("*.gguf")])]
    packings += ["qwen3 --logits flat --logits-type bf16", "qwen2 --chips 2 --batch 1"]
    for number, packing in enumerate(packings):
        with trial.check(f"calrt-pack {packing}"):
            line = f"calrt-pack reference/{packing} packed-{number} --prefill-chunk 16"
            trial.result(trial.old, line)
            compare(f"packed-{number}")
    for package in sorted(models.glob("packed-format-*")):
        with trial.check(package.name):
            compare(f"reference/{package.name}")

    for name in ("small-llm", "untyped", "sampling", "chat"):
        with trial.check(f"the calrt.json of {name}"):
            compare(name, "--device fake")
    settings = {
        "version": 1,
        "prefill_model": "prefill",
        "decode_model": "decode",
        "tokens_input": "inputs[0]",
        "positions_input": "inputs[1]",
        "logits_output": "outputs[0]",
        "temperature_input": None,
        "vocabulary_size": 900,
        "row_per_token": True,
        "rewindable_kv": True,
        "unknown_key": 1,
    }
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        with trial.check(f"a calrt.json written by hand, in {encoding}"):
            folder = shutil.copytree(trial.work / "small-llm", trial.work / encoding)
            text = json.dumps(settings, indent=2)
            (folder / "calrt.json").write_text(text, encoding, newline="\r\n")
            compare(encoding, "--device fake")
