#include "text/tokenizer/post_processor.h"

#include <algorithm>

#include "support/fail.h"
#include "text/tokenizer/bounds.h"
#include "text/tokenizer/components.h"

namespace calrt {

PostProcessor::PostProcessor(const std::optional<JsonField>& component,
                             const Vocabulary& vocabulary) {
  bool has_template = false;
  for (const JsonField& step : steps_of(component, "processors")) {
    if (type_of(step) == "TemplateProcessing" && !has_template) {
      read_template(step, vocabulary);
      has_template = true;
    } else if (type_of(step) != "ByteLevel") {  // Which changes only offsets.
      refuse_step(step, "ByteLevel and one TemplateProcessing");
    }
  }
}

void PostProcessor::read_template(const JsonField& step, const Vocabulary& vocabulary) {
  const JsonField single = step.at("single");
  const auto check_count = [&single](std::size_t count) {
    if (count <= kMaxPostProcessorTokens) return;
    single.fail(fmt::format("adds more than the limit of {} tokens", kMaxPostProcessorTokens),
                ErrorCode::LimitExceeded);
  };
  const auto items = single.elements();
  check_count(items.size());
  int texts = 0;
  for (const JsonField& item : items) {
    if (item.find("Sequence")) {
      ++texts;
      continue;
    }
    const std::string name = item.at("SpecialToken").at("id").as_string();
    for (const JsonField& field : step.at("special_tokens").at(name).at("ids").elements()) {
      const Token id = field.as_uint32();
      if (!vocabulary.contains(id)) field.fail(fmt::format("no token has the id {}", id));
      (texts == 0 ? before_ : after_).push_back(id);
      check_count(before_.size() + after_.size());
    }
  }
  if (texts != 1) single.fail("must have exactly one Sequence", ErrorCode::Unsupported);
}

void PostProcessor::apply(std::vector<Token>& tokens) const {
  if (tokens.size() < before_.size() ||
      !std::equal(before_.begin(), before_.end(), tokens.begin())) {
    tokens.insert(tokens.begin(), before_.begin(), before_.end());
  }
  tokens.insert(tokens.end(), after_.begin(), after_.end());
}

}  // namespace calrt
