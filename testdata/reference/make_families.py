#!/usr/bin/env python3
"""Writes a small random-weight model of each later family, and its logits by `transformers`.

    python3 testdata/reference/make_families.py

Needs what make_small_models.py needs. Prompts exceed every window and original context.
"""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers
from make_small_models import HERE, write_logits

Settings = dict[str, Any]

COMMON: Settings = {
    "vocab_size": 53,
    "hidden_size": 12,
    "intermediate_size": 10,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 256,
    "eos_token_id": 2,
    "tie_word_embeddings": True,
}
SLIDING, FULL = "sliding_attention", "full_attention"
GRANITE: Settings = {
    "embedding_multiplier": 3.0,
    "residual_multiplier": 0.6,
    "attention_multiplier": 0.9,
    "logits_scaling": 1.5,
}
GRANITE_MOE: Settings = GRANITE | {"num_local_experts": 5, "num_experts_per_tok": 3}
QWEN_MOE: Settings = {"head_dim": 16, "num_experts_per_tok": 2, "moe_intermediate_size": 7}
GEMMA: Settings = {"head_dim": 8, "query_pre_attn_scalar": 3, "sliding_window": 5}
GEMMA4: Settings = {
    "head_dim": 6,
    "global_head_dim": 16,
    "sliding_window": 5,
    "final_logit_softcapping": 3.0,
    "vocab_size_per_layer_input": 53,
    "use_bidirectional_attention": "vision",
}
VISION: Settings = {
    "hidden_size": 4,
    "intermediate_size": 2,
    "num_hidden_layers": 0,
    "num_attention_heads": 1,
    "patch_size": 1,
}


@dataclass
class Family:
    model_type: str
    settings: Settings
    # Each of these other values must move the logits, or a test could not see the setting.
    others: Settings
    # With one, the settings go into `text_config`.
    vision: Settings | None = None
    # Whether config.json is as `transformers` 5.17 saves it, or as makers publish it.
    saved_config: bool = True
    # Whether tensors are named as in published checkpoints, or as in the loaded model.
    published_names: bool = True
    tokens: int = 21
    unused_tensors: list[str] = field(default_factory=list)

    def config(self, changes: Settings) -> Settings:
        text = COMMON | self.settings | changes
        if self.vision is None:
            return {"model_type": self.model_type} | text
        return {"model_type": self.model_type, "text_config": text, "vision_config": self.vision}


FAMILIES = {
    "llama3": Family(
        "llama",
        {
            "head_dim": 16,
            "rope_theta": 50.0,
            "rope_scaling": {
                "rope_type": "llama3",
                "factor": 8.0,
                "low_freq_factor": 0.5,
                "high_freq_factor": 2.0,
                "original_max_position_embeddings": 16,
            },
        },
        {"rope_scaling": None},
        saved_config=False,
    ),
    "mistral": Family("mistral", {"sliding_window": 37}, {"sliding_window": 38}, tokens=80),
    "qwen2-yarn": Family(
        "qwen2",
        {
            "hidden_size": 24,
            "rope_theta": 20.0,
            "rope_scaling": {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 16},
            "use_sliding_window": True,
            "sliding_window": 6,
            "max_window_layers": 1,
        },
        {"rope_scaling": None, "sliding_window": 7, "max_window_layers": 0},
        saved_config=False,
    ),
    "qwen3-moe": Family(
        "qwen3_moe",
        QWEN_MOE
        | {
            "num_experts": 4,
            "norm_topk_prob": True,
            "mlp_only_layers": [0],
            "tie_word_embeddings": False,
            "rope_parameters": {
                "rope_type": "yarn",
                "rope_theta": 30.0,
                "factor": 3.0,
                "original_max_position_embeddings": 18,
                "beta_fast": 2.0,
                "beta_slow": 0.5,
                "mscale": 2.0,
                "mscale_all_dim": 0.5,
                "truncate": False,
            },
        },
        {"norm_topk_prob": False, "num_experts_per_tok": 3, "rope_parameters": None},
    ),
    "qwen3-moe-fused": Family(
        "qwen3_moe",
        QWEN_MOE
        | {"num_experts": 6, "decoder_sparse_step": 2}
        | {"use_sliding_window": True, "sliding_window": 4},
        {"norm_topk_prob": True, "sliding_window": 5},
        published_names=False,
    ),
    "granite": Family("granite", GRANITE, dict.fromkeys(GRANITE, 1.0)),
    "granite-moe": Family(
        "granitemoe", GRANITE_MOE, dict.fromkeys(GRANITE, 1.0) | {"num_experts_per_tok": 2}
    ),
    "granite-moe-fused": Family(
        "granitemoe", GRANITE_MOE | {"num_hidden_layers": 1}, {}, published_names=False
    ),
    "gemma2": Family(
        "gemma2",
        GEMMA | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0},
        {"attn_logit_softcapping": None, "final_logit_softcapping": None, "sliding_window": 6},
    ),
    "gemma3": Family(
        "gemma3",
        GEMMA
        | {
            "sliding_window_pattern": 2,
            "rope_theta": 200.0,
            "rope_local_base_freq": 20.0,
            "rope_scaling": {"rope_type": "linear", "factor": 8.0},
        },
        {
            "sliding_window": 6,
            "sliding_window_pattern": 1,
            "rope_theta": 20.0,
            "rope_local_base_freq": 200.0,
            "rope_scaling": None,
            "query_pre_attn_scalar": 8,
            "hidden_activation": "silu",
        },
        vision=VISION | {"image_size": 1, "vision_use_head": False},
        saved_config=False,
    ),
    "gemma3-text": Family(
        "gemma3_text",
        GEMMA | {"layer_types": [FULL, SLIDING], "final_logit_softcapping": 3.0},
        {"layer_types": [SLIDING, FULL], "final_logit_softcapping": None},
    ),
    # As Gemma 4 E2B.
    "gemma4": Family(
        "gemma4",
        GEMMA4
        | {
            "num_hidden_layers": 5,
            "layer_types": [SLIDING, FULL, SLIDING, SLIDING, FULL],
            "hidden_size_per_layer_input": 3,
            "num_kv_shared_layers": 2,
            "use_double_wide_mlp": True,
        },
        {
            "sliding_window": 6,
            "final_logit_softcapping": None,
            "rope_parameters": {
                SLIDING: {"rope_type": "default", "rope_theta": 1e4},
                FULL: {"rope_type": "default", "rope_theta": 1e6},
            },
        },
        vision=VISION | {"head_dim": 4, "num_key_value_heads": 1, "position_embedding_size": 1},
        saved_config=False,
        unused_tensors=[
            f"model.language_model.layers.4.self_attn.{name}.weight"
            for name in ("k_proj", "v_proj", "k_norm")
        ],
    ),
    # As Gemma 4 26B-A4B.
    "gemma4-moe": Family(
        "gemma4_text",
        GEMMA4
        | {
            "layer_types": [SLIDING, FULL],
            "hidden_size_per_layer_input": 0,
            "num_key_value_heads": 2,
            "num_global_key_value_heads": 1,
            "attention_k_eq_v": True,
            "enable_moe_block": True,
            "num_experts": 5,
            "top_k_experts": 2,
            "moe_intermediate_size": 7,
        },
        {"top_k_experts": 3, "sliding_window": 6},
    ),
}


def make_config(settings: Settings) -> Any:
    # A copy, because `transformers` writes into what it is given.
    return transformers.AutoConfig.for_model(**json.loads(json.dumps(settings)))


def load(folder: Path, config: Any = None) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        attn_implementation="eager",
        experts_implementation="eager",
    )


def write_family(folder: Path, family: Family) -> None:
    torch.manual_seed(len(folder.name))
    model = transformers.AutoModelForCausalLM.from_config(make_config(family.config({})))
    for name, weight in model.state_dict().items():
        weight.normal_(1.0 if "norm" in name or "scal" in name else 0.0, 0.3)
    model.to(torch.bfloat16).save_pretrained(folder, save_original_format=family.published_names)
    (folder / "generation_config.json").unlink()
    if not family.saved_config:
        (folder / "config.json").write_text(json.dumps(family.config({}), indent=2) + "\n")
    if family.unused_tensors:
        tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
        tensors |= {name: torch.ones(1) for name in family.unused_tensors}
        safetensors.torch.save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def check_settings_matter(folder: Path, family: Family) -> None:
    tokens = torch.tensor([json.loads(Path(f"{folder}.logits.json").read_text())["tokens"]])
    logits = load(folder)(tokens).logits
    for key, value in family.others.items():
        other = load(folder, make_config(family.config({key: value})))
        if (other(tokens).logits - logits).abs().max() < 0.01:
            raise SystemExit(f"{folder.name}: {key} hardly moves the logits")


def main() -> None:
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    for name, family in FAMILIES.items():
        folder = HERE / "families" / name
        shutil.rmtree(folder, ignore_errors=True)
        write_family(folder, family)
        write_logits(load(folder), f"families/{name}", family.tokens)
        check_settings_matter(folder, family)


if __name__ == "__main__":
    main()
