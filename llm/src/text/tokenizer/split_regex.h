#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "calrt/llm/marked_text.h"
#include "json/json.h"
#include "text/tokenizer/bounds.h"

struct pcre2_real_code_8;

namespace calrt {

/// The backtracking that is left for one text, which keeps its cost linear in its size.
class RegexBudget {
 public:
  explicit RegexBudget(std::size_t text_bytes)
      : left_(kRegexStepsPerText + kRegexStepsPerByte * text_bytes) {}

  /// LimitExceeded if there is not that much.
  void spend(std::uint64_t steps);

 private:
  std::uint64_t left_;
};

/// A Split step's regular expression. It is written for Oniguruma and runs on PCRE2, so whatever
/// the two read differently is translated or refused.
class SplitRegex {
 public:
  explicit SplitRegex(const JsonField& pattern);

  /// The first match from `from` on, never empty. `text` must be valid UTF-8.
  std::optional<TextRange> find(std::string_view text, std::size_t from, RegexBudget& budget) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace calrt
