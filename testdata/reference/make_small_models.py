#!/usr/bin/env python3
"""Writes small random-weight models, as folders and GGUF files, and their logits by `transformers`.

    python3 testdata/reference/make_small_models.py

Needs torch, transformers and gguf. Most sizes are no multiple of a vector's or a tile's width.
"""

import shutil
from pathlib import Path
from typing import Any

import gguf
import numpy
import torch
import transformers

HERE = Path(__file__).parent
TOKEN_COUNT = 21
Types = gguf.GGMLQuantizationType

COMMON = {"num_hidden_layers": 2, "max_position_embeddings": 256, "eos_token_id": 2}
# Q8_0 needs rows of a multiple of 32 values.
LLAMA = transformers.LlamaConfig(
    vocab_size=53,
    hidden_size=32,
    intermediate_size=32,
    num_attention_heads=4,
    num_key_value_heads=2,
    head_dim=16,
    attention_bias=True,
    mlp_bias=True,
    rms_norm_eps=1e-2,
    rope_parameters={"rope_type": "default", "rope_theta": 500.0},
    **COMMON,
)
QWEN2 = transformers.Qwen2Config(
    vocab_size=61,
    hidden_size=18,
    intermediate_size=21,
    num_attention_heads=3,
    num_key_value_heads=1,
    tie_word_embeddings=True,
    **COMMON,
)
QWEN3 = transformers.Qwen3Config(
    vocab_size=67,
    hidden_size=24,
    intermediate_size=27,
    num_attention_heads=4,
    num_key_value_heads=2,
    head_dim=10,
    tie_word_embeddings=True,
    rope_parameters={"rope_type": "default", "rope_theta": 1e6},
    **COMMON,
)


def random_model(config: Any, dtype: Any) -> Any:
    """Unlike a freshly initialised model's, its norms and biases all matter."""
    torch.manual_seed(config.vocab_size)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, weight in model.named_parameters():
        weight.normal_(1.0 if "norm" in name else 0.0, 0.3)
    return model.to(dtype)


def write_logits(model: Any, name: str, count: int = TOKEN_COUNT) -> None:
    vocabulary = model.config.get_text_config().vocab_size
    tokens = [(7 * index * index + 3) % vocabulary for index in range(count)]
    logits = model(torch.tensor([tokens])).logits[0].tolist()
    rows = ",\n".join("[" + ",".join(f"{value:.5f}" for value in row) + "]" for row in logits)
    (HERE / f"{name}.logits.json").write_text(f'{{"tokens":{tokens},"logits":[\n{rows}\n]}}\n')


def interleave_halves(values: Any, head_size: int) -> Any:
    """The order of rows that llama.cpp's converter gives Llama's queries and keys."""
    order = numpy.arange(len(values)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
    return values[order.ravel()]


def add_settings(writer: Any, config: Any, head_size: int) -> None:
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    if head_size * config.num_attention_heads != config.hidden_size:
        writer.add_key_length(head_size)
        writer.add_value_length(head_size)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    writer.add_token_list([f"<{token}>" for token in range(config.vocab_size)])
    writer.add_token_scores([0.0] * config.vocab_size)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_eot_token_id(5)
    writer.add_chat_template("{{ messages[0].content }}")


def write_gguf(model: Any, name: str, matrix_type: Any, alignment: int | None = None) -> None:
    """Leaves the model with the values that the file holds."""
    config = model.config
    head_size = model.model.layers[0].self_attn.head_dim
    architecture = gguf.MODEL_ARCH[config.model_type.upper()]
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    writer = gguf.GGUFWriter(HERE / f"{name}.gguf", config.model_type)
    if alignment:
        writer.add_custom_alignment(alignment)
    add_settings(writer, config, head_size)
    for source_name, weight in model.named_parameters():
        kind = matrix_type if weight.ndim == 2 else Types.F32
        stored = gguf.quantize(weight.numpy().copy(), kind)
        weight.copy_(torch.from_numpy(gguf.dequantize(stored, kind)))
        if config.model_type == "llama" and ("q_proj" in source_name or "k_proj" in source_name):
            stored = interleave_halves(stored, head_size)
        writer.add_tensor(names.get_name(source_name, (".weight", ".bias")), stored, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_folder(config: Any, dtype: Any, shard_size: str = "1GB") -> Any:
    """Returns the model as `transformers` reads it back, in f32."""
    folder = HERE / config.model_type
    shutil.rmtree(folder, ignore_errors=True)
    random_model(config, dtype).save_pretrained(folder, max_shard_size=shard_size)
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )
    write_logits(model, config.model_type)
    return model


def main() -> None:
    torch.set_grad_enabled(False)
    llama = write_folder(LLAMA, torch.bfloat16)
    write_gguf(llama, "llama-bf16", Types.BF16)
    write_gguf(llama, "llama-q8_0", Types.Q8_0)
    write_logits(llama, "llama-q8_0")
    write_gguf(write_folder(QWEN2, torch.float32, shard_size="12KB"), "qwen2-f32", Types.F32, 64)
    write_gguf(write_folder(QWEN3, torch.float16), "qwen3-f16", Types.F16)


if __name__ == "__main__":
    main()
