#include "text/tokenizer/components.h"

#include "support/fail.h"
#include "text/text.h"
#include "text/tokenizer/bounds.h"

namespace calrt {

// The recursion is as deep as the JSON, which is bounded.
std::vector<JsonField> steps_of(const std::optional<JsonField>& component, std::string_view list) {
  if (!component) return {};
  if (type_of(*component) != "Sequence") return {*component};
  std::vector<JsonField> steps;
  for (const JsonField& element : component->at(list).elements()) {
    for (const JsonField& step : steps_of(element, list)) steps.push_back(step);
    if (steps.size() > kMaxTokenizerSteps) {
      component->fail(fmt::format("has more than the limit of {} steps", kMaxTokenizerSteps),
                      ErrorCode::LimitExceeded);
    }
  }
  return steps;
}

const std::string& type_of(const JsonField& step) {
  const JsonField type = step.at("type");
  return type.as_string();
}

void refuse_step(const JsonField& step, std::string_view supported) {
  step.fail(fmt::format("{} is not supported; CALRT has {}", quote(type_of(step)), supported),
            ErrorCode::Unsupported);
}

bool flag_of(const JsonField& step, std::string_view key, bool otherwise) {
  const auto field = step.find(key);
  return field ? field->as_bool() : otherwise;
}

const std::string& bounded_string(const JsonField& field, std::size_t min_bytes,
                                  std::size_t max_bytes) {
  const std::string& text = field.as_string();
  if (text.size() < min_bytes) field.fail("must not be empty");
  if (text.size() > max_bytes) {
    field.fail(fmt::format("is longer than the limit of {} bytes", max_bytes),
               ErrorCode::LimitExceeded);
  }
  return text;
}

Replacement Replacement::read(const JsonField& step) {
  const JsonField pattern = step.at("pattern");
  if (pattern.find("Regex")) {
    pattern.fail("Replace with a Regex is not supported; CALRT has Replace with a String",
                 ErrorCode::Unsupported);
  }
  return {bounded_string(pattern.at("String"), 1, kMaxLiteralBytes),
          bounded_string(step.at("content"), 0, kMaxLiteralBytes)};
}

std::string Replacement::apply(std::string_view text) const {
  std::string result;
  result.reserve(text.size());
  for (std::size_t at = text.find(from); at != text.npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  result.append(text);
  return result;
}

}  // namespace calrt
