#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/marked_text.h"
#include "calrt/logits_layout.h"

namespace calrt {

class TokenTrie;

struct EncodeOptions {
  /// Adds what the file's post-processor adds, such as BOS, unless the text already starts with it.
  bool add_special_tokens = true;
  /// Whether a special token's spelling becomes that token. If not, it is text like any other.
  bool parse_special = true;
  /// The work stops with ContextFull once the text turns out to have more tokens than this.
  std::optional<std::size_t> max_tokens;
};

/// A Hugging Face BPE tokenizer. It is immutable, cheap to copy and safe to share among threads.
class Tokenizer {
 public:
  /// Reads a tokenizer.json, or the one in a folder. Throws as parse() does.
  static Tokenizer load(const std::filesystem::path& path);

  /// `source` stands for the text in messages. Throws BadInput, LimitExceeded, or Unsupported with
  /// the name of the component.
  static Tokenizer parse(std::string_view json, std::string source);

  /// BadInput, with the offset, if `text` is not UTF-8. LimitExceeded beyond 256 MiB.
  std::vector<Token> encode(std::string_view text, EncodeOptions options = {}) const;

  /// Encodes a rendered chat template, adding nothing. A special token's spelling that overlaps
  /// message text stays text; the ids are otherwise those of the whole text. Throws as above, or
  /// InvalidArgument if the ranges are out of order or beyond the text.
  std::vector<Token> encode(const MarkedText& prompt) const {
    return encode_within(prompt, std::nullopt);
  }
  /// The same, with the limit of EncodeOptions::max_tokens.
  std::vector<Token> encode_within(const MarkedText& prompt,
                                   std::optional<std::size_t> max_tokens) const;

  /// Always UTF-8: U+FFFD stands for bytes that are not. An id that the tokenizer lacks is skipped.
  std::string decode(std::span<const Token> tokens, bool skip_special = true) const;

  /// The highest id plus one.
  std::uint32_t size() const;

  /// The ids below size() that no token has, in order. Valid while any copy of the tokenizer lives.
  std::span<const Token> missing_ids() const;

  /// The token that the file spells so, such as "<|im_end|>".
  std::optional<Token> find(std::string_view spelling) const;

  bool is_special(Token token) const;

  /// What the token stands for in the middle of a text, which may be part of a character. A special
  /// token gives its spelling, and an id that the tokenizer lacks gives nothing.
  std::string bytes_of(Token token) const;

 private:
  friend class Detokenizer;
  friend class TokenTrie;
  struct Parts;
  explicit Tokenizer(std::shared_ptr<const Parts> parts);

  std::shared_ptr<const Parts> parts_;
};

struct DetokenizerOptions {
  bool skip_special = true;
  /// Keeps the leading space that a metaspace decoder strips from the start of a text. Set it where
  /// the tokens complete a raw prompt.
  bool continues_text = false;
};

/// Turns tokens into text as they come, in constant time each. The pieces join to exactly what
/// Tokenizer::decode() gives. One thread at a time may use it.
class Detokenizer {
 public:
  explicit Detokenizer(Tokenizer tokenizer, DetokenizerOptions options = {});

  /// Appends whole characters to `out`, and holds back the start of an unfinished one.
  void push(Token token, std::string& out);

  /// Appends U+FFFD for what is held back. The next push() begins a new text.
  void finish(std::string& out);

 private:
  Tokenizer tokenizer_;
  DetokenizerOptions options_;
  std::string held_;
  bool at_start_;
};

}  // namespace calrt
