#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "calrt/llm/generation.h"
#include "calrt/runtime.h"

// What calrt-run says when it is done: JSON on stdout, or a summary on stderr.
namespace calrt::tools {

struct Answer {
  std::vector<Token> prompt;
  GenerationResult result;
};

struct SavedOutput {
  std::string name;
  std::string file;
  std::uint64_t bytes = 0;
};

class Report {
 public:
  /// `load_time` is what reading the package and its text files took.
  Report(const Runtime& runtime, std::chrono::nanoseconds load_time, bool as_json)
      : runtime_(runtime), load_time_(load_time), as_json_(as_json) {}

  void answer(const Answer& answer) const;
  void chat(const std::vector<Answer>& answers, const std::optional<Error>& last_failure) const;
  void graph(const std::string& model, const std::vector<SavedOutput>& outputs) const;

 private:
  const Runtime& runtime_;
  std::chrono::nanoseconds load_time_;
  bool as_json_;
};

}  // namespace calrt::tools
