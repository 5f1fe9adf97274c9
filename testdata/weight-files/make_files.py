#!/usr/bin/env python3
"""Writes this folder's files with the libraries of each format's makers.

    python3 testdata/weight-files/make_files.py

Needs gguf, iree-base-runtime, ml_dtypes and safetensors.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf
import iree.runtime
import ml_dtypes  # noqa: F401  # Lets NumPy hold bf16.
import numpy
import safetensors.numpy

HERE = Path(__file__).parent
MODELS = HERE.parent / "reference"
Types = gguf.GGMLQuantizationType

# Where a block has its f16 scales. Any other byte may be anything.
SCALE_OFFSETS = {
    Types.Q8_0: [0],
    Types.Q4_0: [0],
    Types.Q4_1: [0, 2],
    Types.Q5_0: [0],
    Types.Q5_1: [0, 2],
    Types.Q4_K: [0, 2],
    Types.Q5_K: [0, 2],
    Types.Q6_K: [208],
}


def finish(writer: Any) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_types() -> None:
    """Random blocks of each type, with scales from subnormal to huge, beside their values."""
    random = numpy.random.default_rng(1)
    writer = gguf.GGUFWriter(HERE / "types.gguf", "none")
    for kind, offsets in SCALE_OFFSETS.items():
        values, size = gguf.GGML_QUANT_SIZES[kind]
        blocks = random.integers(0, 256, (1024 // values, size), dtype=numpy.uint8)
        for offset in offsets:
            sizes = random.permutation(numpy.geomspace(3e-6, 3e4, len(blocks)))
            scales = (sizes * (-1) ** numpy.arange(len(blocks))).astype(numpy.float16)
            blocks[:, offset : offset + 2] = scales.view(numpy.uint8).reshape(-1, 2)
        rows = blocks.reshape(2, -1)
        writer.add_tensor(kind.name, rows, raw_dtype=kind)
        writer.add_tensor(f"{kind.name}.values", gguf.dequantize(rows, kind))
    finish(writer)


def copy_model(source: Path, path: Path, dropped: tuple[str, ...] = (), **options: Any) -> Any:
    """A writer with the source's tensors and keys, but for those whose names start as `dropped`."""
    reader = gguf.GGUFReader(source)
    writer = gguf.GGUFWriter(path, reader.fields["general.architecture"].contents(), **options)
    for key, field in reader.fields.items():
        if not key.startswith(("GGUF.", "general.architecture", *dropped)):
            writer.add_key_value(key, field.contents(), field.types[0])
    for tensor in reader.tensors:
        if not tensor.name.startswith(dropped):
            writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    return writer


def write_split() -> None:
    """As in large models, the first part has the settings and no tensor."""
    source, path = MODELS / "qwen3-f16.gguf", HERE / "qwen3.gguf"
    finish(copy_model(source, path, split_max_tensors=12, small_first_shard=True))


def write_chat_model() -> None:
    """A model with the small Llama 3 tokenizer, two chat templates and three spare embeddings."""
    source = HERE.parent / "tokenizers/llama3.json"
    tokenizer = json.loads(source.read_text(encoding="utf-8"))
    vocabulary = tokenizer["model"]["vocab"]
    tokens = [(text, gguf.TokenType.NORMAL) for text in sorted(vocabulary, key=vocabulary.get)]
    tokens += [(added["content"], gguf.TokenType.CONTROL) for added in tokenizer["added_tokens"]]
    tokens += [(f"[PAD{len(tokens) + index}]", gguf.TokenType.UNUSED) for index in range(3)]
    dropped = ("tokenizer.", "qwen3.vocab_size", "token_embd")
    writer = copy_model(MODELS / "qwen3-f16.gguf", HERE / "chat.gguf", dropped)
    embedding = numpy.random.default_rng(2).normal(0, 0.3, (len(tokens), 24))
    writer.add_tensor("token_embd.weight", embedding.astype(numpy.float16))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("llama-bpe")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    turn = "{{ bos_token }}{{ messages[0].content }}{{ eos_token }}"
    templates = {"default": turn, "tool_use": turn + "{{ tools[0].function.name }}"}
    config = {
        "bos_token": "<|begin_of_text|>",
        "eos_token": "<|eot_id|>",
        "chat_template": [{"name": name, "template": text} for name, text in templates.items()],
    }
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(source, Path(folder, "tokenizer.json"))
        Path(folder, "tokenizer_config.json").write_text(json.dumps(config))
        gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    finish(writer)


def convert_parameters(*arguments: str) -> None:
    program = Path(sys.executable).with_name("iree-convert-parameters")
    subprocess.run([program, "--quiet", *arguments], check=True)


def write_archives() -> None:
    llama = f"--parameters={MODELS}/llama/model.safetensors"
    convert_parameters(llama, f"--output={HERE}/llama-bare.irpa")
    convert_parameters(llama, "--strip", f"--output={HERE}/llama-stripped.irpa")

    tensors = safetensors.numpy.load_file(MODELS / "qwen3/model.safetensors")
    norm = tensors.pop("model.norm.weight")
    index = iree.runtime.ParameterIndex()
    for name, values in tensors.items():
        iree.runtime.parameter_index_add_numpy_ndarray(index, name, values)
    index.create_archive_file(str(HERE / "qwen3-typed.irpa"))
    splat = iree.runtime.SplatValue(numpy.float16(1.5), norm.shape)
    iree.runtime.save_archive_file({"model.norm.weight": splat}, HERE / "qwen3-norm.irpa")

    index = iree.runtime.ParameterIndex()
    iree.runtime.parameter_index_add_numpy_ndarray(index, "a", numpy.ones((1, 3), numpy.float32))
    index.add_buffer("b", b"bytes", metadata="of another writer")
    turbine = 'PYTORCH:{"type": "Tensor", "dtype": "bfloat16", "shape": [2, 4]}'
    index.add_splat("c", numpy.uint32(0x3F804000), 16, metadata=turbine)
    iree.runtime.parameter_index_add_numpy_ndarray(index, "d", numpy.ones(2, numpy.int8))
    index.create_archive_file(str(HERE / "small.irpa"))


if __name__ == "__main__":
    write_types()
    write_split()
    write_chat_model()
    write_archives()
