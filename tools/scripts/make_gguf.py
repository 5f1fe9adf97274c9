"""Makes GGUF files of a Hugging Face folder, such as people download, and prints their paths.

    make_gguf.py build/models/SmolLM2-135M-Instruct build/models/gguf BF16 Q8_0 Q4_K_M

The BF16 file has the names, order of rows and metadata that llama.cpp's converter gives a Llama,
Granite or Granite-MoE model with SmolLM's or Granite 3's tokenizer. llama.cpp's quantiser makes the
others from it. A file that exists is kept. Needs tools/scripts/setup/llama-requirements.txt.
"""

import argparse
import ctypes
import json
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy

Types = gguf.GGMLQuantizationType
FILE_TYPES = ("BF16", "Q8_0", "Q4_0", "Q4_K_M", "Q5_K_M", "Q6_K")
ARCHITECTURES = {name: kind for kind, name in gguf.MODEL_ARCH_NAMES.items()}
# What llama.cpp calls the tokenizers of SmolLM and Granite 3.
PRE_TOKENIZERS = {"llama": "smollm", "granite": "refact", "granitemoe": "refact"}
SETTINGS = {
    "num_hidden_layers": "add_block_count",
    "max_position_embeddings": "add_context_length",
    "hidden_size": "add_embedding_length",
    "intermediate_size": "add_feed_forward_length",
    "num_attention_heads": "add_head_count",
    "num_key_value_heads": "add_head_count_kv",
    "rope_theta": "add_rope_freq_base",
    "rms_norm_eps": "add_layer_norm_rms_eps",
    "num_local_experts": "add_expert_count",
    "num_experts_per_tok": "add_expert_used_count",
    "vocab_size": "add_vocab_size",
    "head_dim": "add_rope_dimension_count",
    "attention_multiplier": "add_attention_scale",
    "embedding_multiplier": "add_embedding_scale",
    "residual_multiplier": "add_residual_scale",
    "logits_scaling": "add_logit_scale",
}


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def read_config(folder: Path) -> Any:
    config = read_json(folder / "config.json")
    if config["model_type"] not in PRE_TOKENIZERS:
        sys.exit(f"{folder}: the model type must be one of {', '.join(PRE_TOKENIZERS)}")
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if rope.get("rope_type", rope.get("type", "default")) != "default":
        sys.exit(f"{folder}: has RoPE scaling; use llama.cpp's convert_hf_to_gguf.py")
    return {"head_dim": config["hidden_size"] // config["num_attention_heads"]} | config | rope


def add_tokenizer(writer: Any, folder: Path, config: Any) -> None:
    tokenizer = read_json(folder / "tokenizer.json")
    splitter = tokenizer["pre_tokenizer"] or {}
    steps = [step.get("type") for step in splitter.get("pretokenizers", [splitter])]
    if steps not in (["ByteLevel"], ["Digits", "ByteLevel"]):
        sys.exit(f"{folder}: has another kind of tokenizer; use llama.cpp's convert_hf_to_gguf.py")
    tokens = [(f"[PAD{index}]", gguf.TokenType.UNUSED) for index in range(config["vocab_size"])]
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(PRE_TOKENIZERS[config["model_type"]])
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def stored_tensors(folder: Path) -> Iterator[tuple[str, Any]]:
    """Each tensor's name and bf16 values, as 16-bit integers mapped from their file."""
    for path in sorted(folder.glob("model*.safetensors")):
        with gguf.utility.SafetensorsLocal(path) as tensors:
            for name, tensor in tensors.items():
                if tensor.dtype != "BF16":
                    sys.exit(f"{path}: {name} is {tensor.dtype}, and only BF16 is converted")
                yield name, tensor.mmap_bytes().view(numpy.uint16).reshape(tensor.shape)


def converted_tensors(folder: Path, config: Any) -> Iterator[tuple[str, Any]]:
    names = gguf.get_tensor_name_map(
        ARCHITECTURES[config["model_type"]], config["num_hidden_layers"]
    )
    for name, values in stored_tensors(folder):
        if ".q_proj." in name or ".k_proj." in name:
            # llama.cpp's RoPE pairs neighbours, so the two halves of each head are interleaved.
            order = numpy.arange(len(values)).reshape(-1, 2, config["head_dim"] // 2)
            values = values[order.transpose(0, 2, 1).ravel()]
        if name.endswith("block_sparse_moe.input_linear.weight"):
            layer = name.split(".")[2]
            for part, half in zip(("gate", "up"), numpy.split(values, 2, axis=1), strict=True):
                yield f"blk.{layer}.ffn_{part}_exps.weight", half
        else:
            yield names.get_name(name, (".weight", ".bias")), values


def convert(folder: Path, path: Path) -> None:
    config = read_config(folder)
    writer = gguf.GGUFWriter(path, config["model_type"])
    writer.add_type(gguf.GGUFType.MODEL)
    writer.add_name(folder.name)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    for key, method in SETTINGS.items():
        if key in config:
            getattr(writer, method)(config[key])
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    add_tokenizer(writer, folder, config)
    tensors = []
    for name, values in converted_tensors(folder, config):
        kind, values = Types.BF16, values.view(numpy.uint8)
        if values.ndim == 1 or "ffn_gate_inp" in name:
            kind, values = Types.F32, gguf.dequantize(values, kind)
        writer.add_tensor_info(name, values.shape, values.dtype, values.nbytes, kind)
        tensors.append(values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for values in tensors:
        writer.write_tensor_data(numpy.ascontiguousarray(values))
    writer.close()


def quantise(source: Path, path: Path, file_type: str) -> None:
    import llama_cpp  # Only here, so that a BF16 file needs no llama.cpp.

    logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = gguf.LlamaFileType[f"MOSTLY_{file_type}"]
    if llama_cpp.llama_model_quantize(bytes(source), bytes(path), ctypes.byref(settings)) != 0:
        sys.exit(f"{source}: llama.cpp could not make {file_type} of it; delete it and try again")


def make(folder: Path, out: Path, file_type: str) -> Path:
    path = out / f"{folder.name}-{file_type}.gguf"
    if not path.exists():
        partial = path.with_suffix(".partial")
        if file_type == "BF16":
            convert(folder, partial)
        else:
            quantise(make(folder, out, "BF16"), partial, file_type)
        partial.rename(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="a model in bf16 safetensors")
    parser.add_argument("out", type=Path, help="the folder for FOLDER-TYPE.gguf")
    parser.add_argument("types", nargs="+", choices=FILE_TYPES)
    arguments = parser.parse_args()
    if not (arguments.folder / "config.json").is_file():
        parser.error(f"{arguments.folder} has no config.json")
    arguments.out.mkdir(parents=True, exist_ok=True)
    for file_type in arguments.types:
        print(make(arguments.folder.resolve(), arguments.out, file_type), flush=True)


if __name__ == "__main__":
    main()
