#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "calrt/llm/logits.h"

namespace calrt::tools {

/// Writes each step's row of logits, flat and in its own type, as prefill-0.bin, decode-1.bin, ...
class LogitsDump {
 public:
  explicit LogitsDump(std::filesystem::path folder);

  /// Whether a dump may write or remove a file of this name.
  static bool may_write(const std::string& name);

  /// The next step is the first of an answer.
  void begin_answer() { is_first_of_answer_ = true; }
  /// The first call removes an earlier dump's files, which would pass for this one's.
  void write(const LogitsView& logits);

 private:
  std::filesystem::path folder_;
  std::uint64_t step_ = 0;
  bool is_first_of_answer_ = true;
};

}  // namespace calrt::tools
