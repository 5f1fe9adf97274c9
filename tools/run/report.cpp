#include "run/report.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "common/console.h"
#include "run/runtime_report.h"
#include "support/seconds.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

std::string at_rate(double per_second) {
  return per_second > 0 ? fmt::format(" at {:.1f} a second", per_second) : "";
}

Json generation_json(const GenerationStats& stats) {
  return {{"cached_tokens", stats.cached_tokens},
          {"time_to_first_token_seconds", to_seconds(stats.time_to_first_token)},
          {"prefill_tokens_per_second", stats.prefill_tokens_per_second()},
          {"decode_tokens_per_second", stats.decode_tokens_per_second()},
          {"host_seconds", to_seconds(stats.host_time())},
          {"device_seconds", to_seconds(stats.device_time)},
          {"drafted_tokens", stats.drafted_tokens},
          {"accepted_tokens", stats.accepted_tokens},
          {"tokens_per_decode_job", stats.tokens_per_decode_job()},
          {"retries", stats.retries}};
}

Json answer_json(const Answer& answer) {
  return {{"prompt_tokens", answer.prompt},
          {"tokens", answer.result.tokens},
          {"text", answer.result.text},
          {"finish_reason", to_string(answer.result.finish_reason)},
          {"stats", generation_json(answer.result.stats)}};
}

void print_document(Json document, const Runtime& runtime, std::chrono::nanoseconds load_time) {
  Json stats = runtime_json(runtime.stats(), load_time);
  if (document.contains("stats")) stats.update(document["stats"]);
  document["stats"] = stats;
  document["device"] = runtime.capabilities().name;
  print_json(document);
}

std::string describe_result(const GenerationResult& result) {
  const GenerationStats& stats = result.stats;
  std::string text = fmt::format(
      "prefill  {}{}; first token after {}\n"
      "decode   {}{}; finish reason: {}\n"
      "time     {} on the host, {} on the device\n",
      count_of(stats.prompt_tokens, "token"), at_rate(stats.prefill_tokens_per_second()),
      format_time(stats.time_to_first_token), count_of(result.tokens.size(), "token"),
      at_rate(stats.decode_tokens_per_second()), to_string(result.finish_reason),
      format_time(stats.host_time()), format_time(stats.device_time));
  if (stats.drafted_tokens > 0) {
    text += fmt::format("drafts   {} of {} accepted; {:.2f} tokens a job\n", stats.accepted_tokens,
                        count_of(stats.drafted_tokens, "token"), stats.tokens_per_decode_job());
  }
  return text;
}

}  // namespace

void Report::answer(const Answer& answer) const {
  if (as_json_) return print_document(answer_json(answer), runtime_, load_time_);
  const char* caveat = runtime_.capabilities().runs_ahead
                           ? "note     these rates are not the board's: a call deploys, and may "
                             "make all tokens before the first is seen\n"
                           : "";
  print_aside("\n" + describe_result(answer.result) + caveat +
              describe_runtime(runtime_.stats(), runtime_.capabilities().name, load_time_));
}

void Report::chat(const std::vector<Answer>& answers,
                  const std::optional<Error>& last_failure) const {
  if (!as_json_) return;
  Json turns = Json::array();
  for (const Answer& answer : answers) {
    turns.push_back(answer_json(answer));
    turns.back()["dropped_messages"] = answer.dropped_messages;
  }
  Json document = last_failure ? error_json(*last_failure) : Json::object();
  document["turns"] = turns;
  print_document(document, runtime_, load_time_);
}

}  // namespace calrt::tools
