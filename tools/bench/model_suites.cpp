#include <optional>

#include "bench/measure.h"
#include "bench/suites.h"
#include "bench/workloads.h"
#include "calrt/device/registry.h"
#include "calrt/llm/generator.h"
#include "calrt/model.h"
#include "support/fail.h"
#include "support/thread_count.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr std::uint32_t kDraftTokens = 8;
constexpr std::uint32_t kSpeculationAnswerTokens = 160;

constexpr std::string_view kEditPrompt =
    R"(Rename the variable `total` to `result` in this function, and give the whole function.

```python
def average_price(orders):
    total = 0
    count = 0
    for order in orders:
        if order.status == "cancelled":
            continue
        total += order.price * order.quantity
        count += order.quantity
    if count == 0:
        raise ValueError("there are no orders to average")
    return total / count
```)";
constexpr std::string_view kFreePrompt = "Write a short story about a lighthouse keeper.";

BenchResult speculate_on(Executor& executor, const ModelText& text, std::string_view prompt,
                         BenchResult result) {
  const ChatMessage message{.role = "user", .content = std::string(prompt)};
  GenerationRequest request = text.request_for_chat({&message, 1});
  request.sampling = {};
  request.max_new_tokens = kSpeculationAnswerTokens;
  std::optional<std::vector<Token>> answer;
  const auto decoding = [&](std::uint32_t draft) -> Trial {
    return [&, draft] {
      const auto generated =
          Generator(executor, text.tokenizer, {.speculate = draft}).generate(request);
      if (answer.value_or(generated.tokens) != generated.tokens) {
        fail(ErrorCode::Internal, "speculation changed the answer");
      }
      answer = generated.tokens;
      return generated.stats.decode_tokens_per_second();
    };
  };
  const std::vector<double> rates = medians({decoding(kDraftTokens), decoding(0)}, 3);
  result.value = rates[0];
  result.unit = "tokens/s";
  result.baseline = "no speculation";
  result.baseline_value = rates[1];
  return result;
}

}  // namespace

BenchResults reference_suite(const SuiteInputs& inputs) {
  const std::size_t threads = default_thread_count();
  Executor executor(load_calbin(inputs.model),
                    open_device(fmt::format("reference:threads={}", threads)));
  Token token = executor.forward(0, make_prompt(32, *executor.plan().vocabulary_size)).argmax();

  const Trial decode = [&] {
    constexpr int kSteps = 16;
    return kSteps / wall_seconds([&] {
             for (int step = 0; step < kSteps; ++step)
               token = executor.forward(0, {&token, 1}).argmax();
           });
  };
  const Trial stream = [&] {
    return streaming_rate(executor.runtime().stats().bytes_deployed, threads);
  };
  const std::vector<double> rates = medians({decode, stream}, 5);
  return {{.name = "reference_decode",
           .title = "reference device decode, " + count_of(threads, "thread"),
           .value = rates[0],
           .unit = "tokens/s",
           .baseline = "streaming its weights",
           .baseline_value = rates[1],
           .target = {.at_least = 0.6}}};
}

BenchResults speculation_suite(const SuiteInputs& inputs) {
  const ModelFiles files(load_calbin(inputs.model));
  const ModelText& text = files.text;
  Executor executor(files.package, open_device("reference"));
  return {speculate_on(executor, text, kEditPrompt,
                       {.name = "speculation_edit", .title = "speculation, copy and edit"}),
          speculate_on(executor, text, kFreePrompt,
                       {.name = "speculation_free", .title = "speculation, free writing"})};
}

}  // namespace calrt::tools
