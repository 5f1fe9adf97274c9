#include "text/tokenizer/normalizer.h"

#include <algorithm>
#include <span>

#include "support/fail.h"
#include "text/tokenizer/bounds.h"
#include "text/tokenizer/nfc.h"

namespace calrt {
namespace {

// Copies a text with some parts replaced, from left to right, and keeps ranges in step with it.
class RangeRewriter {
 public:
  RangeRewriter(std::string_view text, std::span<TextRange> ranges, std::size_t max_bytes)
      : text_(text), ranges_(ranges), max_bytes_(max_bytes) {}

  void replace(TextRange part, std::string_view with) {
    if (!changed_) result_.reserve(text_.size() + with.size());
    changed_ = true;
    copy_to(part.begin);
    // An edge inside the part moves outwards.
    for (; edge_ < 2 * ranges_.size() && edge() < part.end; ++edge_) {
      edge() = result_.size() + (edge_ % 2 == 0 ? 0 : with.size());
    }
    append(with);
    copied_ = part.end;
  }

  bool changed() const { return changed_; }

  std::string finish() {
    copy_to(text_.size());
    return std::move(result_);
  }

 private:
  std::size_t& edge() { return edge_ % 2 == 0 ? ranges_[edge_ / 2].begin : ranges_[edge_ / 2].end; }

  void copy_to(std::size_t end) {
    for (; edge_ < 2 * ranges_.size() && edge() <= end; ++edge_) {
      edge() = edge() - copied_ + result_.size();
    }
    append(text_.substr(copied_, end - copied_));
  }

  void append(std::string_view bytes) {
    if (result_.size() + bytes.size() > max_bytes_) {
      fail(ErrorCode::LimitExceeded,
           "the tokenizer's normalizer makes the text longer than the limit of {} bytes",
           max_bytes_);
    }
    result_ += bytes;
  }

  std::string_view text_;
  std::span<TextRange> ranges_;
  std::size_t max_bytes_;
  std::string result_;
  std::size_t copied_ = 0;
  std::size_t edge_ = 0;  // Counts the ranges' beginnings and ends that have been moved.
  bool changed_ = false;
};

void rewrite_as_nfc(std::string_view text, RangeRewriter& rewriter) {
  for (auto part = find_nfc_stretch(text, 0); part; part = find_nfc_stretch(text, part->end)) {
    const std::string_view before = text.substr(part->begin, part->end - part->begin);
    const std::string after = to_nfc(before);
    if (after != before) rewriter.replace(*part, after);
  }
}

void rewrite_each(std::string_view text, const Replacement& replacement, RangeRewriter& rewriter) {
  const auto& [from, to] = replacement;
  for (std::size_t at = 0; (at = text.find(from, at)) != text.npos; at += from.size()) {
    rewriter.replace({at, at + from.size()}, to);
  }
}

}  // namespace

Normalizer::Normalizer(const std::optional<JsonField>& component) {
  for (const JsonField& step : steps_of(component, "normalizers")) {
    const std::string& type = type_of(step);
    if (type == "NFC") {
      steps_.push_back({Step::Kind::Nfc, {}});
    } else if (type == "Prepend") {
      steps_.push_back(
          {Step::Kind::Prepend, {.to = bounded_string(step.at("prepend"), 0, kMaxLiteralBytes)}});
    } else if (type == "Replace") {
      steps_.push_back({Step::Kind::Replace, Replacement::read(step)});
    } else {
      refuse_step(step, "NFC, Prepend and Replace");
    }
  }
}

std::string_view Normalizer::apply(std::string_view text, std::vector<TextRange>& ranges,
                                   std::string& storage) const {
  const std::size_t max_bytes =
      std::min(kMaxEncodeBytes, kMaxNormalizerGrowth * std::max(text.size(), kMaxLiteralBytes));
  for (const Step& step : steps_) {
    if (text.empty()) break;
    RangeRewriter rewriter(text, ranges, max_bytes);
    switch (step.kind) {
      case Step::Kind::Nfc:
        rewrite_as_nfc(text, rewriter);
        break;
      case Step::Kind::Prepend:
        rewriter.replace({0, 0}, step.replacement.to);
        break;
      case Step::Kind::Replace:
        rewrite_each(text, step.replacement, rewriter);
        break;
    }
    if (!rewriter.changed()) continue;
    storage = rewriter.finish();
    text = storage;
  }
  return text;
}

}  // namespace calrt
