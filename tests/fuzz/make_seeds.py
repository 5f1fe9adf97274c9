"""Writes the seeds of tests/fuzz/corpus, from testdata. test-fuzz writes those of the devices."""

import io
import json
import math
import struct
from pathlib import Path

import ml_dtypes
import numpy as np

HERE = Path(__file__).parent
TESTDATA = HERE.parent.parent / "testdata"
TEXT = "It's the 2048 größer e\u0301 각 世界 👍🏽<|im_end|>\n\n  <s> x</s><think>\r\n\t"
# What tells a family from its chat template.
FAMILY_SIGNS = {
    "json": "",
    "tagged": "<function=<parameter=",
    "gemma": '<|tool_call><|"|>',
    "granite": "<|tool_call|><|start_of_role|>",
    "llama": '<|start_header_id|>"parameters":',
}


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def read(name):
    return (TESTDATA / name).read_text(encoding="utf-8")


def write(target, name, *files):
    parts = [part if isinstance(part, bytes) else part.encode() for part in files]
    path = HERE / "corpus" / target / f"seed-{name}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"\n%%%%\n".join(parts))


def write_manifests():
    for name in ["small-llm", "qwen3-shaped", "two-inputs", "reference/packed-format-1"]:
        package = TESTDATA / name
        settings = "".join(path.read_text() for path in package.glob("calrt.json"))
        graphs = [path.read_text() for path in sorted(package.glob("*/submodel_*.txt"))]
        model = read(f"{name}/model_memory_reserved_info.txt")
        write("manifests", package.name, model, settings, *graphs)
    # Its payloads are those that the target has on disk, so that it passes every check.
    model = read("small-llm/model_memory_reserved_info.txt")
    graph = read("small-llm/decode/submodel_memory_reserved_info.txt")
    untyped = graph.replace("[4,1,1000] type bf16", "[2000] type uint32")
    write("manifests", "untyped", model, '{"vocabulary_size":1000,"logits_type":"bf16"}', untyped)


def write_settings():
    names = {"prefill_model": "prefill", "decode_model": "decode", "tokens_input": "inputs[0]"}
    names |= {"positions_input": "inputs[1]", "logits_output": "outputs[0]"}
    logits = {"version": 1, "vocabulary_size": 999, "logits_type": "bf16", "row_per_token": False}
    sampling = {"temperature_input": "inputs[2]", "token_output": "outputs[0]", "other": [1.5]}
    write("settings", "names", compact(names | logits))
    write("settings", "sampling", compact(sampling | {"rewindable_kv": True}))
    views = {"inputs[0]": {"type": "bf16", "shape": [2, 1]}}
    views |= {"decode/outputs[0]": {"type": "f32", "shape": [4], "offset": 8}}
    write("settings", "views", compact({"tensors": views}))
    write("settings", "utf-16", json.dumps(logits, indent=1).replace("\n", "\r\n").encode("utf-16"))
    write("settings", "script", "", '[{"after":[1,2],"reply":[3,4]},{"after":[],"reply":[5]}]')
    uri = "fake:follow=1/2/3,fault=nan@2/hang@3,job_ms=1.5,link_mbps=4,weights=discard,copy=off"
    write("settings", "uri", "", "", uri)
    write("settings", "sick-uri", "", "", "fake:fault=error@2+,prefill_ms=2,keeps_kv=off")
    config = {"do_sample": True, "temperature": 0.5, "top_k": 5, "top_p": 0.9, "min_p": 0.1}
    config |= {"repetition_penalty": 1.1, "eos_token_id": [1, 2], "eos_token": {"content": "a"}}
    config |= {
        "chat_template": [{"name": name, "template": "a"} for name in ["default", "tool_use"]]
    }
    write("settings", "configs", "", "", "", compact(config))
    config = {"suppress_tokens": [1, -1], "begin_suppress_tokens": [2], "min_new_tokens": 2}
    config |= {"text_config": {"eos_token_id": 3, "vocab_size": 9}, "num_beams": 1}
    write("settings", "nested-configs", "", "", "", compact(config))


def write_views():
    write("views", "whole", "in=32x32x16xbf16\nout=8xf32@992")
    write("views", "parts", "a/in = 2 X uint8\nout.boxes=4x4xint16@64\nout.x=f16")


def write_texts():
    for encoding in ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"]:
        mark = "\ufeff" if "16" in encoding else ""
        write("texts", encoding, (mark + TEXT + "\r\r\n").encode(encoding))


def write_board_health():
    rows = ["CALC-SMI Driver Version: 1.0", "[0] PCI 0000:01:00.0", "Health: good (0)"]
    rows += ["Dev : OS up RT up chips: 2", "DRT : 放行", "[1] PCI 0000:02:00.0"]
    rows += ["Dev : OS DOWN RT up", "DRT : 拒", "Processes:", "0 42 1 1001 dort run yes"]
    write("board-health", "two-boards", "".join(f"| {row} |\n" for row in rows))


def write_headers():
    write("headers", "key", "Host:[::1]:8080\nAuthorization:Bearer secret")
    write("headers", "page", "Host:a.example:80\nOrigin:https://example.org\nVia:1.1 proxy")


def write_options():
    write(
        "options",
        "server",
        "version = 1\npackage = 'a #'  # b\n; c\ndevice = fake:job_ms=1,copy=off\ndevice = fake\n"
        'api-key = "k"\nallow-origin = http://[::1]:80/\ntensor = x=2x2xbf16@4\nverbose = true\n',
    )


def small_tokenizer(name):
    """One of the test tokenizers, cut down to a few merges and the bytes that TEXT has."""
    tokenizer = json.loads(read(f"tokenizers/{name}.json"))
    model = tokenizer["model"]
    pairs = [pair.split(" ") if isinstance(pair, str) else pair for pair in model["merges"][:12]]
    kept = {part for pair in pairs for part in [*pair, "".join(pair)]} | set(TEXT + "Ġ▁")
    kept |= {f"<0x{byte:02X}>" for byte in "世ß\n".encode()}
    tokenizer["added_tokens"] = tokenizer["added_tokens"][:3]
    kept |= {token["content"] for token in tokenizer["added_tokens"]}
    spellings = [spelling for spelling in model["vocab"] if spelling in kept]
    model["vocab"] = {spelling: index for index, spelling in enumerate(spellings)}
    model["merges"] = model["merges"][:12]
    for index, token in enumerate(tokenizer["added_tokens"]):
        token["id"] = model["vocab"].get(token["content"], len(spellings) + index)
    return json.loads(compact(tokenizer).replace('"ids":[1000]', f'"ids":[{len(spellings)}]'))


def write_tokenizers():
    for name in ["gemma", "gpt2", "llama2", "llama3", "no-fallback", "qwen", "smollm2"]:
        write("tokenizer", name, compact(small_tokenizer(name)), TEXT)
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": True}
    tokenizer = small_tokenizer("llama2") | {"pre_tokenizer": metaspace}
    tokenizer["added_tokens"][1] |= {"lstrip": True, "rstrip": True, "normalized": True}
    write("tokenizer", "metaspace", compact(tokenizer | {"normalizer": {"type": "NFC"}}), TEXT)
    split = {"type": "Split", "pattern": {"Regex": "\\s+|(a|t)*?\\d"}, "behavior": "Contiguous"}
    write("tokenizer", "regex", compact(small_tokenizer("gemma") | {"pre_tokenizer": split}), TEXT)


def write_templates():
    conversations = json.loads(read("templates/conversations.json"))
    tools = compact(conversations[6]["tools"])
    for path in (TESTDATA / "templates").glob("*.jinja"):
        if path.stem != "alternating":  # It rejects the target's conversation.
            write("templates", path.stem, path.read_bytes(), "", tools)
    # A template stops at its first error, so those that are meant to fail stay out.
    sections = read("templates/snippets.txt").split("\n\n")[1:]
    for index, section in enumerate(sections[:-1]):
        source = "\n".join(section.splitlines()[1:]).replace("↵", "\n")
        write("templates", f"snippets-{index}", source, compact(conversations[0]["variables"]))


def tiny_weights(architecture, hidden):
    """(Hugging Face name, GGUF name, shape) for one layer with one head of two values."""
    layer = [
        ("input_layernorm.weight", "attn_norm.weight", [hidden]),
        ("post_attention_layernorm.weight", "ffn_norm.weight", [hidden]),
        ("self_attn.o_proj.weight", "attn_output.weight", [hidden, 2]),
        ("mlp.gate_proj.weight", "ffn_gate.weight", [1, hidden]),
        ("mlp.up_proj.weight", "ffn_up.weight", [1, hidden]),
        ("mlp.down_proj.weight", "ffn_down.weight", [hidden, 1]),
    ]
    for role in "qkv":
        layer.append((f"self_attn.{role}_proj.weight", f"attn_{role}.weight", [2, hidden]))
        if architecture == "qwen2":
            layer.append((f"self_attn.{role}_proj.bias", f"attn_{role}.bias", [2]))
        if architecture == "qwen3" and role != "v":
            layer.append((f"self_attn.{role}_norm.weight", f"attn_{role}_norm.weight", [2]))
    return [
        ("model.embed_tokens.weight", "token_embd.weight", [3, hidden]),
        ("model.norm.weight", "output_norm.weight", [hidden]),
        *((f"model.layers.0.{name}", f"blk.0.{gguf}", shape) for name, gguf, shape in layer),
    ]


def write_family(name):
    folder = TESTDATA / "reference/families" / name
    weights = (folder / "model.safetensors").read_bytes()
    header = weights[8 : 8 + struct.unpack_from("<Q", weights)[0]]
    write("safetensors", name, compact(json.loads((folder / "config.json").read_text())), header)


def write_safetensors(architecture):
    config = json.loads(read(f"reference/{architecture}/config.json"))
    config |= {"vocab_size": 3, "hidden_size": 2, "intermediate_size": 1, "head_dim": 2}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1}
    config |= {"tie_word_embeddings": True, "attention_bias": False, "mlp_bias": False}
    header, size = {"__metadata__": {"format": "pt"}}, 0
    for name, _, shape in tiny_weights(architecture, 2):
        start, size = size, size + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, size]}
    text = compact(header).encode()
    write("safetensors", architecture, compact(config), text)
    write("safetensors", "file", struct.pack("<Q", len(text)) + text + bytes(size))


def gguf_string(text):
    return struct.pack("<Q", len(text.encode())) + text.encode()


def gguf_value(value):
    """Its type and its bytes."""
    if isinstance(value, list):
        items = [gguf_value(item) for item in value]
        return 9, struct.pack("<IQ", items[0][0], len(items)) + b"".join(item for _, item in items)
    if isinstance(value, str):
        return 8, gguf_string(value)
    kind, layout = {bool: (7, "<?"), int: (4, "<I"), float: (6, "<f")}[type(value)]
    return kind, struct.pack(layout, value)


def write_gguf(architecture, hidden):
    settings = {"block_count": 1, "embedding_length": hidden, "feed_forward_length": 1}
    settings |= {"attention.head_count": 1, "attention.key_length": 2, "context_length": 16}
    settings |= {"attention.layer_norm_rms_epsilon": 1e-5, "rope.freq_base": 1e4}
    settings |= {"expert_count": 0, "attention.sliding_window": 0, "rope.scaling.factor": 1.0}
    keys = {"general.architecture": architecture, "general.alignment": 8, "split.count": 1}
    keys |= {f"{architecture}.{key}": value for key, value in settings.items()}
    keys |= {"tokenizer.ggml.tokens": ["a", "b"], "tokenizer.ggml.eos_token_id": 2}
    keys |= {"tokenizer.chat_template": "{{ 1 }}", "nested": [[1.0], [True]]}
    weights = tiny_weights(architecture, hidden)
    write("gguf", architecture, gguf_file(keys, weights))

    keys |= {"tokenizer.ggml.model": "gemma4" if architecture == "llama" else "gpt2"}
    keys |= {"tokenizer.ggml.pre": "qwen2", "tokenizer.ggml.bos_token_id": 3}
    keys |= {"tokenizer.ggml.tokens": ["a", "b", "ab", "<eos>", "[PAD4]"]}
    keys |= {"tokenizer.ggml.token_type": [1, 1, 1, 3, 5], "tokenizer.ggml.merges": ["a b"]}
    split = {"general.alignment": 8, "split.count": 2, "split.tensors.count": len(weights)}
    first = gguf_file(keys | split | {"split.no": 0}, weights[:2])
    write("gguf", f"{architecture}-split", first, gguf_file(split | {"split.no": 1}, weights[2:]))


def gguf_file(keys, weights):
    header, size = b"GGUF" + struct.pack("<IQQ", 3, len(weights), len(keys)), 0
    for key, value in keys.items():
        kind, encoded = gguf_value(value)
        header += gguf_string(key) + struct.pack("<I", kind) + encoded
    for _, name, shape in weights:
        kind, each = (8, 34 / 32) if shape[-1] == 32 else (1, 2)  # Q8_0 or F16.
        layout = f"<I{len(shape)}QIQ"
        header += gguf_string(name) + struct.pack(layout, len(shape), *shape[::-1], kind, size)
        size += math.ceil(math.prod(shape) * each / 8) * 8
    return header + bytes(-len(header) % 8 + size)


def write_requests():
    function = {"name": "f", "parameters": {"type": "object"}, "strict": False}
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": '{"x":[1]}'}}
    messages = [
        {"role": "developer", "content": "a <s>", "name": "n"},
        {"role": "user", "content": [{"type": "text", "text": "é"}]},
        {"role": "assistant", "content": None, "tool_calls": [call], "reasoning_content": "r"},
        {"role": "tool", "content": "2", "tool_call_id": "1"},
    ]
    tools = {"tools": [{"type": "function", "function": function}], "tool_choice": "auto"}
    reply = (
        'a <tool_call>{"name":"f","arguments":{"x":"\\"</tool_call>"}}</tool_call>\n<tool_call>{'
    )
    write("requests", "tools", compact({"messages": messages} | tools), reply)
    stream = {"stream": True, "stream_options": {"include_usage": True}}
    stream |= {"messages": messages[:1], "parallel_tool_calls": False, "return_token_ids": True}
    write("requests", "stream", compact(stream | tools), reply)
    chat = {"messages": messages[:1], "chat_template_kwargs": {"extra": [1.5]}, "model": "m"}
    chat |= {"logprobs": True, "top_logprobs": 2, "max_completion_tokens": 3, "n": 1}
    write("requests", "chat", compact(chat | {"response_format": {"type": "text"}}), "a")
    sampling = {"temperature": 0.5, "top_p": 1, "top_k": -1, "min_p": 0, "seed": -2}
    sampling |= {"logit_bias": {"1": -100}, "presence_penalty": 1, "repetition_penalty": 2}
    write("requests", "text", compact({"prompt": "a<s>", "stop": ["x", ""]} | sampling), "a")
    ids = {"prompt": [[1, 999]], "max_tokens": 1, "logprobs": 1, "stop": "a", "ignore_eos": True}
    write("requests", "ids", compact(ids), "a")
    choices = {"prompt": ["a", "a<s>"], "n": 2, "echo": True, "stop_token_ids": [2]}
    write("requests", "choices", compact(choices | {"stream": True}), "a")
    thought = {"reasoning_format": "separate", "reasoning_effort": "low", "thinking_budget": 4}
    thought |= {"messages": messages, "truncate_history": True, "max_tokens": 900}
    write("requests", "thought", compact(thought), "<think>a</think>b")
    schema = {"name": "s", "strict": True, "schema": {"enum": [1]}}
    forced = {"response_format": {"type": "json_schema", "json_schema": schema}}
    forced |= {"tool_choice": {"type": "function", "function": {"name": "f"}}}
    write("requests", "forced", compact({"messages": messages} | tools | forced), reply)
    going_on = [messages[1], {"role": "assistant", "content": "a"}]
    going_on = {"messages": going_on, "continue_final_message": True}
    write("requests", "continued", compact(going_on | {"add_generation_prompt": False}), "a")

    write("tokenize", "prompt", compact({"prompt": "a<s>é", "add_special_tokens": False}))
    write("tokenize", "chat", compact({"messages": messages, "truncate_history": True} | tools))
    write("tokenize", "tokens", compact({"tokens": [2, 1, 999], "model": "m"}))

    items = {"input": "a", "stream": True, "max_output_tokens": 16, "truncation": "auto"}
    items |= {"tools": [{"type": "function"} | function], "metadata": {"k": "v"}, "store": False}
    write("responses", "stream", compact(items), f"<think>a</think>{reply}")


def write_tool_constraints():
    properties = {"s": {"type": "string", "maxLength": 3}, "n": {"enum": [1, None, "x"]}}
    parameters = {"properties": properties, "required": ["s"]}
    tools = [{"name": "f", "strict": True, "parameters": parameters}, {"name": "g"}]
    for name, signs in FAMILY_SIGNS.items():
        write("constraints", f"tools-{name}", f"tools {signs}", compact(tools))


def write_npy():
    counted = np.arange(12).reshape(2, 3, 2)
    for name, array, version in [
        ("f32", np.array([[0.1, -np.inf], [np.nan, 3e38]], "<f4"), (1, 0)),
        ("big-endian-f64", np.array([1e-320, 2.0**63, -0.0], ">f8"), (2, 0)),
        ("fortran-f16", np.asfortranarray(counted.astype("<f2")), (3, 0)),
        ("bf16", counted.astype(ml_dtypes.bfloat16), (1, 0)),
        ("bool", counted > 4, (1, 0)),
        ("scalar", np.array(-(2**63), "<i8"), (1, 0)),
    ]:
        file = io.BytesIO()
        np.lib.format.write_array(file, array, version)
        write("npy", name, file.getvalue())


def write_replies():
    properties = {"s": {"type": ["string", "null"]}, "n": {"anyOf": [{"$ref": "#/$defs/n"}]}}
    schema = {"properties": properties, "$defs": {"n": {"enum": [1, True]}}}
    tools = compact([{"type": "function", "function": {"name": "f", "parameters": schema}}])
    call = '{"name": "f", "arguments": {"s": "\\"é", "n": [1e2]}}'
    tagged = "<function=f>\n<parameter=s>\n1\n</parameter>\n<parameter=n>\nTrue\n</parameter>\n"
    gemma = '<|tool_call>call:f{s:<|"|>}<|"|>,n:[1,{a:None}]}<tool_call|>'
    for name, reply in [
        ("json", f"<think>\n<tool_call>{call}</tool_call>\n</think>\n\na <tool_call>{call}"),
        ("tagged", f"<think><tool_call>{tagged}</function></tool_call>"),
        ("gemma", f"<|channel>thought\nhm<channel|>{gemma}a END b"),
        ("granite", f"a<|tool_call|>[{call}, {call}] b"),
        ("llama", f"{call}; <|python_tag|>{call}"),
    ]:
        write("replies", name, reply, FAMILY_SIGNS[name], tools, "END\nN")


write_board_health()
write_options()
write_headers()
write_manifests()
write_npy()
write_replies()
write_requests()
write_settings()
write_texts()
write_tool_constraints()
write_views()
for name in ["32-little", "32-big", "64-little", "64-big"]:
    write("images", name, (TESTDATA / f"images/{name}.elf").read_bytes())
write_tokenizers()
write_templates()
write("shard-index", "qwen2", read("reference/qwen2/model.safetensors.index.json"))
for name in ["llama-stripped", "qwen3-norm", "small"]:
    write("irpa", name, (TESTDATA / f"weight-files/{name}.irpa").read_bytes())
write("safetensors", "image", read("reference/packed-format-1/decode/ccu0_chip0.elf"))
for name in ["gemma4", "gemma4-moe"]:
    image = read(f"reference/packed-format-2-{name}/decode/ccu0_chip0.elf")
    write("safetensors", f"image-{name}", image)
for config in (TESTDATA / "reference/families").glob("*/config.json"):
    write_family(config.parent.name)
for path in (TESTDATA / "reference/gguf-families").glob("*.gguf"):
    if "_K_" not in path.name:  # These are longer than a fuzzed input.
        write("gguf", path.stem, path.read_bytes())
for architecture, hidden in [("llama", 32), ("qwen2", 2), ("qwen3", 2)]:
    write_safetensors(architecture)
    write_gguf(architecture, hidden)
