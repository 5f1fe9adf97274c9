"""Scores a small task with lm-eval through calrt-serve, and compares that with transformers."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from local_server import add_programs_option, serving

# Both sides compute in float32 from the same weights, and differ in the order of their sums.
TOLERANCE = 1e-3
# Each has its right answer first. After the last, the model's next token ends its turn.
QUESTIONS = [
    ("The capital of France is", [" Paris", " a large bowl of soup"]),
    ("Water freezes when it gets very", [" cold", " hot"]),
    ("One, two, three,", [" four, five", " nine, one"]),
    ("Grüße aus Köln! That greeting is in", [" German", " 日本語"]),
    ("A bee makes honey, and a cow gives", [" milk.", " wool."]),
    (
        "<|im_start|>user\nWhat is the capital of Italy?<|im_end|>\n<|im_start|>assistant\nThe",
        [" capital of Italy is Rome.", " capital of Italy is Oslo."],
    ),
]

Score = tuple[float, bool]  # A log-likelihood, and whether greedy decoding gives that answer.


def write_task(folder: Path) -> None:
    rows = (json.dumps({"question": text, "answers": answers}) for text, answers in QUESTIONS)
    (folder / "questions.jsonl").write_text("\n".join(rows))
    task = {
        "task": "calrt_questions",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(folder / "questions.jsonl")}},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "question",
        "doc_to_choice": "answers",
        "doc_to_target": 0,
        "target_delimiter": "",
        "metric_list": [{"metric": "acc", "aggregation": "mean", "higher_is_better": True}],
    }
    (folder / "task.yaml").write_text(json.dumps(task))


def harness_scores(port: int, model: Path, task_folder: Path) -> list[Score]:
    import lm_eval
    from lm_eval.tasks import TaskManager

    results = lm_eval.simple_evaluate(
        model="local-completions",
        model_args={
            "base_url": f"http://127.0.0.1:{port}/v1/completions",
            "model": str(model),
            "tokenizer_backend": "huggingface",
        },
        tasks=["calrt_questions"],
        task_manager=TaskManager(include_path=str(task_folder), include_defaults=False),
        batch_size=4,
        bootstrap_iters=0,
    )
    samples = sorted(results["samples"]["calrt_questions"], key=lambda sample: sample["doc_id"])
    return [score for sample in samples for score in sample["filtered_resps"]]


def reference_scores(model: Path) -> list[Score]:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    network: Any = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    scores = []
    ends_turn = False
    for question, answers in QUESTIONS:
        start = len(tokenizer.encode(question))
        for answer in answers:
            tokens = torch.tensor(tokenizer.encode(question + answer))
            with torch.no_grad():
                rows = network(tokens[None]).logits[0].log_softmax(-1)
            before, wanted = rows[start - 1 : -1], tokens[start:]
            likelihood = before.gather(1, wanted[:, None]).sum().item()
            scores.append((likelihood, before.argmax(-1).equal(wanted)))
            ends_turn |= rows[-1].argmax().item() == tokenizer.eos_token_id
    if not ends_turn:
        raise SystemExit("No answer ends the model's turn, so that case goes untested.")
    return scores


def agree(name: str, served: list[Score], expected: list[Score]) -> bool:
    pairs = list(zip(served, expected, strict=True))
    differences = [abs(ours[0] - theirs[0]) for ours, theirs in pairs]
    is_equal = all(difference <= TOLERANCE for difference in differences) and all(
        ours[1] == theirs[1] for ours, theirs in pairs
    )
    verdict = "ok" if is_equal else f"FAILED {pairs}"
    print(
        f"{name}: {len(pairs)} log-likelihoods differ by {max(differences):.1e} at most: {verdict}"
    )
    return is_equal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="SmolLM2's Hugging Face folder")
    add_programs_option(parser)
    options = parser.parse_args()
    model = options.model.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # The libraries read these when they are imported.
        os.environ.update(
            HF_HOME=str(folder / "cache"),
            HF_HUB_OFFLINE="1",
            HF_DATASETS_OFFLINE="1",
            HF_HUB_DISABLE_TELEMETRY="1",
            OPENAI_API_KEY="",
            no_proxy="127.0.0.1",
        )
        (folder / "task").mkdir()
        write_task(folder / "task")
        expected = reference_scores(model)
        verdicts = []
        for layout in ("tiled", "flat"):
            package = folder / layout
            pack = [options.programs / "calrt-pack", model, package, "--logits", layout]
            subprocess.run(pack, check=True, stdout=subprocess.DEVNULL)
            with serving(options.programs, package, "--device", "reference") as server:
                served = harness_scores(server.port, model, folder / "task")
            verdicts.append(agree(f"{layout} logits", served, expected))
    raise SystemExit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
