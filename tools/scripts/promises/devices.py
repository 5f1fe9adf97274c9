"""Devices from the release: its plugin binary, and each end of its link."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from local_server import formula_tokens, serving
from promises.fixtures import GRAPH_JOB, make_fixtures
from promises.server import request
from promises.trial import Build, Trial, require, require_kept, require_same, run

PROMPT = list(range(1, 41))
TOKENS = formula_tokens(PROMPT, 8, 1000)


def generate(trial: Trial, build: Build, device: str, package: str = "small-llm") -> Any:
    """Requires the formula's tokens, and gives the run's statistics."""
    prompt = ",".join(map(str, PROMPT))
    line = f"calrt-run {package} --device {device} --tokens {prompt} --max-new-tokens 8"
    result = trial.result(build, line + " --timeout 2")
    require(result["tokens"] == TOKENS, f"it gives {result['tokens']}, and the formula {TOKENS}")
    return result["stats"]


def passed_checks(trial: Trial, build: Build, device: str) -> set[str]:
    checks = trial.result(build, f"calrt-device check {device}")["checks"]
    return {check["name"] for check in checks if check["status"] == "passed"}


def check_plugin(trial: Trial) -> None:
    make_fixtures(trial)
    old, new = trial.old, trial.new
    source, library = trial.source / "examples/plugin/formula_plugin.c", trial.work / "plugin.so"
    run(*old.cc, "-shared", "-fPIC", f"-I{old.prefix}/include", source, "-o", library)
    device = "plugin:path=plugin.so,memory_mb=512"

    with trial.check("it passes calrt-device check"):
        require_kept(passed_checks(trial, old, device), passed_checks(trial, new, device))
    with trial.check("calrt-run gets the formula's tokens from it"):
        generate(trial, new, device)
    with trial.check("calrt-serve gets the formula's tokens from it"):
        uri = "plugin:path=" + str(library).replace(",", ",,")
        with serving(new.folder / "bin", trial.work / "small-llm", "--device", uri) as server:
            _, reply = request(server, "/v1/completions", {"prompt": PROMPT, "max_tokens": 8})
        require_same(TOKENS, reply["choices"][0]["token_ids"])
    with trial.check("its source compiles against today's header"):
        run(*new.cc, "-std=c99", "-fsyntax-only", f"-I{new.prefix}/include", source)


@contextmanager
def resident(trial: Trial, build: Build, device: str) -> Iterator[str]:
    """Serves a device, and gives its URI. The path is relative, as a socket's must be short."""
    with trial.background(build, f"calrt-device serve --device {device} --socket npu.sock"):
        yield "socket:path=npu.sock,wait=10"


def check_link(trial: Trial) -> None:
    make_fixtures(trial)
    old, new = trial.old, trial.new

    def graph_output(build: Build, device: str) -> bytes:
        (trial.work / "sum.bin").unlink(missing_ok=True)
        trial.result(build, f"calrt-run {GRAPH_JOB} --device {device} --output sum=sum.bin")
        return (trial.work / "sum.bin").read_bytes()

    with resident(trial, old, "fake") as device:
        conformance = passed_checks(trial, old, device)
    for ends, client, server in (
        ("old client, new server", old, new),
        ("new client, old server", new, old),
    ):
        with trial.check(f"{ends}: conformance"), resident(trial, server, "fake") as device:
            require_kept(conformance, passed_checks(trial, client, device))
        with trial.check(f"{ends}: weights stay"), resident(trial, server, "fake") as device:
            deployed = [generate(trial, client, device)["bytes_deployed"] for _ in range(2)]
            require(deployed[0] > 0 == deployed[1], f"two runs deployed {deployed} bytes")
        with trial.check(f"{ends}: a plain graph"), resident(trial, server, "fake") as device:
            require_same(graph_output(old, "fake"), graph_output(client, device))
        for served in ("strided_read=on", "strided_read=off,copy=off"):
            with (
                trial.check(f"{ends}: tiled logits, {served}"),
                resident(trial, server, f"fake:{served}") as device,
            ):
                generate(trial, client, device, "tiled")
        for fault in ("error", "hang", "unplug"):
            with (
                trial.check(f"{ends}: recovery from {fault}"),
                resident(trial, server, f"fake:fault={fault}@5") as device,
            ):
                require(generate(trial, client, device)["retries"], "it met no fault")
