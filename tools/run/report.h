#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "calrt/llm/generation.h"
#include "calrt/runtime.h"

// What calrt-run says when a generation is done: JSON on stdout, or a summary on stderr.
namespace calrt::tools {

struct Answer {
  std::vector<Token> prompt;
  GenerationResult result;
  std::size_t dropped_messages = 0;
};

class Report {
 public:
  Report(const Runtime& runtime, std::chrono::nanoseconds load_time, bool as_json)
      : runtime_(runtime), load_time_(load_time), as_json_(as_json) {}

  void answer(const Answer& answer) const;
  void chat(const std::vector<Answer>& answers, const std::optional<Error>& last_failure) const;

 private:
  const Runtime& runtime_;
  std::chrono::nanoseconds load_time_;
  bool as_json_;
};

}  // namespace calrt::tools
