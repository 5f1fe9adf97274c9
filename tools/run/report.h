#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "calrt/llm/generation.h"
#include "calrt/runtime.h"
#include "json/json.h"

// What calrt-run says when it is done: JSON on stdout, or a summary on stderr.
namespace calrt::tools {

struct Answer {
  std::vector<Token> prompt;
  GenerationResult result;
  std::size_t dropped_messages = 0;
};

double seconds(std::chrono::nanoseconds time);
std::string format_time(std::chrono::nanoseconds time);

/// Its name, with a reminder if it is the fake.
std::string describe_device(const std::string& name);

/// The part of a report that every run has. `load_time` is as for Report.
Json runtime_json(const RuntimeStats& stats, std::chrono::nanoseconds load_time);
std::string describe_runtime(const RuntimeStats& stats, const std::string& device,
                             std::chrono::nanoseconds load_time);

class Report {
 public:
  /// `load_time` is what reading the package and its text files took.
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
