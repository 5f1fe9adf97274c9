#!/usr/bin/env python3
"""Measures calrt-serve's tokens a second with 4 KV rows against 1.

The device is the fake with 5 ms a job, so the timing is modelled. Eight clients each stream 256
tokens after a prompt of 8, and every token is checked against the fake's formula.
"""

import argparse
import json
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from local_server import ROOT, Server, add_programs_option, formula_tokens, serving

MODEL = ROOT / "testdata/reference/llama"
VOCABULARY = json.loads((MODEL / "config.json").read_text())["vocab_size"]
CLIENTS = 8
TOKENS = 256
TARGET = 3.5


def stream_tokens(server: Server, client: int) -> None:
    prompt = [client] * 8
    body = {"prompt": prompt, "max_tokens": TOKENS, "stream": True, "ignore_eos": True}
    with closing(server.connect()) as connection:
        connection.request("POST", "/v1/completions", json.dumps(body))
        tokens = [
            token
            for line in connection.getresponse()
            if line.startswith(b"data: {")
            for token in json.loads(line[6:])["choices"][0]["token_ids"]
        ]
    if tokens != formula_tokens(prompt, TOKENS, VOCABULARY):
        raise SystemExit(f"client {client} got wrong tokens: {tokens}")


def tokens_per_second(programs: Path, package: Path, rows: int) -> float:
    shape = ["--batch", str(rows), "--max-seq-len", "512"]
    pack = [str(programs / "calrt-pack"), str(MODEL), str(package), *shape]
    subprocess.run(pack, check=True, capture_output=True)
    with (
        serving(programs, package, "--device", "fake:job_ms=5") as server,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        start = time.monotonic()
        list(pool.map(stream_tokens, [server] * CLIENTS, range(CLIENTS)))
        return CLIENTS * TOKENS / (time.monotonic() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_programs_option(parser)
    programs = parser.parse_args().programs
    with tempfile.TemporaryDirectory() as folder:
        one, four = (
            tokens_per_second(programs, Path(folder) / f"rows-{rows}", rows) for rows in (1, 4)
        )
    print(f"1 row:  {one:.0f} tokens/s (modelled)")
    print(f"4 rows: {four:.0f} tokens/s (modelled)")
    print(f"ratio:  {four / one:.2f} (target {TARGET})")


if __name__ == "__main__":
    main()
