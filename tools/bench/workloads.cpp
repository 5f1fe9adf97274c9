#include "bench/workloads.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include <fmt/format.h>

#include "support/fail.h"
#include "text/utf8.h"

namespace calrt::tools {
namespace {

class TextMaker {
 public:
  explicit TextMaker(const Tokenizer& tokenizer) {
    const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
    for (Token token = 0; token < tokenizer.size(); ++token) {
      const std::string piece = tokenizer.bytes_of(token);
      if (piece.size() < 2 || !std::all_of(piece.begin() + 1, piece.end(), is_letter)) continue;
      if (piece[0] == ' ') stems_.push_back(piece.substr(1));
      if (is_letter(piece[0])) endings_.push_back(piece);
    }
    if (stems_.empty() || endings_.empty()) {
      fail(ErrorCode::BadInput, "the tokenizer has no Latin words; use a real model's");
    }
  }

  void add_line(std::string& text) {
    const std::uint64_t kind = random_() % 10;
    if (kind < 5) {
      for (int i = 0; i < 20; ++i) text += word() + (random_() % 9 == 0 ? ", " : " ");
      text += fmt::format("in {}.\n", random_() % 3000);
    } else if (kind < 8) {
      const std::string names[] = {word(), word(), word(), word()};
      text += fmt::format("    if ({0}_{1}[i] >= 0x{4:x}) {{\n        {2}.{3}(&{0});\n    }}\n",
                          names[0], names[1], names[2], names[3], random_() % 65536);
    } else if (kind < 9) {
      for (int i = 0; i < 4; ++i) add_letters(text, U'一', 3000, "，");
      add_letters(text, U'😀', 60, "\n");
    } else {
      for (int i = 0; i < 10; ++i) add_letters(text, U'а', 32, i < 9 ? " " : ".\n");
    }
  }

 private:
  /// Below `count`, with a chance that is inverse to the number.
  std::size_t zipf(std::size_t count) {
    const double uniform = static_cast<double>(random_()) * 0x1p-32;
    return static_cast<std::size_t>(std::pow(static_cast<double>(count + 1), uniform)) - 1;
  }

  std::string word() {
    const std::string& stem = stems_[zipf(stems_.size())];
    return random_() % 8 == 0 ? stem + endings_[zipf(endings_.size())] : stem;
  }

  void add_letters(std::string& text, char32_t first, std::size_t alphabet, std::string_view end) {
    for (std::uint64_t left = 2 + random_() % 8; left > 0; --left) {
      append_utf8(text, first + static_cast<char32_t>(zipf(alphabet)));
    }
    text += end;
  }

  std::mt19937 random_;
  std::vector<std::string> stems_;
  std::vector<std::string> endings_;
};

}  // namespace

AlignedBytes make_logits(std::uint32_t seed, int peaks) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, 2.5);
  std::vector<Bf16> logits(kBenchVocabulary);
  for (Bf16& logit : logits) logit = Bf16::from_float(normal(random));
  for (int peak = 0; peak < peaks; ++peak) {
    logits[random() % logits.size()] = Bf16::from_float(static_cast<float>(20 - peak));
  }
  AlignedBytes row(kBenchRowBytes);
  std::memcpy(row.data(), logits.data(), kBenchRowBytes);
  return row;
}

std::vector<Token> make_prompt(std::size_t length, std::uint32_t vocabulary) {
  std::mt19937 random;
  std::vector<Token> prompt(length);
  for (Token& token : prompt) token = static_cast<Token>(random() % vocabulary);
  return prompt;
}

LanguagePackageSpec vendor_shaped_spec() {
  return {.vocabulary = kBenchVocabulary,
          .context_length = 32'768,
          .graphs = LanguageGraphs::DecodeOnly,
          .token_type = DataType::U32,
          .shared_slots = true,
          .untyped_output = true};
}

LanguagePackageSpec qwen_shaped_spec() {
  return {.vocabulary = kBenchVocabulary,
          .context_length = 40'960,
          .prefill_chunk = 128,
          .chips = 2,
          .prefill_logits = {.tiled = true}};
}

std::string make_mixed_text(const Tokenizer& tokenizer, std::size_t bytes) {
  TextMaker maker(tokenizer);
  std::string text;
  while (text.size() < bytes) maker.add_line(text);
  return text;
}

}  // namespace calrt::tools
