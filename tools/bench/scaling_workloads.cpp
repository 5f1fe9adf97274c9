#include "bench/scaling_workloads.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "bench/workloads.h"
#include "calrt/compare.h"
#include "calrt/device/fake.h"
#include "calrt/llm/generator.h"
#include "calrt/llm/model_text.h"
#include "calrt/llm/perplexity.h"
#include "files/output_file.h"
#include "pack/readers/gguf_tokenizer.h"
#include "support/fail.h"
#include "tensor/tensor_file.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr std::string_view kScaledTemplate =
    "{% if tools %}{{ tools | tojson }} Call as <tool_call>{\"name\": ...{% endif %}"
    "{% for message in messages %}"
    "<|im_start|>{{ message.role }}\n{{ message.content | trim }}<|im_end|>\n"
    "{% endfor %}<|im_start|>assistant\n";

/// A workload that stopped early would seem to scale well.
void require_done(bool is_done, std::string_view what) {
  if (!is_done) fail(ErrorCode::Internal, "the scaling suite did not {}", what);
}

ModelText scaled_model(const Tokenizer& tokenizer) {
  ModelText model;
  model.tokenizer = tokenizer;
  model.chat_template = ChatTemplate::parse(kScaledTemplate);
  return model;
}

Calbin scaled_package(const ScaledInput& input, std::size_t context, std::uint32_t vocabulary) {
  LanguagePackageSpec spec = qwen_shaped_spec();
  spec.context_length = static_cast<std::uint32_t>(context);
  spec.vocabulary = vocabulary;
  return build_language_package(input.folder, spec);
}

GenerationResult generate_on_fake(const Calbin& package, const GenerationRequest& request,
                                  const std::optional<Tokenizer>& tokenizer = {},
                                  const FakeOptions& options = {}) {
  Executor executor(package, std::make_shared<FakeDevice>(options));
  return Generator(executor, tokenizer).generate(request);
}

/// Has the fake say a thought, and then so many calls with a text of so many bytes each.
ScaledWork reply_work(const ScaledInput& input, std::size_t calls, std::size_t bytes) {
  std::string text;
  while (text.size() < bytes) text += R"(if (a < b) { print(\"<tool>\"); }\n)";
  std::string reply = "<think>\nI should write.\n</think>\n\n";
  for (std::size_t call = 0; call < calls; ++call) {
    reply +=
        R"(<tool_call>{"name": "write", "arguments": {"text": ")" + text + "\"}}</tool_call>\n";
  }
  const std::vector<ChatMessage> messages{{.role = "user", .content = "Write."}};
  GenerationRequest request =
      scaled_model(input.tokenizer)
          .request_for_chat(messages, {.tools = R"([{"function": {"name": "write"}}])"});
  request.reply.separate_reasoning = true;
  const FakeReply script{request.prompt, input.tokenizer.encode(reply)};
  const std::size_t context = script.after.size() + script.reply.size();
  return [=, package = scaled_package(input, context, input.tokenizer.size())] {
    const auto result = generate_on_fake(package, request, input.tokenizer, {.script = {script}});
    require_done(result.message.tool_calls.size() == calls, "read every call");
  };
}

ScaledWork rendering_work(const ScaledInput& input, bool truncates) {
  std::vector<ChatMessage> messages;
  for (std::size_t index = 0; index < input.size; ++index) {
    messages.push_back(
        {.role = index % 2 == 1 ? "user" : "assistant",
         .content = fmt::format("Message {} says as much as a short one does in a chat.", index)});
  }
  // A message has over 20 tokens, so about half of them fit a context that truncates.
  const auto context = static_cast<std::uint32_t>(input.size * (truncates ? 15 : 50));
  return [=, model = scaled_model(input.tokenizer)] {
    const auto request =
        model.request_for_chat_within(messages, {.truncate_history = truncates}, context);
    require_done((request.dropped_messages > 0) == truncates, "fit the chat as planned");
  };
}

std::vector<Bf16> varied_values(std::size_t count, std::size_t period) {
  std::vector<Bf16> values(count);
  for (std::size_t index = 0; index < count; ++index) {
    values[index] = Bf16::from_float(static_cast<float>(index % period) / 64);
  }
  return values;
}

/// The header of a GGUF file that has only metadata.
class GgufKeys {
 public:
  void add(std::string_view key, std::string_view text) {
    begin(key, kString);
    put_text(text);
  }

  void add(std::string_view key, const std::vector<std::string>& texts) {
    begin_array(key, kString, texts.size());
    for (const std::string& text : texts) put_text(text);
  }

  void add_ones(std::string_view key, std::size_t count) {
    begin_array(key, kByte, count);
    bytes_.append(count, '\1');
  }

  std::string file() && {
    const std::string keys = std::exchange(bytes_, "GGUF");
    put(std::uint32_t{3});
    put(std::uint64_t{0});
    put(count_);
    return bytes_ + keys;
  }

 private:
  static constexpr std::uint32_t kByte = 0, kString = 8, kArray = 9;

  template <typename Number>
  void put(Number number) {
    bytes_.append(reinterpret_cast<const char*>(&number), sizeof number);
  }

  void put_text(std::string_view text) {
    put(std::uint64_t{text.size()});
    bytes_ += text;
  }

  void begin(std::string_view key, std::uint32_t kind) {
    ++count_;
    put_text("tokenizer.ggml." + std::string(key));
    put(kind);
  }

  void begin_array(std::string_view key, std::uint32_t kind, std::uint64_t length) {
    begin(key, kArray);
    put(kind);
    put(length);
  }

  std::string bytes_;
  std::uint64_t count_ = 0;
};

}  // namespace

ScaledWork prompt_work(const ScaledInput& input) {
  return [package = scaled_package(input, input.size + 1, kBenchVocabulary),
          prompt = make_prompt(input.size, kBenchVocabulary)] {
    generate_on_fake(package, {.prompt = prompt});
  };
}

ScaledWork manifest_work(const ScaledInput& input) {
  GraphSpec graph{.name = "wide"};
  for (std::size_t i = 0; i < input.size / 2; ++i) {
    graph.inputs.push_back({fmt::format("in_{}", i), {16}});
    graph.outputs.push_back({fmt::format("out_{}", i), {16}});
  }
  build_package(input.folder, {.graphs = {graph}});
  return [input] {
    const Calbin package = load_calbin(input.folder);
    check_calbin(package);
    plan_model(package);
  };
}

ScaledWork text_work(const ScaledInput& input) {
  return [input, text = make_mixed_text(input.tokenizer, input.size)] {
    input.tokenizer.encode(text);
  };
}

// The best token moves on at each step, so that every generated token is a new one to penalise.
ScaledWork penalties_work(const ScaledInput& input) {
  return [tokens = input.size, row = make_logits(1, 0)]() mutable {
    Sampler sampler({.temperature = 0.8F,
                     .top_k = 40,
                     .repetition_penalty = 1.1F,
                     .presence_penalty = 0.2F,
                     .frequency_penalty = 0.2F,
                     .seed = 1});
    const std::span logits(reinterpret_cast<Bf16*>(row.data()), kBenchVocabulary);
    for (std::size_t step = 0; step < tokens; ++step) {
      Bf16& best = logits[step * 7919 % kBenchVocabulary];
      const Bf16 usual = std::exchange(best, Bf16::from_float(30));
      sampler.sample(LogitsView(logits));
      best = usual;
    }
  };
}

ScaledWork schema_work(const ScaledInput& input) {
  std::vector<std::string> properties;
  std::vector<std::string> required;
  for (std::size_t index = 0; index < input.size; ++index) {
    const std::string types[] = {R"("type": "string")",
                                 fmt::format(R"("enum": ["a{0}", "b{0}"])", index),
                                 fmt::format(R"("type": "integer", "maximum": {})", index),
                                 R"("type": "array", "items": {"type": "number"})"};
    properties.push_back(fmt::format(R"("field_{}": {{{}}})", index, types[index % 4]));
    if (index % 3 != 0) required.push_back(fmt::format(R"("field_{}")", index));
  }
  const std::string schema = fmt::format(R"({{"properties": {{{}}}, "required": [{}]}})",
                                         join(properties), join(required));
  // Under another name each time, it is not found in the cache.
  return [schema, count = 0]() mutable {
    Constraint::json_schema(schema, {.strict = true, .source = std::to_string(++count)}).check();
  };
}

ScaledWork constrained_work(const ScaledInput& input) {
  const Constraint records = Constraint::json_schema(
      R"({"minItems": 100000, "items": {"required": ["name", "size"], "properties": {
            "name": {"type": "string", "maxLength": 40}, "size": {"enum": [1, 20, null]}}}})",
      {.strict = true});
  records.check();
  return [=, package = scaled_package(input, input.size + 1, input.tokenizer.size())] {
    const auto result =
        generate_on_fake(package, {.prompt = {1}, .constraint = records}, input.tokenizer);
    require_done(result.tokens.size() == input.size, "fill the context");
  };
}

ScaledWork calls_work(const ScaledInput& input) { return reply_work(input, input.size, 1); }
ScaledWork argument_work(const ScaledInput& input) { return reply_work(input, 1, input.size); }
ScaledWork chat_work(const ScaledInput& input) { return rendering_work(input, false); }
ScaledWork truncation_work(const ScaledInput& input) { return rendering_work(input, true); }

ScaledWork scoring_work(const ScaledInput& input) {
  const GenerationRequest request{.prompt = make_prompt(input.size, input.tokenizer.size()),
                                  .max_new_tokens = 0,
                                  .scoring = PromptScoring{.alternatives = 5}};
  return [request, package = scaled_package(input, input.size, input.tokenizer.size())] {
    const auto scores = generate_on_fake(package, request).prompt_logprobs;
    require_done(scores.size() + 1 == request.prompt.size(), "score every token");
  };
}

ScaledWork perplexity_work(const ScaledInput& input) {
  const Calbin package = scaled_package(input, 512, input.tokenizer.size());
  write_file(input.folder / "text.txt", make_mixed_text(input.tokenizer, input.size));
  return [=] {
    measure_perplexity(input.folder / "text.txt",
                       {package, std::make_shared<FakeDevice>(), scaled_model(input.tokenizer)});
  };
}

ScaledWork npy_work(const ScaledInput& input) {
  const TensorView view{DataType::Bf16, {32, 32, 16}};
  const TensorPort port{"x", {.name = "x", .byte_size = view.byte_size()}, view};
  const std::vector<Bf16> frame = varied_values(view.element_count(), 1000);
  TensorWriter writer(input.folder / "x.npy", port, input.size);
  for (std::size_t index = 0; index < input.size; ++index) {
    writer.write(std::as_bytes(std::span(frame)));
  }
  writer.commit();
  return [=] {
    TensorReader reader(input.folder / "x.npy", port);
    Comparer comparer("x", view.type, stream_shape(view, input.size));
    for (std::size_t index = 0; index < input.size; ++index) {
      comparer.add(reader.next(), std::as_bytes(std::span(frame)));
    }
    require_done(comparer.finish().passed(), "read the frames that it wrote");
  };
}

ScaledWork comparison_work(const ScaledInput& input) {
  return [actual = varied_values(input.size, 1000), expected = varied_values(input.size, 999)] {
    Comparer comparer("x", DataType::Bf16, {actual.size() / 1000, 100, 10},
                      {.atol = 0.5, .max_ulp = 2}, true);
    comparer.add(std::as_bytes(std::span(actual)), std::as_bytes(std::span(expected)));
    comparer.finish();
  };
}

// Each token after the letters is an earlier one and a letter.
ScaledWork gguf_work(const ScaledInput& input) {
  constexpr std::size_t kLetters = 26;
  std::vector<std::string> tokens;
  std::vector<std::string> merges;
  for (std::size_t id = 0; id < input.size; ++id) {
    const std::string start = id < kLetters ? "" : tokens[id / kLetters - 1];
    const auto letter = static_cast<char>('a' + id % kLetters);
    tokens.push_back(start + letter);
    if (!start.empty()) merges.push_back(start + ' ' + letter);
  }
  GgufKeys keys;
  keys.add("model", "gpt2");
  keys.add("pre", "qwen2");
  keys.add("tokens", tokens);
  keys.add("merges", merges);
  keys.add_ones("token_type", tokens.size());
  return [file = std::move(keys).file()] {
    tokenizer_from_gguf(parse_gguf(ByteSource::in_memory(std::as_bytes(std::span(file)), "gguf")));
  };
}

}  // namespace calrt::tools
