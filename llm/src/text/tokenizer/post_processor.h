#pragma once

#include <optional>
#include <vector>

#include "json/json.h"
#include "text/tokenizer/vocabulary.h"

namespace calrt {

/// A tokenizer.json's "post_processor": the tokens that go around a text.
class PostProcessor {
 public:
  PostProcessor(const std::optional<JsonField>& component, const Vocabulary& vocabulary);

  /// Adds them, but not the leading ones to a text that starts with them.
  void apply(std::vector<Token>& tokens) const;

 private:
  void read_template(const JsonField& step, const Vocabulary& vocabulary);

  std::vector<Token> before_;
  std::vector<Token> after_;
};

}  // namespace calrt
