"""Trains a small tokenizer with the components of each model family, on seeded text.

pip install tokenizers==0.23.3 && python3 testdata/tokenizers/train.py
"""

import json
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, normalizers, processors
from tokenizers import pre_tokenizers as pre
from tokenizers.models import BPE
from tokenizers.trainers import BpeTrainer
from varied import varied_strings

Json = dict[str, Any]

QWEN2_REGEX = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLAMA3_REGEX = QWEN2_REGEX.replace(r"|\p{N}|", r"|\p{N}{1,3}|")
CHATML = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
MARK = "\u2581"


def train(tokenizer: Tokenizer, **options: Any) -> Json:
    trainer = BpeTrainer(vocab_size=1000, max_token_length=32, show_progress=False, **options)
    tokenizer.train_from_iterator(varied_strings(4000, seed=2), trainer)
    return json.loads(tokenizer.to_str())


def reopen(file: Json) -> Tokenizer:
    return Tokenizer.from_str(json.dumps(file))


def byte_level(splitter: Any, normalizer: Any = None, all_bytes: bool = True) -> Tokenizer:
    tokenizer = Tokenizer(BPE())
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = splitter
    tokenizer.decoder = decoders.ByteLevel()
    if all_bytes:
        return reopen(train(tokenizer, initial_alphabet=pre.ByteLevel.alphabet()))
    return reopen(train(tokenizer, limit_alphabet=180))


def split_by(regex: str) -> Any:
    to_bytes = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    return pre.Sequence([pre.Split(Regex(regex), "isolated"), to_bytes])


def bos_template(tokenizer: Tokenizer, bos: str) -> Any:
    ids = [(bos, tokenizer.token_to_id(bos))]
    return processors.TemplateProcessing(single=f"{bos} $A", special_tokens=ids)


def sentencepiece(specials: list[str], splitter: Any, byte_fallback: bool = True) -> Tokenizer:
    """Laid out like a converted SentencePiece model, where each cut of a token is a merge."""
    learner = Tokenizer(BPE())
    learner.normalizer = normalizers.Replace(" ", MARK)
    learner.pre_tokenizer = splitter
    learned = train(learner, limit_alphabet=250)["model"]["vocab"]
    fallback = [f"<0x{byte:02X}>" for byte in range(256)] if byte_fallback else []
    spellings = dict.fromkeys([*specials, *fallback, *learned])
    vocab = {spelling: i for i, spelling in enumerate(spellings)}
    cuts = [(token[:i], token[i:]) for token in learned for i in range(1, len(token))]
    merges = [(left, right) for left, right in cuts if left in learned and right in learned]
    model = BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=byte_fallback)
    tokenizer = Tokenizer(model)
    tokenizer.add_special_tokens(specials)
    tokenizer.post_processor = bos_template(tokenizer, specials[1])
    return tokenizer


def metaspace_decoder(*last: Any) -> Any:
    steps = [decoders.Replace(MARK, " "), decoders.ByteFallback(), decoders.Fuse(), *last]
    return decoders.Sequence(steps)


def gpt2() -> Tokenizer:
    tokenizer = byte_level(pre.ByteLevel(add_prefix_space=False))
    tokenizer.add_special_tokens([AddedToken("<|endoftext|>", normalized=True)])
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=False)
    return tokenizer


def smollm2() -> Tokenizer:
    """As in the real file, some bytes have no token."""
    steps = [pre.Digits(individual_digits=True), pre.ByteLevel(add_prefix_space=False)]
    tokenizer = byte_level(pre.Sequence(steps), all_bytes=False)
    tokenizer.add_special_tokens(CHATML)
    return tokenizer


def qwen() -> Tokenizer:
    tokenizer = byte_level(split_by(QWEN2_REGEX), normalizers.NFC())
    tokenizer.add_special_tokens(CHATML)
    tokenizer.add_tokens([AddedToken(t, normalized=False) for t in ("<tool_call>", "<think>")])
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=False)
    return tokenizer


def llama3() -> Tokenizer:
    """Some merges are dropped, so that there are words which only ignore_merges reaches."""
    file = json.loads(byte_level(split_by(LLAMA3_REGEX)).to_str())
    del file["model"]["merges"][20::7]
    file["model"]["ignore_merges"] = True
    tokenizer = reopen(file)
    tokenizer.add_special_tokens(["<|begin_of_text|>", "<|eot_id|>"])
    steps = [processors.ByteLevel(trim_offsets=False), bos_template(tokenizer, "<|begin_of_text|>")]
    tokenizer.post_processor = processors.Sequence(steps)
    return tokenizer


def gemma() -> Tokenizer:
    """Trained without cuts, so that its merges reach across spaces."""
    tokenizer = sentencepiece(["<unk>", "<bos>", "<start_of_turn>", "<end_of_turn>"], None)
    tokenizer.normalizer = normalizers.Replace(" ", MARK)
    tokenizer.pre_tokenizer = pre.Split(" ", "merged_with_previous")
    tokenizer.decoder = metaspace_decoder()
    runs = ["\n", "\n\n", "\n\n\n", "\t\t", MARK * 2, "</div>"]
    tokenizer.add_tokens([AddedToken(run, normalized=False) for run in runs])
    return tokenizer


def llama2(byte_fallback: bool = True) -> Tokenizer:
    words = pre.Split(Regex(rf"{MARK}*\p{{L}}+|{MARK}+|\P{{L}}"), "isolated")
    tokenizer = sentencepiece(["<unk>", "<s>", "</s>"], words, byte_fallback)
    steps = [normalizers.Prepend(MARK), normalizers.Replace(" ", MARK)]
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.decoder = metaspace_decoder(decoders.Strip(" ", left=1))
    return tokenizer


def main() -> None:
    families = {make.__name__: make() for make in (gpt2, smollm2, qwen, llama3, gemma, llama2)}
    families["no-fallback"] = llama2(byte_fallback=False)
    for name, tokenizer in families.items():
        file = json.loads(tokenizer.to_str())
        if name in ("gpt2", "smollm2"):  # The older way to write merges.
            file["model"]["merges"] = [" ".join(pair) for pair in file["model"]["merges"]]
        text = json.dumps(file, ensure_ascii=False, separators=(",", ":"))
        Path(__file__).with_name(f"{name}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
