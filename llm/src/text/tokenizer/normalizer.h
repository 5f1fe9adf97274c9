#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/marked_text.h"
#include "text/tokenizer/components.h"

namespace calrt {

/// A tokenizer.json's "normalizer".
class Normalizer {
 public:
  explicit Normalizer(const std::optional<JsonField>& component);

  /// The normalized text: `text` itself if nothing changes, and otherwise a view of `storage`.
  /// `ranges` are moved so that each covers all that came from it.
  std::string_view apply(std::string_view text, std::vector<TextRange>& ranges,
                         std::string& storage) const;

 private:
  struct Step {
    enum class Kind { Nfc, Prepend, Replace };
    Kind kind;
    Replacement replacement;
  };

  std::vector<Step> steps_;
};

}  // namespace calrt
