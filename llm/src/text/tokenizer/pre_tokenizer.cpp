#include "text/tokenizer/pre_tokenizer.h"

#include <array>
#include <span>

#include "support/fail.h"
#include "text/text.h"
#include "text/tokenizer/bounds.h"
#include "text/tokenizer/characters.h"
#include "text/tokenizer/components.h"
#include "text/tokenizer/split_regex.h"
#include "text/tokenizer/word_encoder.h"
#include "text/tokenizer/word_scanner.h"

namespace calrt {

class PreTokenizer::Rest {
 public:
  Rest(std::span<const Step> steps, WordEncoder& encoder, RegexBudget& budget)
      : steps_(steps), encoder_(encoder), budget_(budget) {}

  RegexBudget& budget() const { return budget_; }

  void take(Piece piece) const {
    if (piece.text.empty()) return;
    if (steps_.empty()) return encoder_.add_word(piece.text);
    steps_.front()(piece, Rest(steps_.subspan(1), encoder_, budget_));
  }

  void take(Piece piece, TextRange part) const {
    take({piece.text.substr(part.begin, part.end - part.begin), piece.is_first && part.begin == 0});
  }

  /// Takes the words that `piece` starts with.
  void take_words(Piece piece, std::span<const std::uint32_t> ends) const {
    if (steps_.empty()) return encoder_.add_words(piece.text, ends);
    for (std::size_t i = 0; i < ends.size(); ++i) take(piece, {i == 0 ? 0 : ends[i - 1], ends[i]});
  }

 private:
  std::span<const Step> steps_;
  WordEncoder& encoder_;
  RegexBudget& budget_;
};

namespace {

using SplitStep = PreTokenizer::Step;
using SplitPiece = PreTokenizer::Piece;
using LaterSteps = PreTokenizer::Rest;
/// Finds the next delimiter from an offset on.
using DelimiterFinder =
    std::function<std::optional<TextRange>(std::string_view, std::size_t, RegexBudget&)>;

enum class SplitBehavior { Removed, Isolated, MergedWithPrevious, MergedWithNext, Contiguous };

SplitBehavior read_split_behavior(const JsonField& field) {
  const std::string& name = field.as_string();
  if (name == "Removed") return SplitBehavior::Removed;
  if (name == "Isolated") return SplitBehavior::Isolated;
  if (name == "MergedWithPrevious") return SplitBehavior::MergedWithPrevious;
  if (name == "MergedWithNext") return SplitBehavior::MergedWithNext;
  if (name == "Contiguous") return SplitBehavior::Contiguous;
  field.fail(fmt::format("the behavior {} is not supported", quote(name)), ErrorCode::Unsupported);
}

bool stay_together(SplitBehavior behavior, bool left_delimits, bool right_delimits) {
  if (behavior == SplitBehavior::MergedWithPrevious) return !left_delimits && right_delimits;
  if (behavior == SplitBehavior::MergedWithNext) return left_delimits && !right_delimits;
  return behavior == SplitBehavior::Contiguous && left_delimits == right_delimits;
}

SplitStep delimiter_step(DelimiterFinder find, SplitBehavior behavior, bool invert = false) {
  return [find = std::move(find), behavior, invert](SplitPiece piece, const LaterSteps& rest) {
    TextRange open;
    bool last_delimits = false;
    const auto close = [&] {
      if (behavior != SplitBehavior::Removed || !last_delimits) rest.take(piece, open);
      open.begin = open.end;
    };
    const auto extend = [&](std::size_t end, bool delimits) {
      if (end == open.end) return;
      if (!stay_together(behavior, last_delimits, delimits)) close();
      open.end = end;
      last_delimits = delimits;
    };
    while (const auto match = find(piece.text, open.end, rest.budget())) {
      extend(match->begin, invert);
      extend(match->end, !invert);
    }
    extend(piece.text.size(), invert);
    close();
  };
}

DelimiterFinder literal_finder(const std::string& literal) {
  return
      [literal](std::string_view text, std::size_t from, RegexBudget&) -> std::optional<TextRange> {
        const std::size_t at = text.find(literal, from);
        if (at == text.npos) return std::nullopt;
        return TextRange{at, at + literal.size()};
      };
}

std::optional<TextRange> find_digit(std::string_view text, std::size_t at,
                                    RegexBudget& /*budget*/) {
  const CharacterClasses classes;
  while (at < text.size()) {
    const CodePoint next = code_point_at(&text[at]);
    if (classes(next.value) == CharacterClass::Number) return TextRange{at, at + next.length};
    at += next.length;
  }
  return std::nullopt;
}

SplitStep word_step(WordPattern pattern) {
  return [pattern](SplitPiece piece, const LaterSteps& rest) {
    std::array<std::uint32_t, 256> ends;
    while (const std::size_t count = scan_words(pattern, piece.text, ends)) {
      rest.take_words(piece, std::span(ends).first(count));
      piece = {piece.text.substr(ends[count - 1]), false};
    }
  };
}

SplitStep prefix_step(const std::string& prefix, bool only_first) {
  return [prefix, only_first](SplitPiece piece, const LaterSteps& rest) {
    if (piece.text.starts_with(prefix) || (only_first && !piece.is_first)) return rest.take(piece);
    rest.take({prefix + std::string(piece.text), piece.is_first});
  };
}

SplitStep read_split(const JsonField& step) {
  const SplitBehavior behavior = read_split_behavior(step.at("behavior"));
  const bool invert = flag_of(step, "invert", false);
  const JsonField pattern = step.at("pattern");
  if (const auto literal = pattern.find("String")) {
    return delimiter_step(literal_finder(bounded_string(*literal, 1, kMaxLiteralBytes)), behavior,
                          invert);
  }
  const JsonField source = pattern.at("Regex");
  const auto known = find_word_pattern(source.as_string());
  if (known && behavior == SplitBehavior::Isolated) return word_step(*known);
  const auto find = [regex = SplitRegex(source)](std::string_view text, std::size_t from,
                                                 RegexBudget& budget) {
    return regex.find(text, from, budget);
  };
  return delimiter_step(find, behavior, invert);
}

void read_metaspace(const JsonField& step, std::vector<SplitStep>& steps) {
  const JsonField mark_field = step.at("replacement");
  const std::string& mark = bounded_string(mark_field, 1, kMaxLiteralBytes);
  if (code_point_at(mark.data()).length != mark.size()) mark_field.fail("must be one character");
  steps.emplace_back([spaces = Replacement{" ", mark}](SplitPiece piece, const LaterSteps& rest) {
    rest.take({spaces.apply(piece.text), piece.is_first});
  });

  const auto scheme_field = step.find("prepend_scheme");
  const std::string scheme = scheme_field ? scheme_field->as_string() : "always";
  if (scheme != "always" && scheme != "first" && scheme != "never") {
    scheme_field->fail(fmt::format("expected always, first or never, found {}", quote(scheme)));
  }
  if (scheme != "never" && flag_of(step, "add_prefix_space", true)) {
    steps.push_back(prefix_step(mark, scheme == "first"));
  }
  if (flag_of(step, "split", true)) {
    steps.push_back(delimiter_step(literal_finder(mark), SplitBehavior::MergedWithNext));
  }
}

}  // namespace

PreTokenizer::PreTokenizer(const std::optional<JsonField>& component) {
  bool has_metaspace = false;  // With more, each could multiply the text.
  for (const JsonField& step : steps_of(component, "pretokenizers")) {
    const std::string& type = type_of(step);
    if (byte_level_) {
      step.fail(fmt::format("{} after ByteLevel is not supported", quote(type)),
                ErrorCode::Unsupported);
    }
    if (type == "ByteLevel") {
      byte_level_ = true;
      if (flag_of(step, "add_prefix_space", true)) steps_.push_back(prefix_step(" ", false));
      if (flag_of(step, "use_regex", true)) steps_.push_back(word_step(WordPattern::Gpt2));
    } else if (type == "Digits") {
      const bool apart = flag_of(step, "individual_digits", false);
      steps_.push_back(
          delimiter_step(find_digit, apart ? SplitBehavior::Isolated : SplitBehavior::Contiguous));
    } else if (type == "Metaspace" && !has_metaspace) {
      has_metaspace = true;
      read_metaspace(step, steps_);
    } else if (type == "Split") {
      steps_.push_back(read_split(step));
    } else {
      refuse_step(step, "ByteLevel, Digits, Split and one Metaspace");
    }
  }
}

void PreTokenizer::split(Piece piece, WordEncoder& encoder, RegexBudget& budget) const {
  Rest(steps_, encoder, budget).take(piece);
}

}  // namespace calrt
