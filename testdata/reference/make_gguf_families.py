#!/usr/bin/env python3
"""Has llama.cpp convert and quantise a small model of each architecture, and writes its logits.

    python3 testdata/reference/make_gguf_families.py LLAMA_CPP

LLAMA_CPP is llama.cpp's source, such as vendor/llama.cpp in llama-cpp-python's source release.
Needs llama-cpp-python, and what make_families.py needs. The logits are those of `transformers`; the
script fails unless llama.cpp's own agree.
"""

import ctypes
import dataclasses
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path[1:1] = [sys.argv[1], f"{sys.argv[1]}/gguf-py"]

import conversion  # noqa: E402
import gguf  # noqa: E402
import llama_cpp  # noqa: E402
import numpy  # noqa: E402
import torch  # noqa: E402
from make_families import FAMILIES, FULL, SLIDING, Family, load, write_family  # noqa: E402
from make_small_models import HERE, interleave_halves, write_logits  # noqa: E402

OUT = HERE / "gguf-families"


def variant(name: str, **settings: Any) -> Family:
    """One of make_families.py's models, with only what a GGUF file can say."""
    family = FAMILIES[name]
    return dataclasses.replace(family, settings=family.settings | settings, saved_config=False)


YARN = {"rope_type": "yarn", "factor": 3.0, "original_max_position_embeddings": 18}
ALL_EXPERTS = {"mlp_only_layers": [], "rope_parameters": YARN | {"rope_theta": 30.0}}
# K-quants need rows of 256 values.
WIDE = {"hidden_size": 256, "intermediate_size": 32, "num_hidden_layers": 1}
MODELS = {
    "llama3": variant("llama3"),
    "qwen2-yarn": variant("qwen2-yarn", use_sliding_window=False),
    "qwen3-moe": variant("qwen3-moe", **ALL_EXPERTS),
    "qwen3-moe-betas": variant(
        "qwen3-moe",
        mlp_only_layers=[],
        rope_parameters=YARN
        | {"rope_theta": 30.0, "beta_fast": 2.0, "beta_slow": 0.5, "truncate": False},
    ),
    "granite": variant("granite"),
    "granite-moe": variant("granite-moe"),
    "gemma2": variant("gemma2", query_pre_attn_scalar=8),
    "gemma3": variant(
        "gemma3",
        num_hidden_layers=7,
        query_pre_attn_scalar=8,
        sliding_window_pattern=6,
        rope_local_base_freq=10000.0,
    ),
    "gemma4": dataclasses.replace(
        variant("gemma4", layer_types=[SLIDING, SLIDING, FULL, SLIDING, FULL]), unused_tensors=[]
    ),
    "gemma4-moe": variant("gemma4-moe", num_kv_shared_layers=0, use_double_wide_mlp=False),
    "llama3-Q4_K_M": variant("llama3", **WIDE),
    "qwen3-moe-Q5_K_M": variant("qwen3-moe", **ALL_EXPERTS, **WIDE, moe_intermediate_size=32),
}
# llama.cpp's converter writes these settings, and llama.cpp does not read them.
IGNORED_BY_LLAMA_CPP = {"qwen3-moe-betas"}


def convert(folder: Path, path: Path, file_type: str) -> None:
    """The converter, but that these models have no tokenizer."""
    config = json.loads((folder / "config.json").read_text())
    size = config.get("text_config", config)["vocab_size"]
    tokenizer = {"model": {"vocab": list(range(size))}, "added_tokens": []}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))

    def set_vocab(self: Any) -> None:
        self.gguf_writer.add_tokenizer_model("none")
        self.gguf_writer.add_vocab_size(size)

    converter = conversion.get_model_class(config["architectures"][0])
    converter.set_vocab = set_vocab
    converter(folder, gguf.LlamaFileType[file_type], path, eager=True).write()


def quantise(source: Path, path: Path, file_type: str) -> None:
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = gguf.LlamaFileType[file_type]
    settings.allow_requantize = True
    if llama_cpp.llama_model_quantize(bytes(source), bytes(path), ctypes.byref(settings)) != 0:
        raise SystemExit(f"{source}: could not be quantised")


def take_values(model: Any, path: Path) -> None:
    """Gives the model the file's weights, as the `gguf` library reads them."""
    reader = gguf.GGUFReader(path)
    stored = {item.name: gguf.dequantize(item.data, item.tensor_type) for item in reader.tensors}
    architecture = reader.fields["general.architecture"].contents()
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[architecture.upper()], 1)
    for name, weight in model.named_parameters():
        if name.endswith("gate_up_proj"):
            values = numpy.hstack([stored[f"blk.0.ffn_{p}_exps.weight"] for p in ("gate", "up")])
        else:
            values = stored[names.get_name(name.removesuffix(".weight")) + ".weight"]
        if architecture == "llama" and ("q_proj" in name or "k_proj" in name):
            order = interleave_halves(numpy.arange(len(values)), model.config.head_dim)
            values = values[numpy.argsort(order)]
        weight.copy_(torch.tensor(values))


def llama_cpp_logits(path: Path, tokens: list[int]) -> Any:
    """With keys and values in f32."""
    model = llama_cpp.llama_model_load_from_file(
        bytes(path), llama_cpp.llama_model_default_params()
    )
    settings = llama_cpp.llama_context_default_params()
    settings.n_ctx, settings.n_threads, settings.n_threads_batch = 256, 1, 1
    settings.type_k = settings.type_v = llama_cpp.GGML_TYPE_F32
    settings.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
    context = llama_cpp.llama_init_from_model(model, settings)
    size = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))
    rows = []
    for token in tokens:
        batch = (llama_cpp.llama_token * 1)(token)
        if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(batch, 1)) != 0:
            raise SystemExit(f"{path}: llama.cpp could not run it")
        rows.append(llama_cpp.llama_get_logits(context)[:size])
    return numpy.array(rows)


def round_gelu(model: Any) -> None:
    """llama.cpp's GELU is a table from f16 to f16."""
    for module in model.modules():
        if "GELU" in type(module).__name__:
            module.register_forward_pre_hook(lambda _, inputs: inputs[0].half().float())
            module.register_forward_hook(lambda _, inputs, output: output.half().float())


def write_model(name: str, family: Family, folder: Path) -> bool:
    """Returns whether llama.cpp agrees."""
    path, exact = OUT / f"{name}.gguf", folder / "f32.gguf"
    write_family(folder, family)
    model = load(folder)
    # Published files state every setting that the converter looks for.
    config = family.config({}) | {"architectures": [type(model).__name__]}
    if name.startswith("gemma4"):
        rope = model.config.get_text_config().rope_parameters
        config.get("text_config", config)["rope_parameters"] = rope
    (folder / "config.json").write_text(json.dumps(config))
    convert(folder, exact, "ALL_F32")
    if name.endswith("_K_M"):
        quantise(exact, path, "MOSTLY_" + name.split("-")[-1])
        take_values(model, path)
        # llama.cpp would round its activations to 8 bits, so it gets the same values in f32.
        quantise(path, exact, "ALL_F32")
    else:
        convert(folder, path, "MOSTLY_BF16")
    write_logits(model, f"{OUT.name}/{name}")
    tokens = json.loads((OUT / f"{name}.logits.json").read_text())["tokens"]
    round_gelu(model)
    expected = model(torch.tensor([tokens])).logits[0].numpy()
    gap = numpy.abs(llama_cpp_logits(exact, tokens) - expected).max()
    print(f"{name}: llama.cpp is within {gap:.5f} of transformers", flush=True)
    return gap <= 0.001 or name in IGNORED_BY_LLAMA_CPP


def main() -> None:
    torch.set_grad_enabled(False)
    llama_cpp._logger.set_verbose(False)
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        agreed = [write_model(name, family, Path(scratch, name)) for name, family in MODELS.items()]
    if not all(agreed):
        raise SystemExit("llama.cpp and transformers disagree")


if __name__ == "__main__":
    main()
