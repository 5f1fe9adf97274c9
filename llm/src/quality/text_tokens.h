#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "calrt/llm/perplexity.h"
#include "files/text_reader.h"
#include "quality/piecewise_encoder.h"

namespace calrt {

/// The stretch of a text's tokens that is being worked on. Indexes count from the text's start.
class TextTokens {
 public:
  /// BadInput, as the text is read, where `second` would give other ids or an id is not below
  /// `vocabulary`.
  TextTokens(const std::filesystem::path& path, Tokenizer tokenizer,
             std::optional<Tokenizer> second, std::uint32_t vocabulary);

  const TextReader& reader() const { return reader_; }

  /// Reads on, and returns `wanted`, or the count of all tokens if that is less.
  std::uint64_t read_to(std::uint64_t wanted);
  void forget_before(std::uint64_t index);

  /// For these, the tokens must have been read and not forgotten.
  std::span<const Token> between(std::uint64_t begin, std::uint64_t stop) const;
  /// Sets all that the text alone tells of the place with that `index`.
  void locate(TextPlace& place) const;
  /// "line 3, column 14 of FILE".
  std::string describe(std::uint64_t index) const;

 private:
  struct Cursor {
    std::uint64_t line = 1;
    std::uint64_t characters = 0;  ///< Those that have begun in the line.
  };

  void read_piece();
  std::uint64_t end() const { return first_ + tokens_.size(); }
  std::string bytes_between(std::uint64_t begin, std::uint64_t stop) const;
  Cursor cursor_at(std::uint64_t index) const;

  TextReader reader_;
  Tokenizer tokenizer_;
  std::optional<Tokenizer> second_;
  std::uint32_t vocabulary_;
  PiecewiseEncoder encoder_;
  bool has_ended_ = false;
  std::vector<Token> tokens_;
  std::uint64_t first_ = 0;  ///< The index of tokens_[0].
  Cursor cursor_;            ///< Where it is.
};

}  // namespace calrt
