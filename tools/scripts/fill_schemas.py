"""Has a real model fill JSON schemas through calrt-serve, and jsonschema judge what it finishes.

Run it with build/venv/bin/python, which tools/test.sh sets up.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jsonschema
import openai
from local_server import add_programs_option, serving

KV_ROWS = 8


def fill(client: openai.OpenAI, entry: dict[str, Any], max_tokens: int) -> str:
    """Returns what became of one schema."""
    try:
        reply = client.chat.completions.create(
            model="any",
            messages=[{"role": "user", "content": "Give a short example, as JSON."}],
            response_format={
                "type": "json_schema",
                "json_schema": {"name": "example", "schema": entry["schema"], "strict": True},
            },
            max_tokens=max_tokens,
            temperature=0.7,
            seed=1,
        ).choices[0]
    except openai.BadRequestError as error:
        print(f"{entry['name']}: refused: {error.message}", file=sys.stderr)
        return "refused"
    if reply.finish_reason != "stop":
        return "cut short"
    judge = jsonschema.validators.validator_for(entry["schema"])
    try:
        document = json.loads(reply.message.content or "")
        judge(entry["schema"], format_checker=judge.FORMAT_CHECKER).validate(document)
    except (ValueError, jsonschema.ValidationError) as error:
        print(f"{entry['name']}: invalid: {error}\n{reply.message.content!r}", file=sys.stderr)
        return "invalid"
    return "valid"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a Hugging Face folder, such as SmolLM2's")
    parser.add_argument("schemas", type=Path, help='lines of {"name": ..., "schema": ...}')
    parser.add_argument("--count", type=int, default=50, help="schemas to fill (default 50)")
    parser.add_argument("--max-tokens", type=int, default=256, help="of a reply (default 256)")
    add_programs_option(parser)
    options = parser.parse_args()
    entries = [json.loads(line) for line in options.schemas.read_text().splitlines()]

    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch) / "package"
        pack = [options.programs / "calrt-pack", options.model, package, "--batch", str(KV_ROWS)]
        subprocess.run([*pack, "--max-seq-len", "1024"], check=True, stdout=subprocess.DEVNULL)
        with serving(options.programs, package) as server, ThreadPoolExecutor(KV_ROWS) as pool:
            client = openai.OpenAI(base_url=f"http://127.0.0.1:{server.port}/v1", api_key="none")
            # A schema that a strict request may not have is replaced by the next.
            while missing := options.count - (outcomes.total() - outcomes["refused"]):
                batch, entries = entries[:missing], entries[missing:]
                if not batch:
                    sys.exit(f"{options.schemas} has too few schemas; lower --count")
                outcomes.update(pool.map(lambda e: fill(client, e, options.max_tokens), batch))
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    sys.exit(1 if outcomes["invalid"] or not outcomes["valid"] else 0)


if __name__ == "__main__":
    main()
